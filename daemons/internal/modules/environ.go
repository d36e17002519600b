package modules

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// maxOverlay bounds the variables that one Overlay sets or unsets.
const maxOverlay = 4096

func environModule() module.Module[*Env] {
	return module.New("environ",
		module.Func("get", "Return one of the job's environment variables.", environGet),
		module.Func("has_value", "Report whether a variable is set, or has a given value.", environHasValue),
		module.Func("item", "Return the named variables.", environItem),
		module.Func("items", "Return every variable.",
			func(_ context.Context, env *Env, _ module.None) (*value.Map, error) { return env.environMap(), nil }),
		module.Func("setval", "Set a variable for the rest of the state run, and return its value.", environSetval),
		module.Func("setenv", "Set variables for the rest of the state run or, with update_minion, for later jobs too.", environSetenv),
	)
}

// Overlay is a set of changes to the process's environment, which jobs share
// and so never change. The zero value is empty and ready.
type Overlay struct {
	mu   sync.Mutex
	vars map[string]*string // nil for a variable that is unset
}

func (o *Overlay) set(name string, val *string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, known := o.vars[name]; !known && len(o.vars) >= maxOverlay {
		return module.Failf("No more than %d environment variables can be changed", maxOverlay)
	}
	if o.vars == nil {
		o.vars = map[string]*string{}
	}
	o.vars[name] = val
	return nil
}

func (o *Overlay) applyTo(vars map[string]string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for name, val := range o.vars {
		if val == nil {
			delete(vars, name)
		} else {
			vars[name] = *val
		}
	}
}

// Environ returns the job's environment variables, in a map of the caller's
// own: the process's, with the daemon's changes and then the run's.
func (e *Env) Environ() map[string]string {
	vars := parseEnviron(os.Environ())
	if e.Overlay != nil {
		e.Overlay.applyTo(vars)
	}
	Shared[Overlay](e).applyTo(vars)
	return vars
}

func (e *Env) environMap() *value.Map {
	vars, m := e.Environ(), value.NewMap()
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		m.Set(name, vars[name])
	}
	return m
}

type variableDefault struct {
	Default any `salt:"default" default:"" doc:"The value for a variable that is not set."`
}

func (d variableDefault) lookup(env *Env, name string) any {
	if val, ok := env.Environ()[name]; ok {
		return val
	}
	return d.Default
}

func environGet(_ context.Context, env *Env, a struct {
	Key string `salt:"key,required"`
	variableDefault
}) (any, error) {
	return a.lookup(env, a.Key), nil
}

func environHasValue(_ context.Context, env *Env, a struct {
	Key   string             `salt:"key,required"`
	Value module.Opt[string] `salt:"value"`
}) (bool, error) {
	val, ok := env.Environ()[a.Key]
	return ok && val == a.Value.Or(val), nil
}

func environItem(_ context.Context, env *Env, a struct {
	Keys []string `salt:"keys,required" doc:"One name, or a list."`
	variableDefault
}) (*value.Map, error) {
	vars := value.NewMap()
	for _, name := range a.Keys {
		vars.Set(name, a.lookup(env, name))
	}
	return vars, nil
}

// Setenv is a change to the environment variables.
type Setenv struct {
	FalseUnsets  bool `salt:"false_unsets" default:"false" doc:"Unset a variable whose value is False, rather than make it empty."`
	ClearAll     bool `salt:"clear_all" default:"false" doc:"Give every other variable the value False."`
	UpdateMinion bool `salt:"update_minion" default:"false" doc:"Keep the change for later jobs, until the minion restarts."`
	_            any  `salt:"permanent,unsupported" default:"false"`
}

// Resolve returns the text that each variable would have, or None if unset.
func (s Setenv) Resolve(env *Env, given *value.Map) (*value.Map, error) {
	wanted := value.NewMap()
	if s.ClearAll {
		for name := range env.environMap().All() {
			wanted.Set(name, false)
		}
	}
	wanted.Update(given)
	for _, key := range wanted.Keys() {
		name, _ := key.(string)
		text, isText := wanted.Get(key).(string)
		switch {
		case name == "" || strings.ContainsAny(name, "=\x00"):
			return nil, module.Invalidf("%s cannot be the name of a variable", value.Repr(key))
		case wanted.Get(key) == false && s.FalseUnsets:
			wanted.Set(key, nil)
		case wanted.Get(key) == false:
			wanted.Set(key, "")
		case !isText || strings.Contains(text, "\x00"):
			return nil, module.Invalidf("The value of %s must be a string or False", name)
		}
	}
	return wanted, nil
}

// Apply makes the change that Resolve returned.
func (s Setenv) Apply(env *Env, resolved *value.Map) error {
	overlays := []*Overlay{Shared[Overlay](env)}
	if s.UpdateMinion && env.Overlay == nil {
		return lacks("a minion")
	} else if s.UpdateMinion {
		overlays = append(overlays, env.Overlay)
	}
	for key, v := range resolved.All() {
		var val *string
		if text, ok := v.(string); ok {
			val = &text
		}
		for _, o := range overlays {
			if err := o.set(value.Str(key), val); err != nil {
				return err
			}
		}
	}
	return nil
}

type setenvArgs struct {
	Environ *value.Map `salt:"environ,required" doc:"The variables: each a string, or False."`
	Setenv
}

func environSetenv(_ context.Context, env *Env, a setenvArgs) (*value.Map, error) {
	resolved, err := a.Resolve(env, a.Environ)
	if err != nil {
		return nil, err
	}
	return resolved, a.Apply(env, resolved)
}

func environSetval(ctx context.Context, env *Env, a struct {
	Key         string `salt:"key,required"`
	Val         any    `salt:"val,required" doc:"A string, or False."`
	FalseUnsets bool   `salt:"false_unsets" default:"false" doc:"Unset a variable whose value is False, rather than make it empty."`
	_           any    `salt:"permanent,unsupported" default:"false"`
}) (any, error) {
	resolved, err := environSetenv(ctx, env, setenvArgs{value.NewMap(a.Key, a.Val), Setenv{FalseUnsets: a.FalseUnsets}})
	return resolved.Get(a.Key), err
}
