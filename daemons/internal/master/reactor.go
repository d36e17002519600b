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
	"github.com/brine/brine/daemons/internal/grains"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/reactor"
	"github.com/brine/brine/daemons/internal/render"
	"github.com/brine/brine/daemons/internal/wheel"
	"github.com/brine/brine/framing/value"
)

func (m *master) startReactor(context.Context) error {
	if !value.Truthy(m.cfg.Reactor) {
		return nil
	}
	renderer, err := render.FromConfig(&m.cfg.Common, m.log)
	if err != nil {
		return fmt.Errorf("reactor: %w", err)
	}
	opts := m.cfg.Opts
	host := &reactorHost{m, &modules.Env{
		Opts: opts, Log: m.log, FireLocal: m.runners.Fire,
		Runner: m.callRunner, Renderer: renderer, Files: fileclient.Of(m.files, m.cfg.CacheDir),
		Funcs:  catalog.Functions().Filter(opts.Strings("disable_modules"), opts.Strings("whitelist_modules")),
		Grains: grains.New(grains.Config{Opts: opts, ConfigDir: m.cfg.ConfigDir, Log: m.log}),
	}}
	r := reactor.New(reactor.Config{
		Setting: m.cfg.Reactor, Workers: m.cfg.ReactorWorkerThreads, QueueLength: m.cfg.ReactorWorkerHWM, QueueBytes: m.cfg.IPCWriteBuffer,
		Host: host, Renderer: renderer, Grains: host.env.Grains.All, MaxFileBytes: m.cfg.RenderMaxSize, Log: m.log,
		Template: render.Input{Vars: value.NewMap("opts", opts, "pillar", value.NewMap()), Call: host.callFunc, HasFunc: host.hasFunc},
	})
	m.scope.Defer(r.Close)
	m.reactorLoss.dropped = append(m.reactorLoss.dropped, r.Dropped)
	return m.follow("reactor", &m.reactorLoss.missed, r.Offer)
}

// reactorHost implements reactor.Host, and the salt variable of reactor files.
type reactorHost struct {
	m   *master
	env *modules.Env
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
	params := paramsOf(h.m.runners.Funcs, fun)
	if kind == "wheel" {
		params = paramsOf(wheel.Table(), fun)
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

func (h *reactorHost) hasFunc(fun string) bool {
	_, ok := h.env.Funcs.Lookup(fun)
	return ok
}

func (h *reactorHost) callFunc(ctx context.Context, fun string, positional []any, kwargs *value.Map) (any, error) {
	return h.env.Funcs.Call(ctx, h.env, fun, positional, kwargs)
}

func paramsOf[E any](table *module.Table[E], fun string) []module.Param {
	if f, ok := table.Lookup(fun); ok {
		return f.Params
	}
	return nil
}

// runVerbatim is run for arguments that are data and not a command line. Since run
// would take text such as a=b for a keyword, it then passes them all by name.
func (m *master) runVerbatim(ctx context.Context, fun string, positional []any, kwargs *value.Map, user string) (*value.Map, error) {
	if kept, _ := args.Split(positional); len(kept) < len(positional) {
		params := paramsOf(m.runners.Funcs, fun)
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
