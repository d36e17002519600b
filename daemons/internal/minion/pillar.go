package minion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/pillar"
	"github.com/brine/brine/framing/value"
)

// refreshPillar replaces the pillar of the line that ctx is on.
func (h *host) refreshPillar(ctx context.Context) error {
	l := h.lineOf(ctx)
	select {
	case l.refreshing <- struct{}{}:
		defer func() { <-l.refreshing }()
	case <-ctx.Done(): // the holder may wait minutes for a master
		return fmt.Errorf("cannot get the pillar: %w", ctx.Err())
	}
	compiled, err := h.env.CompilePillar(onLine(ctx, l), modules.PillarRequest{})
	if l.stale.Store(err != nil); err != nil {
		return fmt.Errorf("cannot get the pillar: %w", err)
	}
	if errs := compiled.Strings("_errors"); len(errs) > 0 {
		h.log.Error("The pillar has errors", "errors", strings.Join(errs, "; "))
	}
	l.pillar.Store(compiled)
	h.newPillar.raise()
	return nil
}

func (h *host) fetchPillar(ctx context.Context, req modules.PillarRequest) (*value.Map, error) {
	extra, err := h.extraMinionData()
	if err != nil {
		return nil, err
	}
	// clean_cache tells the master that these environments are the minion's own
	// and not one job's, so that it caches this pillar for targeting.
	own := req == modules.PillarRequest{} && h.cfg.Saltenv+h.cfg.Pillarenv != ""
	reply, err := h.lineOf(ctx).request(ctx, (*channel.Client).CallPrivate, "_pillar", value.NewMap(
		"grains", h.grains.All(ctx),
		"saltenv", textOrNone(cmp.Or(req.Saltenv, h.cfg.Saltenv)),
		"pillarenv", textOrNone(cmp.Or(req.Pillarenv, h.cfg.Pillarenv)),
		"pillar_override", req.Override, "extra_minion_data", extra, "clean_cache", own, "ver", "2"))
	if err != nil {
		return nil, err
	}
	compiled, ok := reply.(*value.Map)
	if !ok {
		return nil, errors.New("the master could not compile it; its log says why")
	}
	return compiled, nil
}

// useLocalPillar compiles the pillar from the minion's own pillar_roots, and not
// before a function asks for it.
func (h *host) useLocalPillar(ctx context.Context) {
	compiler := sync.OnceValues(func() (*pillar.Compiler, error) {
		return pillar.New(&h.cfg.Common, h.log, pillar.Host{Files: h.env.Files})
	})
	h.env.CompilePillar = func(ctx context.Context, req modules.PillarRequest) (*value.Map, error) {
		c, err := compiler()
		if err != nil {
			return nil, err
		}
		extra, err := h.extraMinionData()
		if err != nil {
			return nil, err
		}
		return c.Compile(ctx, pillar.Request{
			ID: h.cfg.ID, OwnGrains: h.grains, Override: req.Override, ExtraData: extra,
			Saltenv: cmp.Or(req.Saltenv, h.cfg.Saltenv), Pillarenv: cmp.Or(req.Pillarenv, h.cfg.Pillarenv),
		})
	}
	first := sync.OnceFunc(func() {
		if err := h.refreshPillar(ctx); err != nil {
			h.log.Error("The pillar is empty", "error", err)
		}
	})
	h.env.Pillar = func() *value.Map {
		first()
		return h.lines[0].pillar.Load()
	}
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
