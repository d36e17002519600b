package runner

import (
	"context"
	"strings"

	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/daemons/internal/wheel"
	"github.com/brine/brine/framing/value"
)

// Docs returns the help of the functions that name picks: a function, a module
// or a glob. The empty name picks all.
func Docs[E any](table *module.Table[E], name string) *value.Map {
	docs := value.NewMap()
	for _, fun := range table.Names() {
		if name == "" || pyre.Glob(name, fun) || strings.HasPrefix(fun, strings.TrimSuffix(name, ".")+".") {
			f, _ := table.Lookup(fun)
			docs.Set(fun, f.Help())
		}
	}
	return docs
}

func docModule() module.Module[*Env] {
	return module.New("doc",
		module.Func("runner", "Return the help of every runner.", func(ctx context.Context, env *Env, _ module.None) (*value.Map, error) {
			docs := value.NewMap()
			for _, name := range env.Funcs.AllNames(ctx, env) {
				if f, err := env.Funcs.Find(ctx, env, name); err == nil {
					docs.Set(name, f.Help())
				}
			}
			return docs, nil
		}),
		module.Func("wheel", "Return the help of every wheel function.", func(context.Context, *Env, module.None) (*value.Map, error) {
			return Docs(wheel.Table(), ""), nil
		}),
		module.Func("execution", "Return the help of every function that a minion has.", docExecution),
	)
}

func docExecution(ctx context.Context, env *Env, _ module.None) (*value.Map, error) {
	docs := value.NewMap()
	err := env.gather(ctx, client.Request{Target: everyone, Fun: "sys.doc"}, func(ret client.Return) { docs.Update(ret.Load.Map("return")) })
	return docs, err
}
