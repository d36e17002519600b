package master

import (
	"context"
	"io"
	"slices"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/daemons/internal/returner"
	"github.com/brine/brine/framing/value"
)

func (m *master) startEventReturn(context.Context) error {
	var queues []*returner.Queue
	for _, name := range slices.Compact(slices.Sorted(slices.Values(m.cfg.EventReturn))) {
		log := m.log.With("returner", name)
		to, err := returner.New(name, m.cfg.ID, &m.cfg.MasterEventReturn)
		if err != nil {
			log.Error("A returner in event_return cannot be used, and gets no events", "error", err)
			continue
		}
		if open, ok := to.(io.Closer); ok {
			m.scope.DeferErr(open.Close)
		}
		q := returner.NewQueue(to, &m.cfg.MasterEventReturn, m.cfg.IPCWriteBuffer, log)
		m.scope.Go("returner "+name, q.Run)
		queues = append(queues, q)
		m.returnerLoss.dropped = append(m.returnerLoss.dropped, q.Lost)
	}
	if len(queues) == 0 {
		return nil
	}
	// It starts after the queues, and so has handed them everything before they end.
	err := m.follow("event_return", &m.returnerLoss.missed, func(e event.Packed) {
		for _, q := range queues {
			q.Offer(e)
		}
	})
	if err == nil {
		m.fire("salt/event_listen/start", value.NewMap())
	}
	return err
}
