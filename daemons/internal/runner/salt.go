package runner

import (
	"context"
	"sync"

	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/catalog"
	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/fileserver"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/pillar"
	"github.com/brine/brine/daemons/internal/render"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/framing/value"
)

func saltModule() module.Module[*Env] {
	return module.New("salt",
		module.Func("cmd", "Call an execution function on the master's host.", saltCmd),
		module.Func("execute", "Run an execution function on minions. One that does not return shows as False.", saltExecute),
	)
}

func saltCmd(ctx context.Context, env *Env, a struct {
	Fun        string     `salt:"fun,required" doc:"The function."`
	Args       []any      `salt:"args,varargs"`
	WithPillar bool       `salt:"with_pillar,keyword" default:"false" doc:"Compile the pillar of the master's own id first."`
	Kwargs     *value.Map `salt:"kwargs,kwargs"`
}) (any, error) {
	host, err := env.host(ctx, catalog.Functions())
	if err != nil {
		return nil, err
	}
	if a.WithPillar {
		compiled, err := host.CompilePillar(ctx, modules.PillarRequest{})
		if err != nil {
			return nil, err
		}
		host.Pillar = func() *value.Map { return compiled }
	}
	if _, err := host.Funcs.Find(ctx, host, a.Fun); err != nil {
		return nil, module.Failf("%v", err)
	}
	return host.Funcs.Call(ctx, host, a.Fun, a.Args, a.Kwargs)
}

// host returns the master's own machine as execution functions see it.
func (env *Env) host(ctx context.Context, funcs *modules.Table) (*modules.Env, error) {
	opts := env.Config.Opts
	renderer, err := render.FromConfig(&env.Config.Common, env.Log)
	var facts modules.Grains
	host := &modules.Env{
		Opts: opts, Log: env.Log, FireLocal: env.Fire, Runner: env.Call, Files: env.Files(), Renderer: renderer, Python: env.Python,
		Funcs: funcs.Filter(opts.Strings("disable_modules"), opts.Strings("whitelist_modules")),
		CompilePillar: func(ctx context.Context, req modules.PillarRequest) (*value.Map, error) {
			compiler, err := env.Pillar()
			if err != nil {
				return nil, err
			}
			return compiler.Compile(ctx, pillar.Request{
				ID: env.Config.ID, Grains: facts.All(ctx), Saltenv: req.Saltenv, Pillarenv: req.Pillarenv, Override: req.Override,
			})
		},
	}
	facts = host.HostGrains(ctx, env.Config.ConfigDir)
	host.Grains = facts
	return host, err
}

// Files returns a client of the master's file server, which is set up on first use.
func (env *Env) Files() *fileclient.Client {
	server := sync.OnceValues(func() (*fileserver.Server, error) { return backendArg{}.server(env) })
	return fileclient.New(func(ctx context.Context, cmd string, load *value.Map) (any, error) {
		s, err := server()
		if err != nil {
			return nil, err
		}
		return s.Commands()[cmd](ctx, load)
	}, env.Config.CacheDir)
}

func saltExecute(ctx context.Context, env *Env, a struct {
	Tgt           any        `salt:"tgt,required" doc:"The minions."`
	Fun           string     `salt:"fun,required" doc:"The function."`
	Arg           []any      `salt:"arg" doc:"Its positional arguments."`
	Timeout       float64    `salt:"timeout" doc:"Seconds to wait before asking who is still working."`
	TgtType       string     `salt:"tgt_type" default:"glob" doc:"The type of the target."`
	Returners     string     `salt:"ret" doc:"Returners that also get the returns."`
	JID           string     `salt:"jid" doc:"The job's id, if it is not to be a new one."`
	Kwarg         *value.Map `salt:"kwarg" doc:"The function's keyword arguments."`
	GatherTimeout float64    `salt:"gather_job_timeout,keyword" doc:"Seconds that minions have to say that they are."`
}) (*value.Map, error) {
	return env.execute(ctx, client.Request{
		Target: roster.Target{Expr: a.Tgt, Type: a.TgtType}, Fun: a.Fun, Arg: value.NewList(args.Join(a.Arg, a.Kwarg)...),
		Returners: a.Returners, JID: a.JID, Timeout: client.Seconds(a.Timeout), GatherTimeout: client.Seconds(a.GatherTimeout),
	})
}

func (env *Env) execute(ctx context.Context, r client.Request) (*value.Map, error) {
	returns := value.NewMap()
	err := env.gather(ctx, r, func(ret client.Return) {
		if ret.Load == nil {
			returns.Set(ret.Minion, false)
		} else {
			returns.Set(ret.Minion, ret.Load.Get("return"))
		}
	})
	return returns, err
}
