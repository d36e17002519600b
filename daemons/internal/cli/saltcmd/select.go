package saltcmd

import (
	"context"

	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/daemons/internal/target"
)

// selectMinions returns the minions that the master would expect returns from.
// No clear command tells that without publishing, so it reads the master's files.
func (c *command) selectMinions(ctx context.Context, t roster.Target) ([]string, error) {
	r, err := roster.OpenExisting(ctx, c.cfg)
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
