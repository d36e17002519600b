package load

import (
	"context"

	"github.com/brine/brine/conformance/fleet"
)

// Start starts a master and minions of the given implementation, and waits until
// all of them answer.
func Start(ctx context.Context, m *fleet.Master, impl fleet.Impl, ids ...string) ([]*fleet.Minion, error) {
	var minions []*fleet.Minion
	for _, id := range ids {
		n, err := m.Minion(impl, id, nil)
		if err != nil {
			return nil, err
		}
		minions = append(minions, n)
	}
	return minions, Launch(ctx, m, minions...)
}

// Launch is Start for minions that are already configured.
func Launch(ctx context.Context, m *fleet.Master, minions ...*fleet.Minion) error {
	if err := m.Start(); err != nil {
		return err
	}
	if err := m.WaitReady(ctx); err != nil {
		return err
	}
	return Join(ctx, m, minions...)
}

// Join starts minions of a running master, and waits until all of them answer.
func Join(ctx context.Context, m *fleet.Master, minions ...*fleet.Minion) error {
	if len(minions) == 0 {
		return nil
	}
	desk, err := OpenDesk(ctx, m)
	if err != nil {
		return err
	}
	defer desk.Close()
	var started []string
	for _, n := range minions {
		if err := n.Start(); err != nil {
			return err
		}
		// Python's can take longer to start than a desk waits, so it is only pinged.
		if !n.Impl().IsPython() {
			started = append(started, StartTag(n))
		}
	}
	// A ping that came before them would be missed, and waited for.
	if _, err := desk.Await(ctx, started...); err != nil {
		return err
	}
	return m.WaitPing(ctx, minions...)
}

// StartTag returns the tag of the event that a minion fires once it takes jobs.
func StartTag(n *fleet.Minion) string { return "salt/minion/" + n.ID + "/start" }
