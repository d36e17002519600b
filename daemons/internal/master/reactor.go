package master

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/brine/brine/daemons/internal/acl"
	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/catalog"
	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/pyhost"
	"github.com/brine/brine/daemons/internal/reactor"
	"github.com/brine/brine/daemons/internal/render"
	"github.com/brine/brine/daemons/internal/wheel"
	"github.com/brine/brine/framing/value"
)

func (m *master) startReactor(ctx context.Context) error {
	if !value.Truthy(m.cfg.Reactor) {
		return nil
	}
	renderer, err := render.FromConfig(&m.cfg.Common, m.log)
	if err != nil {
		return fmt.Errorf("reactor: %w", err)
	}
	opts := m.cfg.Opts
	env := &modules.Env{
		Opts: opts, Log: m.log, FireLocal: m.runners.Fire,
		Runner: m.callRunner, Renderer: renderer, Files: fileclient.Of(m.files, m.cfg.CacheDir),
		Funcs:  catalog.Functions().Filter(opts.Strings("disable_modules"), opts.Strings("whitelist_modules")),
		Python: pyhost.New(&m.cfg.Common, m.log),
	}
	env.Grains = env.HostGrains(ctx, m.cfg.ConfigDir)
	template := env.Calls()
	template.Vars = value.NewMap("opts", opts, "pillar", value.NewMap())
	host := &reactorHost{m, func(fun string) []module.Param { return m.runnerParams(ctx, fun) }}
	r := reactor.New(reactor.Config{
		Setting: m.cfg.Reactor, Workers: m.cfg.ReactorWorkerThreads, QueueLength: m.cfg.ReactorWorkerHWM, QueueBytes: m.cfg.IPCWriteBuffer,
		Host: host, Renderer: renderer, Grains: env.Grains.All, MaxFileBytes: m.cfg.RenderMaxSize, Log: m.log,
		Template: template,
	})
	m.scope.Defer(r.Close)
	m.reactorLoss.dropped = append(m.reactorLoss.dropped, r.Dropped)
	return m.follow("reactor", &m.reactorLoss.missed, r.Offer)
}

// reactorHost implements reactor.Host.
type reactorHost struct {
	m            *master
	runnerParams func(fun string) []module.Param
}

func (h *reactorHost) Publish(ctx context.Context, load, options *value.Map) error {
	j := parseJob(load)
	j.user, j.jid, j.target.Delimiter = reactor.User, load.Text("jid"), options.Text("delimiter")
	options.Delete("delimiter")
	j.options = options
	p, err := h.m.publish(ctx, j)
	if err == nil && len(p.minions) == 0 {
		h.m.log.Warn("No minion matches a reaction's target", "fun", j.fun, "tgt", fmt.Sprintf("%.200s", value.Str(j.target.Expr)))
	}
	return err
}

func (h *reactorHost) Call(ctx context.Context, kind, fun string, positional []any, kwargs *value.Map) (err error) {
	var result *value.Map
	if kind == "wheel" {
		result = h.m.callWheel(ctx, reactor.User, acl.Call{Fun: fun, Args: positional, Kwargs: kwargs})
	} else if result, err = h.m.runVerbatim(ctx, fun, positional, kwargs, reactor.User); err != nil {
		return err
	}
	if !result.Bool("success") {
		return fmt.Errorf("job %s: %.500s", result.Text("jid"), value.Str(result.Get("return")))
	}
	return nil
}

func (h *reactorHost) Takes(kind, fun, param string) bool {
	var params []module.Param
	if kind != "wheel" {
		params = h.runnerParams(fun)
	} else if f, ok := wheel.Table().Lookup(fun); ok {
		params = f.Params
	}
	return slices.ContainsFunc(params, func(p module.Param) bool { return p.Name == param })
}

func (h *reactorHost) Read(ctx context.Context, saltenv, path string) ([]byte, error) {
	f, _, err := h.m.files.Find(ctx, saltenv, path)
	if err != nil {
		return nil, err
	}
	return f.Read(ctx, int64(h.m.cfg.RenderMaxSize))
}

func (m *master) runnerParams(ctx context.Context, fun string) []module.Param {
	if f, err := m.runners.Funcs.Find(ctx, m.runners, fun); err == nil {
		return f.Params
	}
	return nil
}

// runVerbatim is run for arguments that are data and not a command line. Since run
// would take text such as a=b for a keyword, it then passes them all by name.
func (m *master) runVerbatim(ctx context.Context, fun string, positional []any, kwargs *value.Map, user string) (*value.Map, error) {
	if kept, _ := args.Split(positional); len(kept) < len(positional) {
		params := m.runnerParams(ctx, fun)
		kwargs = kwargs.Copy()
		for i, v := range positional {
			if i >= len(params) || params[i].Keyword || kwargs.Has(params[i].Name) {
				return nil, errors.New("a positional argument could be taken for name=value; give the arguments by name")
			}
			kwargs.Set(params[i].Name, v)
		}
		positional = nil
	}
	return m.run(ctx, fun, positional, kwargs, user), nil
}
