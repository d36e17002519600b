package master

import (
	"context"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

type pillarState struct{}

func (m *master) startPillar(context.Context) error {
	m.sealed["_pillar"] = channel.Route{Pool: m.newPool("pillar", m.cfg.WorkerThreads), Handle: m.servePillar, Private: true}
	return nil
}

func (m *master) servePillar(ctx context.Context, req *channel.Request) (any, error) {
	grains := req.Load.Map("grains").Copy()
	grains.Set("id", req.ID)
	pillar := value.NewMap()
	return pillar, m.cacheMinionData(ctx, req.ID, grains, pillar)
}

func (m *master) cacheMinionData(ctx context.Context, id string, grains, pillar *value.Map) error {
	if !m.cfg.MinionDataCache {
		return nil
	}
	for bank, data := range map[string]*value.Map{store.Grains: grains, store.Pillar: pillar} {
		packed, err := pack.Encode(data)
		if err == nil {
			err = m.store.PutData(ctx, bank, id, packed, time.Now())
		}
		if err != nil {
			return err
		}
	}
	if m.cfg.MinionDataCacheEvents {
		m.fire("minion/refresh/"+id, value.NewMap("Minion data cache refresh", id))
	}
	return nil
}
