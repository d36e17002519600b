package pyhost

import (
	"context"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// Function is a function in Python.
type Function struct {
	Name string
	module.Signature

	doc, outputter string
	host           *Host
	unit           unit
	fault          error // what every call fails with
}

func (h *Host) function(u unit, name string, about *value.Map) *Function {
	f := &Function{Name: name, doc: about.Text("doc"), outputter: about.Text("outputter"), host: h, unit: u}
	f.VarArgs, f.KwArgs = about.Text("varargs"), about.Text("kwargs")
	for _, item := range about.List("params") {
		p, _ := item.(*value.Map)
		f.Params = append(f.Params, module.Param{Name: p.Text("name"), Default: p.Get("default"), Required: !p.Has("default"), Keyword: p.Bool("keyword")})
	}
	return f
}

func unusable(name string, fault error) *Function {
	return &Function{Name: name, Signature: module.Signature{VarArgs: "args", KwArgs: "kwargs"}, doc: fault.Error(), fault: fault}
}

// Takes reports whether the function has a parameter of that name.
func (f *Function) Takes(name string) bool {
	return slices.ContainsFunc(f.Params, func(p module.Param) bool { return p.Name == name })
}

// Call calls the function. globals, which may be nil, are given to the site's
// modules meanwhile. A retcode that it leaves in __context__ becomes the call's.
func (f *Function) Call(ctx context.Context, w *World, positional []any, kwargs, globals *value.Map) (any, error) {
	return f.do(ctx, w, value.NewMap("do", "call", "args", positional, "kwargs", kwargs, "globals", globals))
}

func (f *Function) do(ctx context.Context, w *World, req *value.Map) (any, error) {
	if f.fault != nil {
		return nil, f.fault
	}
	req.Update(value.NewMap("unit", f.unit.fields(), "name", f.Name))
	return f.host.do(ctx, w, req)
}

func (h *Host) do(ctx context.Context, w *World, req *value.Map) (any, error) {
	ctx, end := Begin(ctx)
	defer end()
	reply, err := h.crew(ctx).request(ctx, w, req)
	if err != nil {
		return nil, err
	}
	if code := reply.Int("retcode"); code != 0 && req.Get("do") == "call" {
		module.SetRetcode(ctx, int(code))
	}
	return reply.Get("return"), errorOf(reply)
}

// CallAsJob is Call for a function that a job may have named. As in Salt, one
// with **kwargs gets the job's fields as __pub_ keywords, which no caller can forge.
func (f *Function) CallAsJob(ctx context.Context, w *World, positional []any, given *value.Map) (any, error) {
	job, kwargs, invalid := module.Job(ctx), value.NewMap(), value.NewMap()
	for key, v := range given.All() {
		switch name := value.Str(key); {
		case name == "__kwarg__" || strings.HasPrefix(name, "__pub_"):
		case job != nil && f.KwArgs == "" && !f.Takes(name):
			invalid.Set(name, v)
		default:
			kwargs.Set(name, v)
		}
	}
	if invalid.Len() > 0 {
		return nil, module.Invalidf("%s", args.Invalid(invalid))
	}
	if f.KwArgs != "" {
		for key, v := range job.All() {
			kwargs.Set("__pub_"+value.Str(key), v)
		}
	}
	return f.Call(ctx, w, positional, kwargs, nil)
}

// Extension gives a table the functions that are in Python.
type Extension[E any] struct {
	Kind Kind
	// Host may return nil.
	Host  func(E) *Host
	World func(context.Context, E) *World
	// Call calls one of the functions for the table.
	Call func(ctx context.Context, env E, f *Function, args []any, kwargs *value.Map) (any, error)
}

// Begin implements module.Extension.
func (Extension[E]) Begin(ctx context.Context) (context.Context, func()) { return Begin(ctx) }

// Find implements module.Extension.
func (x Extension[E]) Find(ctx context.Context, env E, t *module.Table[E], name string) (*module.Function[E], error) {
	h := x.Host(env)
	if h == nil {
		return nil, nil
	}
	ctx, end := Begin(ctx)
	defer end()
	far := anywhere
	if _, builtIn := t.Lookup(name); builtIn || x.Kind == States && strings.Contains(name, ".mod_") && t.HasModule(moduleOf(name)) {
		far = overrides // the engine asks every module for its hooks
	}
	f, err := h.crew(ctx).find(ctx, func() *World { return x.World(ctx, env) }, x.Kind, name, far)
	if f == nil {
		return nil, err
	}
	var origin any = f.unit
	if f.fault != nil {
		origin = f.fault
	}
	foreign := module.Foreign(name, f.doc, origin, f.Signature, func(ctx context.Context, env E, args []any, kwargs *value.Map) (any, error) {
		return x.Call(ctx, env, f, args, kwargs)
	})
	foreign.Outputter = f.outputter
	return foreign, nil
}

// Names implements module.Extension.
func (x Extension[E]) Names(ctx context.Context, env E, t *module.Table[E], modules []string) []string {
	h := x.Host(env)
	if h == nil {
		return nil
	}
	ctx, end := Begin(ctx)
	defer end()
	return h.crew(ctx).names(ctx, func() *World { return x.World(ctx, env) }, x.Kind, slices.DeleteFunc(modules, t.HasModule))
}
