package modules

import (
	"context"
	"strings"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

func slsutilModule() module.Module[*Env] {
	return module.New("slsutil",
		module.Func("update", "Merge one dictionary into another, in place, and return the result.", slsutilUpdate),
		module.Func("merge", "Return the merge of two dictionaries.", slsutilMerge),
		module.Func("merge_all", "Return the merge of a list of dictionaries.", slsutilMergeAll),
		module.Func("serialize", "Write a value as JSON or YAML.", slsutilSerialize),
		module.Func("deserialize", "Read a value from JSON or YAML.", slsutilDeserialize),
	)
}

func slsutilUpdate(_ context.Context, _ *Env, a struct {
	Dest       *value.Map `salt:"dest,required"`
	Upd        *value.Map `salt:"upd,required"`
	Recursive  bool       `salt:"recursive_update" default:"true" doc:"Merge nested dictionaries instead of replacing them."`
	MergeLists bool       `salt:"merge_lists" default:"false" doc:"Add to lists instead of replacing them."`
}) (*value.Map, error) {
	if a.Dest == nil || a.Upd == nil {
		return nil, module.Errorf(module.BadArguments, "Cannot update using non-dict types")
	}
	if a.Recursive {
		return a.Dest, data.Update(a.Dest, a.Upd, a.MergeLists)
	}
	a.Dest.Update(a.Upd)
	return a.Dest, nil
}

type mergeOptions struct {
	Strategy   string `salt:"strategy" default:"smart" doc:"smart, recurse, overwrite, aggregate, list or none."`
	Renderer   string `salt:"renderer" default:"yaml" doc:"The renderer by which smart chooses."`
	MergeLists bool   `salt:"merge_lists" default:"false" doc:"Add to lists instead of replacing them."`
}

func slsutilMerge(_ context.Context, _ *Env, a struct {
	A *value.Map `salt:"obj_a,required"`
	B *value.Map `salt:"obj_b,required"`
	mergeOptions
}) (*value.Map, error) {
	return data.Merge(a.A, a.B, a.Strategy, a.Renderer, a.MergeLists)
}

func slsutilMergeAll(_ context.Context, _ *Env, a struct {
	List []any `salt:"lst,required"`
	mergeOptions
}) (merged *value.Map, err error) {
	for _, item := range a.List {
		next, ok := item.(*value.Map)
		if !ok {
			return nil, module.Errorf(module.BadArguments, "Cannot update using non-dict types")
		}
		if merged, err = data.Merge(merged, next, a.Strategy, a.Renderer, a.MergeLists); err != nil {
			return nil, err
		}
	}
	return merged, nil
}

type serializerArg struct {
	Serializer string `salt:"serializer,required" doc:"json or yaml."`
}

func (s serializerArg) unknown() error {
	return module.Failf("Serializer '%s' not found.", s.Serializer)
}

func slsutilSerialize(_ context.Context, _ *Env, a struct {
	serializerArg
	Obj           any              `salt:"obj,required"`
	Indent        module.Opt[int]  `salt:"indent,keyword" doc:"Spaces for each level, up to 64."`
	SortKeys      module.Opt[bool] `salt:"sort_keys,keyword" doc:"By default YAML is sorted and JSON is not."`
	EnsureASCII   bool             `salt:"ensure_ascii,keyword" default:"false" doc:"JSON: escape all but ASCII."`
	FlowStyle     module.Opt[bool] `salt:"default_flow_style,keyword" doc:"YAML: whether to use brackets; by default only around scalars."`
	AllowUnicode  bool             `salt:"allow_unicode,keyword" default:"false" doc:"YAML: do not escape what is not ASCII."`
	Width         int              `salt:"width,keyword" doc:"YAML: the length at which lines are folded."`
	ExplicitStart bool             `salt:"explicit_start,keyword" default:"false" doc:"YAML: begin with ---."`
}) (string, error) {
	if a.Indent.Value < 0 || a.Indent.Value > 64 {
		return "", module.Invalidf("indent must be from 0 to 64")
	}
	switch a.Serializer {
	case "json":
		opts := pyjson.Options{SortKeys: a.SortKeys.Value, EnsureASCII: a.EnsureASCII}
		if a.Indent.Set {
			opts.Indent = &a.Indent.Value
		}
		text, err := pyjson.Dump(a.Obj, opts)
		return string(text), err
	case "yaml":
		opts := yaml.Options{
			Indent: a.Indent.Value, Width: a.Width,
			KeepOrder: !a.SortKeys.Or(true), ASCII: !a.AllowUnicode, ExplicitStart: a.ExplicitStart,
		}
		if a.FlowStyle.Value {
			opts.Flow = yaml.FlowAlways
		} else if a.FlowStyle.Set {
			opts.Flow = yaml.FlowNever
		}
		text, err := yaml.Dump(a.Obj, opts)
		return strings.TrimSuffix(strings.TrimSuffix(string(text), "\n"), "\n..."), err
	}
	return "", a.unknown()
}

func slsutilDeserialize(_ context.Context, _ *Env, a struct {
	serializerArg
	Text string `salt:"stream_or_string,required"`
}) (any, error) {
	switch a.Serializer {
	case "json":
		return pyjson.Load([]byte(a.Text))
	case "yaml":
		return yaml.LoadPlain([]byte(a.Text))
	}
	return nil, a.unknown()
}
