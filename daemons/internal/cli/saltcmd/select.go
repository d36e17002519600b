package saltcmd

import (
	"context"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/roster"
)

func selectMinions(ctx context.Context, cfg *config.Master, t roster.Target) ([]string, error) {
	r, err := roster.Open(ctx, cfg)
	if err != nil {
		return nil, err
	}
	defer r.Store.Close()
	minions, _, err := r.Select(ctx, t, true)
	return minions, err
}
