package minion

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/brine/brine/core/proc"
	"github.com/brine/brine/daemons/internal/catalog"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/grains"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/render"
	"github.com/brine/brine/daemons/internal/scope"
	"github.com/brine/brine/framing/value"
)

// maxBackground bounds the commands that cmd.run_bg may have running.
const maxBackground = 256

// host is what the daemon and salt-call have in common: everything that a
// function needs in order to run.
type host struct {
	cfg    *config.Minion
	log    *slog.Logger
	env    *modules.Env
	grains *grains.Set
	master *uplink // nil for a minion without a master

	refreshing sync.Mutex // so that an older pillar never replaces a newer one
	pillar     atomic.Pointer[value.Map]
}

func newHost(ctx context.Context, s *scope.Scope, cfg *config.Minion, log *slog.Logger, withMaster bool) (*host, error) {
	h := &host{cfg: cfg, log: log, grains: grains.New(grains.Config{Opts: cfg.Opts, ConfigDir: cfg.ConfigDir, Log: log})}
	h.env = &modules.Env{
		Opts: cfg.Opts, ConfigDir: cfg.ConfigDir, Log: log,
		Funcs:  catalog.Functions().Filter(cfg.DisableModules, cfg.WhitelistModules),
		Grains: h.grains, RefreshGrains: h.refreshGrains, Pillar: h.pillar.Load,
		Background: proc.NewBackground(maxBackground), Overlay: new(modules.Overlay),
	}
	s.Defer(h.env.Background.Close)
	h.env.RefreshPillar = h.refreshPillar
	var err error
	if h.env.Renderer, err = render.FromConfig(&cfg.Common, log); err != nil {
		return nil, err
	}
	if !withMaster {
		h.useLocalPillar(ctx)
		h.env.Files, err = fileclient.Local(&cfg.Common, &cfg.FileServer, log)
		return h, err
	}
	var autosign *value.Map
	if len(cfg.AutosignGrains) > 0 {
		autosign = h.someGrains(ctx, cfg.AutosignGrains)
	}
	if h.master, err = newUplink(cfg, autosign); err != nil {
		return nil, err
	}
	s.Defer(h.master.conn.Close)
	h.env.CompilePillar = h.fetchPillar
	h.env.Master = func(ctx context.Context, cmd string, load *value.Map) (any, error) {
		return h.master.request(ctx, h.master.Call, cmd, load)
	}
	h.env.Files = fileclient.New(h.env.Master, cfg.CacheDir)
	return h, nil
}

func (h *host) someGrains(ctx context.Context, names []string) *value.Map {
	some := value.NewMap()
	for _, name := range names {
		some.Set(name, h.grains.Having(ctx, name).Get(name))
	}
	return some
}

// refreshGrains reads the configuration again, for its static grains alone.
func (h *host) refreshGrains(context.Context) error {
	fresh, err := config.LoadMinion(h.cfg.ConfigDir, value.NewMap("id", h.cfg.ID))
	if err != nil {
		return err
	}
	opts := h.cfg.Opts.Copy()
	opts.Set("grains", fresh.Grains)
	h.grains.Refresh(opts)
	return nil
}
