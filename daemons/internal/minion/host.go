package minion

import (
	"context"
	"log/slog"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/proc"
	"github.com/brine/brine/daemons/internal/catalog"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/grains"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/pyhost"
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
	lines  []*line // never empty
	// newPillar holds a token once a pillar has been replaced. It is nil in salt-call.
	newPillar signal
}

// reach says how a host uses its masters.
type reach int

const (
	noMaster     reach = iota
	anyMaster          // the first that answers
	asConfigured       // as master_type says
)

func newHost(ctx context.Context, s *scope.Scope, cfg *config.Minion, log *slog.Logger, masters reach) (*host, error) {
	h := &host{cfg: cfg, log: log}
	h.env = &modules.Env{
		Opts: cfg.Opts, ConfigDir: cfg.ConfigDir, Log: log,
		Funcs:  catalog.Functions().Filter(cfg.DisableModules, cfg.WhitelistModules),
		Python: pyhost.New(&cfg.Common, log), RefreshGrains: h.refreshGrains, Pillar: func() *value.Map { return h.mainLine().pillar.Load() },
		Background: proc.NewBackground(maxBackground), Overlay: new(modules.Overlay),
	}
	h.grains = h.env.HostGrains(ctx, cfg.ConfigDir)
	h.env.Grains = h.grains
	s.Defer(h.env.Background.Close)
	h.env.RefreshPillar = h.refreshPillar
	var err error
	if h.env.Renderer, err = render.FromConfig(&cfg.Common, log); err != nil {
		return nil, err
	}
	if masters == noMaster {
		h.lines = []*line{newLine(nil)}
		h.useLocalPillar(ctx)
		h.env.Files, err = fileclient.Local(&cfg.Common, &cfg.FileServer, log)
		return h, err
	}
	var autosign *value.Map
	if len(cfg.AutosignGrains) > 0 {
		autosign = h.someGrains(ctx, cfg.AutosignGrains)
	}
	uplinks, err := newUplinks(s, cfg, autosign)
	if err != nil {
		return nil, err
	}
	h.lines = newLines(cfg, uplinks, masters == anyMaster)
	h.env.CompilePillar = h.fetchPillar
	h.env.Master = func(ctx context.Context, cmd string, load *value.Map) (any, error) {
		return h.lineOf(ctx).request(ctx, (*channel.Client).Call, cmd, load)
	}
	h.env.Files = fileclient.New(h.env.Master, cfg.CacheDir)
	return h, nil
}

// envOn returns the environment of a job on a line: it has that line's pillar,
// and the current master in its settings. The job's context must be on the line too.
func (h *host) envOn(l *line) *modules.Env {
	env := *h.env
	if u := l.current(); u != nil {
		env.Opts, env.Pillar = u.opts, l.pillar.Load
	}
	return &env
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
