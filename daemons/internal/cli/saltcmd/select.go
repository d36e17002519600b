package saltcmd

import (
	"context"
	"slices"

	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/daemons/internal/target"
)

// selectMinions returns the minions that the master would expect returns from.
// No clear command tells that without publishing, so it reads the master's files.
func (c *command) selectMinions(ctx context.Context, t roster.Target) ([]string, error) {
	r, err := roster.OpenCurrent(ctx, c.cfg)
	if err != nil {
		return nil, err
	}
	if r.Store != nil {
		defer r.Store.Close()
		minions, _, err := r.Select(ctx, t, true)
		return minions, err
	}
	matcher, err := target.Compile(t.Expr, t.Type, t.Delimiter, r.Nodegroups)
	if err != nil {
		return nil, err
	}
	if matcher.NeedsGrains() || matcher.NeedsPillar() {
		c.log.Warn("Brine's master has stored no grains or pillar here, so every minion that might match is counted")
	}
	accepted, err := r.Keys.List(pki.Accepted)
	if err != nil {
		return nil, err
	}
	minions, _, err := matcher.Select(ctx, accepted, nil, true)
	return minions, err
}

// offline returns a test for minions that are known not to be connected. Presence
// is judged by stored grains, so nothing is known of a minion that has none.
func (c *command) offline(ctx context.Context) func(id string) bool {
	connected, err := c.client.Connected(ctx)
	if err != nil || len(connected) == 0 || !c.cfg.MinionDataCache {
		c.log.Debug("Cannot tell who is connected", "error", err)
		return func(string) bool { return false }
	}
	slices.Sort(connected)
	known := c.withGrains(ctx)
	return func(id string) bool {
		_, present := slices.BinarySearch(connected, id)
		return !present && (known == nil || known[id])
	}
}

// withGrains returns the minions whose grains are stored, or nil if this user
// has no store to read.
func (c *command) withGrains(ctx context.Context) map[string]bool {
	r, err := roster.OpenCurrent(ctx, c.cfg)
	if err != nil || r.Store == nil {
		return nil
	}
	defer r.Store.Close()
	known := map[string]bool{}
	for id, err := range r.Store.DataIDs(ctx, store.Grains) {
		if err != nil {
			return nil
		}
		known[id] = true
	}
	return known
}
