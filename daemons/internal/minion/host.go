package minion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/brine/brine/core/proc"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/grains"
	"github.com/brine/brine/daemons/internal/modules"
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
		Funcs:  modules.NewTable().Filter(cfg.DisableModules, cfg.WhitelistModules),
		Grains: h.grains, RefreshGrains: h.refreshGrains, Pillar: h.pillar.Load,
		Background: proc.NewBackground(maxBackground),
	}
	s.Defer(h.env.Background.Close)
	if !withMaster {
		return h, nil
	}
	var autosign *value.Map
	if len(cfg.AutosignGrains) > 0 {
		autosign = h.someGrains(ctx, cfg.AutosignGrains)
	}
	var err error
	if h.master, err = newUplink(cfg, autosign); err != nil {
		return nil, err
	}
	s.Defer(h.master.conn.Close)
	h.env.CompilePillar, h.env.RefreshPillar = h.fetchPillar, h.refreshPillar
	h.env.Master = func(ctx context.Context, cmd string, load *value.Map) (any, error) {
		return h.master.request(ctx, h.master.Call, cmd, load)
	}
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

func (h *host) refreshPillar(ctx context.Context) error {
	h.refreshing.Lock()
	defer h.refreshing.Unlock()
	pillar, err := h.env.CompilePillar(ctx, modules.PillarRequest{})
	if err != nil {
		return fmt.Errorf("cannot get the pillar: %w", err)
	}
	if errs := pillar.Strings("_errors"); len(errs) > 0 {
		h.log.Error("The pillar has errors", "errors", strings.Join(errs, "; "))
	}
	h.pillar.Store(pillar)
	return nil
}

func (h *host) fetchPillar(ctx context.Context, req modules.PillarRequest) (*value.Map, error) {
	extra, err := h.extraMinionData()
	if err != nil {
		return nil, err
	}
	reply, err := h.master.request(ctx, h.master.CallPrivate, "_pillar", value.NewMap(
		"grains", h.grains.All(ctx),
		"saltenv", textOrNone(cmp.Or(req.Saltenv, h.cfg.Saltenv)),
		"pillarenv", textOrNone(cmp.Or(req.Pillarenv, h.cfg.Pillarenv)),
		"pillar_override", req.Override, "extra_minion_data", extra, "ver", "2"))
	if err != nil {
		return nil, err
	}
	pillar, ok := reply.(*value.Map)
	if !ok {
		return nil, errors.New("the master could not compile it; its log says why")
	}
	return pillar, nil
}

// extraMinionData returns the settings that pass_to_ext_pillars names, each at
// its own path.
func (h *host) extraMinionData() (*value.Map, error) {
	extra := value.NewMap()
	for _, path := range h.cfg.PassToExtPillars {
		v, ok := data.Traverse(h.cfg.Opts, path, data.Delimiter)
		if !ok {
			continue
		}
		v = value.Clone(v)
		keys := strings.Split(path, data.Delimiter)
		for i := len(keys) - 1; i > 0; i-- {
			v = value.NewMap(keys[i], v)
		}
		if err := data.Update(extra, value.NewMap(keys[0], v), true); err != nil {
			return nil, err
		}
	}
	return extra, nil
}

func textOrNone(s string) any {
	if s == "" {
		return nil
	}
	return s
}
