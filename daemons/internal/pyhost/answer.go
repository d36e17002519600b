package pyhost

import (
	"cmp"
	"context"
	"fmt"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/target"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

// Table is a table of functions as Python code uses it.
type Table struct {
	// Find returns a function's signature and its Origin.
	Find  func(ctx context.Context, name string) (*module.Signature, any, error)
	Names func(ctx context.Context, modules []any) []string
	// Call calls a function. test is __opts__["test"] as the code has it now.
	Call func(ctx context.Context, name string, args []any, kwargs *value.Map, test bool) (any, error)
}

// Lend returns t for Python code to call with env.
func Lend[E any](t *module.Table[E], env E) Table {
	return Table{
		Find: func(ctx context.Context, name string) (*module.Signature, any, error) {
			f, err := t.Find(ctx, env, name)
			if err != nil {
				return nil, nil, err
			}
			return &f.Signature, f.Origin, nil
		},
		Names: func(ctx context.Context, modules []any) []string { return t.AllNames(ctx, env, modules...) },
		Call: func(ctx context.Context, name string, args []any, kwargs *value.Map, _ bool) (any, error) {
			return t.Forward(ctx, env, name, args, kwargs)
		},
	}
}

// answer does what a child asks.
func answer(ctx context.Context, cr *crew, w *World, ask *value.Map) (any, error) {
	switch what := ask.Text("ask"); what {
	case "chunks":
		return w.Chunks, nil
	case "running":
		return cmp.Or(w.Running, value.NewMap()), nil
	case "utils":
		return cr.utilities(), nil
	case "yaml_load":
		return yaml.Load([]byte(ask.Text("text")))
	case "yaml_dump":
		return dumpYAML(ask)
	case "match":
		m, err := target.Compile(ask.Get("tgt"), ask.Text("tgt_type"), "", w.Opts.Map("nodegroups"))
		if err != nil {
			return nil, err
		}
		return m.Check(target.Minion{ID: ask.Text("id"), Grains: ask.Map("grains"), Pillar: ask.Map("pillar")})
	case "master":
		if w.Master == nil {
			return nil, module.Failf("There is no master to ask here")
		}
		return w.Master(ctx, ask.Text("cmd"), ask.Map("load"))
	case "find", "names", "call":
		t, ok := w.Tables[Kind(ask.Text("kind"))]
		if ask.Bool("built_in") {
			t = w.BuiltIn
		}
		if !ok || t.Find == nil {
			return nil, module.Errorf(module.Unavailable, "There are no %s to call here", ask.Text("kind"))
		}
		return t.answer(ctx, what, ask)
	default:
		return nil, fmt.Errorf("there is no answer to %.50q", what)
	}
}

func (t Table) answer(ctx context.Context, what string, ask *value.Map) (any, error) {
	if what == "names" {
		return t.Names(ctx, ask.List("modules")), nil
	}
	name, args, kwargs := ask.Text("name"), ask.List("args"), ask.Map("kwargs")
	sig, origin, err := t.Find(ctx, name)
	if err != nil {
		return nil, err
	}
	if what == "find" {
		// The child itself calls a function that is in Python, so any object can pass.
		if u, ok := origin.(unit); ok {
			return u.fields(), nil
		}
		return nil, nil
	}
	// Salt's own modules may need more of a function than Brine's has.
	if ask.Bool("may_decline") && FallsBack(Modules, moduleOf(name)) && !sig.Accepts(args, kwargs) {
		return value.NewMap("declined", true), nil
	}
	ctx = module.Inner(ctx)
	result, err := t.Call(ctx, name, args, kwargs, ask.Bool("test"))
	reply := value.NewMap("value", result)
	// As in Salt, the last command or state run decides the caller's return code.
	if code, mod := module.Retcode(ctx), moduleOf(name); code != 0 || mod == "cmd" || mod == "state" {
		reply.Set("retcode", code)
	}
	return reply, err
}

func dumpYAML(ask *value.Map) (any, error) {
	o := yaml.Options{
		Indent: int(ask.Int("indent")), Width: int(ask.Int("width")), KeepOrder: !ask.Bool("sort_keys"), ASCII: !ask.Bool("allow_unicode"),
		ExplicitStart: ask.Bool("explicit_start"), ExplicitEnd: ask.Bool("explicit_end"),
	}
	switch ask.Get("default_flow_style") {
	case true:
		o.Flow = yaml.FlowAlways
	case false:
		o.Flow = yaml.FlowNever
	}
	text, err := yaml.Dump(ask.Get("data"), o)
	return string(text), err
}
