package modules

import (
	"context"
	"os"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

func environModule() module.Module[*Env] {
	return module.New("environ",
		module.Func("get", "Return one of the daemon's environment variables.", environGet),
		module.Func("has_value", "Report whether a variable is set, or has a given value.", environHasValue),
		module.Func("item", "Return the named variables.", environItem),
		module.Func("items", "Return every variable.",
			func(context.Context, *Env, module.None) (*value.Map, error) { return processEnviron(), nil }),
	)
}

func processEnviron() *value.Map {
	vars := value.NewMap()
	for _, entry := range os.Environ() {
		name, val, _ := strings.Cut(entry, "=")
		vars.Set(name, val)
	}
	return vars
}

type variableDefault struct {
	Default any `salt:"default" default:"" doc:"The value for a variable that is not set."`
}

func (d variableDefault) lookup(name string) any {
	if val, ok := os.LookupEnv(name); ok {
		return val
	}
	return d.Default
}

func environGet(_ context.Context, _ *Env, a struct {
	Key string `salt:"key,required"`
	variableDefault
}) (any, error) {
	return a.lookup(a.Key), nil
}

func environHasValue(_ context.Context, _ *Env, a struct {
	Key   string             `salt:"key,required"`
	Value module.Opt[string] `salt:"value"`
}) (bool, error) {
	val, ok := os.LookupEnv(a.Key)
	return ok && val == a.Value.Or(val), nil
}

func environItem(_ context.Context, _ *Env, a struct {
	Keys []string `salt:"keys,required" doc:"One name, or a list."`
	variableDefault
}) (*value.Map, error) {
	vars := value.NewMap()
	for _, name := range a.Keys {
		vars.Set(name, a.lookup(name))
	}
	return vars, nil
}
