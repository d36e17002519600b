package master

import (
	"cmp"
	"context"
	"errors"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/daemons/internal/mine"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/framing/value"
)

func (m *master) startMine(context.Context) error {
	data := mine.New(m.cfg, m.roster)
	workers := m.newPool("mine", m.cfg.WorkerThreads)
	write := func(change func(context.Context, *channel.Request) error) channel.Route {
		return channel.Route{Pool: workers, Handle: func(ctx context.Context, req *channel.Request) (any, error) {
			if !m.cfg.MinionDataCache {
				m.log.Warn("Mine data is not kept, since minion_data_cache is off", "id", req.ID)
				return true, nil
			}
			return true, change(ctx, req)
		}}
	}
	m.sealed["_mine"] = write(func(ctx context.Context, req *channel.Request) error {
		if req.Load.Map("data") == nil {
			return errors.New("data is not a map")
		}
		return data.Put(ctx, req.ID, req.Load.Map("data"), req.Load.Bool("clear"))
	})
	m.sealed["_mine_delete"] = write(func(ctx context.Context, req *channel.Request) error {
		return data.Delete(ctx, req.ID, req.Load.Text("fun"))
	})
	m.sealed["_mine_flush"] = write(func(ctx context.Context, req *channel.Request) error { return data.Flush(ctx, req.ID) })
	m.sealed["_mine_get"] = channel.Route{Pool: workers, Handle: func(ctx context.Context, req *channel.Request) (any, error) {
		t := roster.Target{Expr: req.Load.Get("tgt"), Type: cmp.Or(req.Load.Text("tgt_type"), req.Load.Text("expr_form"))}
		answer, err := data.Get(ctx, req.ID, t, req.Load.Get("fun"))
		if errors.Is(err, roster.ErrTarget) {
			m.log.Warn("A mine query names nobody", "id", req.ID, "error", err)
			return value.NewMap(), nil
		}
		return answer, err
	}}
	return nil
}
