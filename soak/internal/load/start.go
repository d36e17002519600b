package load

import (
	"context"

	"github.com/brine/brine/conformance/fleet"
)

// Start starts a master and minions of its own implementation, and waits until
// all of them answer.
func Start(ctx context.Context, m *fleet.Master, ids ...string) ([]*fleet.Minion, error) {
	if err := m.Start(); err != nil {
		return nil, err
	}
	if err := m.WaitReady(ctx); err != nil || len(ids) == 0 {
		return nil, err
	}
	var minions []*fleet.Minion
	for _, id := range ids {
		n, err := m.Minion(m.Impl(), id, nil)
		if err != nil {
			return nil, err
		}
		if err := n.Start(); err != nil {
			return nil, err
		}
		minions = append(minions, n)
	}
	return minions, m.WaitPing(ctx, minions...)
}
