package modules

import (
	"cmp"
	"context"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

const maskedValue = "**********"

func pillarModule() module.Module[*Env] {
	return module.New("pillar",
		module.Func("get", "Return one value, which may be nested, from the pillar in memory.", pillarGet).Alias("fetch"),
		module.Func("item", "Return the named values from the pillar in memory.", pillarItem),
		module.Func("items", "Compile the pillar and return it, without keeping it.", pillarItems).Alias("data"),
		module.Func("ls", "Compile the pillar and return its top-level keys.", pillarLs),
		module.Func("obfuscate", "Compile the pillar and return it with the name of its type in place of each value.", pillarObfuscate),
		module.Func("keys", "Return the keys of a dictionary in the pillar in memory.", pillarKeys),
		module.Func("raw", "Return the pillar in memory, or one top-level value, unmasked.", pillarRaw),
		module.Func("filter_by", "Choose the entry of a dictionary whose key, a glob, matches a pillar value.", pillarFilterBy),
	)
}

type masking struct {
	Unmask module.Opt[bool] `salt:"unmask" doc:"Show the values. By default a job sees asterisks unless pillar_mask_output is False, and a template sees values."`
}

// show returns a copy of v, masked if the caller should not see its values.
func (m masking) show(ctx context.Context, env *Env, v any) any {
	if m.Unmask.Or(module.Job(ctx) == nil || env.Opts.Get("pillar_mask_output") == false) {
		return value.Clone(v)
	}
	return mask(v, map[any]any{}, asterisks)
}

func asterisks(v any) any {
	if value.Truthy(v) {
		return maskedValue
	}
	return v
}

// mask returns a copy of v with every scalar given to hide. done maps each
// container to its copy, so that aliases and cycles cost nothing more.
func mask(v any, done map[any]any, hide func(any) any) any {
	if isContainer(v) && done[v] != nil {
		return done[v]
	}
	switch c := v.(type) {
	case *value.Map:
		masked := value.MakeMap(c.Len())
		done[v] = masked
		for key, item := range c.All() {
			masked.Set(key, mask(item, done, hide))
		}
		return masked
	case *value.List:
		masked := value.NewList()
		done[v] = masked
		for _, item := range c.Items {
			masked.Append(mask(item, done, hide))
		}
		return masked
	}
	return hide(v)
}

type pillarEnvs struct {
	Pillarenv string `salt:"pillarenv" doc:"Compile the pillar of this environment."`
	Saltenv   string `salt:"saltenv" doc:"Stands for pillarenv if pillarenv_from_saltenv is set."`
}

// source returns the pillar in memory, unless an environment was named.
func (p pillarEnvs) source(ctx context.Context, env *Env) (*value.Map, error) {
	if p == (pillarEnvs{}) {
		return env.pillar(), nil
	}
	return p.compile(ctx, env, nil)
}

func (p pillarEnvs) compile(ctx context.Context, env *Env, override *value.Map) (*value.Map, error) {
	if env.CompilePillar == nil {
		return nil, lacks("a way to compile the pillar")
	}
	if p.Pillarenv == "" && env.Opts.Bool("pillarenv_from_saltenv") {
		p.Pillarenv = cmp.Or(p.Saltenv, env.Opts.Text("saltenv"))
	}
	return env.CompilePillar(ctx, PillarRequest{Saltenv: p.Saltenv, Pillarenv: p.Pillarenv, Override: override})
}

type pillarKey struct {
	Key string `salt:"key,required" doc:"The value's key."`
}

func pillarGet(ctx context.Context, env *Env, a struct {
	pillarKey
	Default    module.Opt[any]  `salt:"default" doc:"What to return if there is no such key; by default an empty string."`
	Merge      bool             `salt:"merge" default:"false" doc:"Merge the value over the default."`
	MergeLists module.Opt[bool] `salt:"merge_nested_lists" doc:"Merge lists too; by default the setting pillar_merge_lists."`
	delimited
	pillarEnvs
	masking
}) (any, error) {
	pillar, err := a.source(ctx, env)
	if err != nil {
		return nil, err
	}
	v, found := data.Traverse(pillar, a.Key, a.Delimiter)
	switch {
	case found && a.Merge:
		v, err = overDefault(a.Default.Value, v, a.MergeLists.Or(env.Opts.Bool("pillar_merge_lists")))
	case found:
	case a.Default.Given:
		v = a.Default.Value
	case env.Opts.Bool("pillar_raise_on_missing"):
		err = module.Failf("Pillar key not found: %s", a.Key)
	default:
		v = ""
	}
	return a.show(ctx, env, v), err
}

// overDefault merges v over a copy of fallback, if both are maps or both lists.
func overDefault(fallback, v any, mergeLists bool) (any, error) {
	if isContainer(v) && value.TypeName(v) == value.TypeName(fallback) {
		_, isList := v.(*value.List)
		merged := value.NewMap("", value.Clone(fallback))
		err := data.Update(merged, value.NewMap("", v), mergeLists || isList)
		return merged.Get(""), err
	}
	return v, nil
}

type pillarItemArgs struct {
	Keys      []any  `salt:"args,varargs"`
	Default   any    `salt:"default" doc:"The value for a key that does not exist; by default an empty string."`
	Delimiter string `salt:"delimiter" doc:"What separates the parts of a nested key; by default a colon."`
	pillarEnvs
	masking
}

func pillarItem(ctx context.Context, env *Env, a pillarItemArgs) (any, error) {
	pillar, err := a.source(ctx, env)
	if err != nil {
		return nil, err
	}
	if a.Default == nil {
		a.Default = ""
	}
	found := value.NewMap()
	for _, key := range texts(a.Keys) {
		v, ok := data.Traverse(pillar, key, a.Delimiter)
		if !ok {
			v = a.Default
		}
		found.Set(key, v)
	}
	return a.show(ctx, env, found), nil
}

type pillarItemsArgs struct {
	Keys   []any      `salt:"args,varargs"`
	Pillar *value.Map `salt:"pillar" doc:"Values to merge over the result."`
	_      any        `salt:"pillar_enc,unsupported"`
	pillarEnvs
	masking
}

func pillarItems(ctx context.Context, env *Env, a pillarItemsArgs) (any, error) {
	if len(a.Keys) > 0 {
		return pillarItem(ctx, env, pillarItemArgs{Keys: a.Keys, pillarEnvs: a.pillarEnvs, masking: a.masking})
	}
	pillar, err := a.compile(ctx, env, a.Pillar)
	if err != nil {
		return nil, err
	}
	return a.show(ctx, env, cmp.Or(pillar, value.NewMap())), nil
}

func pillarLs(ctx context.Context, env *Env, a pillarItemsArgs) (*value.List, error) {
	v, err := pillarItems(ctx, env, a)
	pillar, _ := v.(*value.Map)
	return value.NewList(pillar.Keys()...), err
}

func pillarObfuscate(ctx context.Context, env *Env, a pillarItemsArgs) (any, error) {
	v, err := pillarItems(ctx, env, a)
	if err != nil {
		return nil, err
	}
	return mask(v, map[any]any{}, func(v any) any { return "<" + value.TypeName(v) + ">" }), nil
}

func pillarKeys(_ context.Context, env *Env, a struct {
	pillarKey
	delimited
	Unmask bool `salt:"unmask" doc:"Has no effect: keys are never masked."`
}) (*value.List, error) {
	v, found := data.Traverse(env.pillar(), a.Key, a.Delimiter)
	if !found {
		return nil, module.Failf("Pillar key not found: %s", a.Key)
	}
	m, ok := v.(*value.Map)
	if !ok {
		return nil, module.Failf("Pillar value in key %s is not a dict", a.Key)
	}
	return value.NewList(m.Keys()...), nil
}

func pillarRaw(ctx context.Context, env *Env, a struct {
	Key    string           `salt:"key" doc:"A top-level key."`
	Unmask module.Opt[bool] `salt:"unmask" doc:"False masks the values."`
}) (any, error) {
	var v any = env.pillar()
	if a.Key != "" {
		var found bool
		if v, found = env.pillar().Lookup(a.Key); !found {
			v = value.NewMap()
		}
	}
	return masking{module.Some(a.Unmask.Or(true))}.show(ctx, env, v), nil
}

func pillarFilterBy(_ context.Context, env *Env, a struct {
	filterChoices
	Pillar string `salt:"pillar,required" doc:"The key of the value to match."`
	filterOptions
}) (any, error) {
	subject, found := data.Traverse(env.pillar(), a.Pillar, "")
	if !found {
		subject = value.NewList()
	}
	return a.choose(a.Choices, subject)
}
