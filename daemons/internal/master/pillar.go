package master

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/mine"
	"github.com/brine/brine/daemons/internal/pillar"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

type pillarState struct {
	pillars *pillar.Compiler
}

func (m *master) startPillar(context.Context) (err error) {
	host := pillar.Host{Mine: mine.New(m.cfg, m.roster), Runner: m.callRunner, Files: fileclient.Of(m.files, m.cfg.CacheDir)}
	if m.pillars, err = pillar.New(&m.cfg.Common, m.log, host); err != nil {
		return err
	}
	m.scope.Go("git_pillar", m.pillars.Updater())
	m.sealed["_pillar"] = channel.Route{Pool: m.newPool("pillar", m.cfg.WorkerThreads), Handle: m.servePillar, Private: true}
	return nil
}

func (m *master) servePillar(ctx context.Context, req *channel.Request) (any, error) {
	text := func(key string) string {
		if v := req.Load.Get(key); v != nil {
			return value.Str(v)
		}
		return ""
	}
	if req.Load.Map("grains") == nil {
		return nil, errors.New("grains is not a map")
	}
	ask := pillar.Request{
		ID: req.ID, Grains: req.Load.Map("grains").Copy(),
		Saltenv: cmp.Or(text("saltenv"), text("env")), Pillarenv: text("pillarenv"),
		Override: req.Load.Map("pillar_override"), ExtraData: req.Load.Map("extra_minion_data"), Ext: req.Load.Get("ext"),
	}
	ask.Grains.Set("id", req.ID)
	compiled, err := m.pillars.Compile(ctx, ask)
	if err != nil {
		return nil, err
	}
	if m.cfg.MinionDataCache {
		if err := m.cacheMinionData(ctx, ask, compiled, req.Load.Bool("clean_cache")); err != nil {
			m.log.Error("Cannot cache a minion's grains and pillar, so targets may miss it", "id", req.ID, "error", err)
		}
	}
	return compiled, nil
}

// cacheMinionData keeps the grains, and the pillar if it is the one that the
// minion holds in memory and matches targets against.
func (m *master) cacheMinionData(ctx context.Context, ask pillar.Request, compiled *value.Map, refresh bool) error {
	if err := m.putMinionData(ctx, store.Grains, ask.ID, ask.Grains); err != nil {
		return err
	}
	if ask.Override.Len() == 0 && !value.Truthy(ask.Ext) {
		own, err := m.isOwnView(ctx, ask.ID, m.pillars.View(ask), refresh)
		if own && err == nil {
			err = m.putMinionData(ctx, store.Pillar, ask.ID, compiled)
		}
		if err != nil {
			return err
		}
	}
	if m.cfg.MinionDataCacheEvents {
		m.fire("minion/refresh/"+ask.ID, value.NewMap("Minion data cache refresh", ask.ID))
	}
	return nil
}

// isOwnView tells a minion's own environments from those of a single job, which
// a request does not say. They are its own if it names none, if it is the first
// request or a refresh, and otherwise if they were before.
func (m *master) isOwnView(ctx context.Context, id, view string, refresh bool) (bool, error) {
	old, _, err := m.store.Data(ctx, store.PillarView, id)
	first := errors.Is(err, store.ErrNotFound)
	if err != nil && !first {
		return false, err
	}
	if packed, err := pack.Encode(view); err != nil || bytes.Equal(old, packed) {
		return true, err
	}
	if view == "" || first || refresh {
		return true, m.putMinionData(ctx, store.PillarView, id, view)
	}
	return false, nil
}

func (m *master) putMinionData(ctx context.Context, bank, id string, v any) error {
	packed, err := pack.Encode(v)
	if err != nil {
		return err
	}
	return m.store.PutData(ctx, bank, id, packed, time.Now())
}
