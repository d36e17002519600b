package files

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

type serializeArgs struct {
	Name          string `salt:"name,required" doc:"The file's path."`
	Dataset       any    `salt:"dataset" doc:"The data."`
	DatasetPillar string `salt:"dataset_pillar" doc:"The pillar key that holds the data."`
	Serializer    string `salt:"serializer" doc:"yaml, which is the default, json, toml or configparser."`
	Formatter     string `salt:"formatter" doc:"An older name for serializer."`
	Options       any    `salt:"serializer_opts" doc:"For yaml and json, the options of slsutil.serialize; for json, separators too."`
	MergeIfExists bool   `salt:"merge_if_exists" default:"false" doc:"Merge the data over what the file holds. For yaml and json."`
	_             any    `salt:"deserializer_opts,unsupported"`
	ownerArgs
	Mode hostfile.Mode `salt:"mode" doc:"The permission bits."`
	writeArgs
	checkArgs
	encodingArgs
	state.Lenient
}

func (a serializeArgs) format() string {
	return strings.ToLower(cmp.Or(a.Serializer, a.Formatter, "yaml"))
}

func (a serializeArgs) dataset(c *state.Call) (any, error) {
	switch {
	case a.Serializer != "" && a.Formatter != "":
		return nil, module.Failf("Only one of serializer and formatter are allowed")
	case a.DatasetPillar != "" && value.Truthy(a.Dataset):
		return nil, module.Failf("Only one of 'dataset' and 'dataset_pillar' is permitted")
	case a.DatasetPillar != "":
		if v, found := data.Traverse(pillarOf(c), a.DatasetPillar, ""); found {
			return v, nil
		}
		return nil, module.Failf("Pillar %s does not exist", a.DatasetPillar)
	case a.Dataset == nil:
		return nil, module.Failf("Neither 'dataset' nor 'dataset_pillar' was defined")
	}
	return a.Dataset, nil
}

func planSerialize(ctx context.Context, c *state.Call, a serializeArgs) (state.Plan, error) {
	t := target{writeArgs: a.writeArgs, checkArgs: a.checkArgs, name: hostfile.ExpandHome(a.Name), follow: true}
	if !a.Create && !stat(t.name).isFile() {
		return notCreated(t.name)
	}
	dataset, err := a.dataset(c)
	if err != nil {
		return state.Plan{}, err
	}
	if t.perms, err = a.perms(c, a.Mode); err != nil {
		return state.Plan{}, err
	}
	if err := t.locate(); err != nil {
		return state.Plan{}, err
	}
	var merged *value.Map // what merging changes
	if a.MergeIfExists && t.old.isFile() {
		if dataset, merged, err = a.merge(t.path, dataset); err != nil {
			return state.Plan{}, err
		}
	}
	if t.inPlace = merged != nil && merged.Len() == 0; !t.inPlace {
		text, err := a.dump(ctx, c, dataset)
		if err != nil {
			return state.Plan{}, err
		}
		if t.content, err = a.encode(text + "\n"); err != nil {
			return state.Plan{}, err
		}
	}
	plan, err := t.plan(ctx, c)
	if t.inPlace && err == nil && plan.Apply == nil {
		return state.Done(fmt.Sprintf("The file %s is in the correct state", t.name))
	}
	if plan.Apply != nil {
		plan.Comment = "Dataset will be serialized and stored into " + t.name
		if merged.Len() > 0 && !t.hidesDiff(c) {
			plan = withDiff(plan, merged)
		}
	}
	return plan, err
}

// withDiff has a plan report another diff.
func withDiff(plan state.Plan, diff *value.Map) state.Plan {
	apply := plan.Apply
	plan.Changes.Set("diff", diff)
	plan.Apply = func(ctx context.Context) (state.Result, error) {
		result, err := apply(ctx)
		if result.Changes.Has("diff") {
			result.Changes.Set("diff", diff)
		}
		return result, err
	}
	return plan
}

// merge returns dataset over the data at path, and how that differs from them.
// For a file without data, the difference is nil.
func (a serializeArgs) merge(path string, dataset any) (any, *value.Map, error) {
	load := map[string]func([]byte) (any, error){"yaml": yaml.LoadPlain, "json": pyjson.Load}[a.format()]
	if load == nil {
		return nil, nil, module.Failf("merge_if_exists is not supported for the %s serializer", a.format())
	}
	text, err := hostfile.Read(path, hostfile.MaxText)
	if err != nil {
		return nil, nil, err
	}
	existing, err := load(text)
	if err != nil {
		return nil, nil, module.Failf("Failed to deserialize existing data: %w", err)
	}
	if existing == nil {
		return dataset, nil, nil
	}
	old, wasMap := existing.(*value.Map)
	more, isMap := dataset.(*value.Map)
	if !wasMap || !isMap {
		return nil, nil, module.Failf("merge_if_exists needs both the dataset and %s to be dictionaries", path)
	}
	merged, err := data.Merge(old, more, "recurse", "", false)
	if err != nil {
		return nil, nil, err
	}
	return merged, dataDiff(old, merged), nil
}

func dataDiff(before, after *value.Map) *value.Map {
	changes := value.NewMap()
	for key, now := range after.All() {
		was, existed := before.Lookup(key)
		nowMap, _ := now.(*value.Map)
		wasMap, _ := was.(*value.Map)
		switch {
		case !existed:
			changes.Set(key, value.NewMap("new", now, "old", "<_null_>"))
		case value.Equal(was, now):
		case nowMap != nil && wasMap != nil:
			changes.Set(key, dataDiff(wasMap, nowMap))
		default:
			changes.Set(key, value.NewMap("new", now, "old", was))
		}
	}
	return changes
}

// options returns serializer_opts, a list of dictionaries, over the defaults.
func (a serializeArgs) options(defaults ...any) (*value.Map, error) {
	options := value.NewMap(defaults...)
	for _, item := range asList(a.Options) {
		m, ok := item.(*value.Map)
		if !ok && item != nil {
			return nil, module.Failf("serializer_opts must be a list of dictionaries")
		}
		options.Update(m)
	}
	return options, nil
}

func (a serializeArgs) dump(ctx context.Context, c *state.Call, dataset any) (string, error) {
	switch format := a.format(); {
	case format == "yaml":
		options, err := a.options("default_flow_style", false, "allow_unicode", a.Encoding != "")
		if err != nil {
			return "", err
		}
		text, err := c.Funcs.Call(module.Inner(ctx), c.Env, "slsutil.serialize", []any{format, dataset}, options)
		return value.Str(text), err
	case format == "json":
		options, err := a.options("indent", 2, "sort_keys", true, "ensure_ascii", false, "separators", []string{",", ": "})
		if err != nil {
			return "", err
		}
		return dumpJSON(dataset, options)
	case format != "toml" && format != "configparser":
		return "", module.Failf("The %s serializer could not be found. Brine has yaml, json, toml and configparser.", format)
	case value.Truthy(a.Options):
		return "", module.Failf("serializer_opts are not supported for the %s serializer", format)
	}
	tables, ok := dataset.(*value.Map)
	if !ok {
		return "", module.Failf("The %s serializer needs a dictionary, not %s", a.format(), value.TypeName(dataset))
	}
	if _, err := pyjson.Dump(tables, pyjson.Options{}); err != nil { // it refuses data that holds itself
		return "", err
	}
	if a.format() == "configparser" {
		return dumpINI(tables)
	}
	text, err := toml.Marshal(plain(tables))
	return string(text), err
}

func dumpJSON(dataset any, options *value.Map) (string, error) {
	separators, indent := options.Strings("separators"), int(options.Int("indent"))
	_, indented := options.Get("indent").(int64)
	if options.Len() > 4 || len(separators) != 2 || indent < 0 || indent > 64 || !indented && options.Get("indent") != nil {
		return "", module.Failf("The options of json are indent, from 0 to 64, sort_keys, ensure_ascii and a pair of separators")
	}
	o := pyjson.Options{SortKeys: options.Bool("sort_keys"), EnsureASCII: options.Bool("ensure_ascii"), ItemSep: separators[0], KeySep: separators[1]}
	if indented {
		o.Indent = &indent
	}
	text, err := pyjson.Dump(dataset, o)
	return string(text), err
}

// plain returns v in Go's own maps and slices.
func plain(v any) any {
	if m, ok := v.(*value.Map); ok {
		out := make(map[string]any, m.Len())
		for key, item := range m.All() {
			out[value.Str(key)] = plain(item)
		}
		return out
	}
	items, ok := value.Items(v)
	if !ok {
		return v
	}
	out := make([]any, len(items))
	for i, item := range items {
		out[i] = plain(item)
	}
	return out
}

func dumpINI(sections *value.Map) (string, error) {
	ordered := value.NewMap()
	if sections.Has("DEFAULT") {
		ordered.Set("DEFAULT", nil)
	}
	ordered.Update(sections)
	var b strings.Builder
	for name, section := range ordered.All() {
		options, ok := section.(*value.Map)
		if !ok || strings.ContainsAny(value.Str(name)+fmt.Sprint(options.Keys()...), "\r\n") {
			return "", module.Failf("The section %s must be a dictionary, and no name may span lines", value.Repr(name))
		}
		fmt.Fprintf(&b, "[%s]\n", value.Str(name))
		for key, v := range options.All() {
			fmt.Fprintf(&b, "%s = %s\n", strings.ToLower(value.Str(key)), strings.ReplaceAll(value.Str(v), "\n", "\n\t"))
		}
		b.WriteString("\n")
	}
	return b.String(), nil
}
