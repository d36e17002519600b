package modules

import (
	"context"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

func configModule() module.Module[*Env] {
	return module.New("config",
		module.Func("get", "Return a value, which may be nested, from the configuration, grains, pillar or master's configuration.", configGet).
			Positional("key default delimiter merge omit_opts omit_pillar omit_master omit_grains"),
		module.Func("option", "Return a top-level value from the same places as config.get.", configOption),
		module.Func("merge", "Return a top-level value, with the dictionaries or lists of the configuration and the pillar joined.", configMerge),
		module.Func("items", "Return the configuration.",
			func(_ context.Context, env *Env, _ module.None) (*value.Map, error) { return env.Opts.Clone(), nil }),
		module.Func("dot_vals", "Return the settings whose names begin with a word and a dot.", configDotVals),
	)
}

// sources says which places not to look in for a setting.
type sources struct {
	OmitOpts   bool `salt:"omit_opts" default:"false" doc:"Skip the configuration."`
	OmitGrains bool `salt:"omit_grains" default:"false" doc:"Skip the grains."`
	OmitPillar bool `salt:"omit_pillar" default:"false" doc:"Skip the pillar."`
	OmitMaster bool `salt:"omit_master" default:"false" doc:"Skip the master's configuration in the pillar."`
}

// layers returns the places to look in, the one that wins first.
func (s sources) layers(env *Env, facts *value.Map) []*value.Map {
	var layers []*value.Map
	add := func(omit bool, layer *value.Map) {
		if !omit && layer != nil {
			layers = append(layers, layer)
		}
	}
	pillar := env.pillar()
	add(s.OmitOpts, env.Opts)
	add(s.OmitGrains, facts)
	add(s.OmitPillar, pillar)
	add(s.OmitMaster, pillar.Map("master"))
	return append(layers, value.NewMap(
		"test.foo", "unconfigured", "hosts.file", "/etc/hosts", "aliases.file", "/etc/aliases", "ca.cert_base_path", "/etc/pki"))
}

// setting returns a copy of the first value found under a nested key.
func (e *Env) setting(ctx context.Context, key, delimiter string, s sources) (any, bool) {
	for _, layer := range s.layers(e, e.grainsFor(ctx, key, delimiter)) {
		if v, ok := data.Traverse(layer, key, delimiter); ok {
			return value.Clone(v), true
		}
	}
	return nil, false
}

type configGetArgs struct {
	Key     string `salt:"key,required" doc:"The value's key."`
	Default any    `salt:"default" default:"" doc:"What to return if there is no such key."`
	delimited
	Merge string `salt:"merge" doc:"recurse or overwrite, to merge what every place holds."`
	sources
}

func configGet(ctx context.Context, env *Env, a configGetArgs) (any, error) {
	var v any
	var found bool
	switch a.Merge {
	case "":
		v, found = env.setting(ctx, a.Key, a.Delimiter, a.sources)
	case "recurse", "overwrite":
		merged := value.NewMap()
		for _, layer := range slices.Backward(a.layers(env, env.grainsFor(ctx, a.Key, a.Delimiter))) {
			var err error
			if merged, err = data.Merge(merged, layer, a.Merge, "", env.Opts.Bool("pillar_merge_lists")); err != nil {
				return nil, err
			}
		}
		v, found = data.Traverse(merged, a.Key, a.Delimiter)
	default:
		return nil, module.Invalidf("Unsupported merge strategy '%s'", a.Merge)
	}
	if !found {
		return a.Default, nil
	}
	if own, _ := data.Traverse(env.Opts, a.Key, a.Delimiter); env.OnMaster() && isSDB(v) && !value.Equal(own, v) {
		return nil, module.Failf("The master does not look up the sdb:// address in '%s', since it comes from the grains or the pillar", a.Key)
	}
	return sdbGet(ctx, env, sdbArgs{URI: v})
}

type configOptionArgs struct {
	Value   string `salt:"value,required" doc:"The value's key."`
	Default any    `salt:"default" doc:"What to return if there is no such key; by default an empty string."`
	sources
	OmitAll  bool `salt:"omit_all" default:"false" doc:"Look only in the built-in defaults."`
	Wildcard bool `salt:"wildcard" default:"false" doc:"Take the key as a glob, and return a dictionary of its matches."`
}

// Option returns config.option as text, which is empty if there is none.
func (e *Env) Option(ctx context.Context, key string) string {
	if v, _ := configOption(ctx, e, configOptionArgs{Value: key}); value.Truthy(v) { // it has no way to fail
		return value.Str(v)
	}
	return ""
}

func configOption(ctx context.Context, env *Env, a configOptionArgs) (any, error) {
	if a.OmitAll {
		a.sources = sources{true, true, true, true}
	}
	if a.Wildcard {
		matches := value.NewMap()
		for _, layer := range slices.Backward(a.layers(env, env.Grains.All(ctx))) {
			for key, v := range layer.All() {
				if pyre.Glob(a.Value, value.Str(key)) {
					matches.Set(key, value.Clone(v))
				}
			}
		}
		if matches.Len() > 0 || a.Default == nil {
			return matches, nil
		}
		return a.Default, nil
	}
	for _, layer := range a.layers(env, env.Grains.Having(ctx, a.Value)) {
		if v, ok := layer.Lookup(a.Value); ok {
			return value.Clone(v), nil
		}
	}
	if a.Default == nil {
		return "", nil
	}
	return a.Default, nil
}

// merged joins what each place but the grains holds under a top-level key. The
// first place wins a clash.
func (e *Env) merged(key string, s sources) (joined any) {
	for _, layer := range s.layers(e, nil) {
		next := value.Clone(layer.Get(key))
		switch first := joined.(type) {
		case nil:
			joined = next
		case *value.Map:
			if m, ok := next.(*value.Map); ok {
				m.Update(first)
				joined = m
			}
		case *value.List:
			items, _ := value.Items(next)
			first.Append(items...)
		}
	}
	return joined
}

func configMerge(_ context.Context, env *Env, a struct {
	Value      string `salt:"value,required" doc:"The value's key."`
	Default    any    `salt:"default" default:"" doc:"What to return if there is no such key."`
	OmitOpts   bool   `salt:"omit_opts" default:"false" doc:"Skip the configuration."`
	OmitMaster bool   `salt:"omit_master" default:"false" doc:"Skip the master's configuration in the pillar."`
	OmitPillar bool   `salt:"omit_pillar" default:"false" doc:"Skip the pillar."`
}) (any, error) {
	if v := env.merged(a.Value, sources{OmitOpts: a.OmitOpts, OmitMaster: a.OmitMaster, OmitPillar: a.OmitPillar}); v != nil {
		return v, nil
	}
	return a.Default, nil
}

func configDotVals(_ context.Context, env *Env, a struct {
	Value string `salt:"value,required" doc:"The word."`
}) (*value.Map, error) {
	found := value.NewMap()
	for _, layer := range []*value.Map{env.pillar().Map("master"), env.Opts} {
		for key, v := range layer.All() {
			if strings.HasPrefix(value.Str(key), a.Value+".") {
				found.Set(key, value.Clone(v))
			}
		}
	}
	return found, nil
}
