package pillar

import (
	"context"

	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/mine"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/framing/value"
)

// Host is what a daemon lends to pillar templates. A function that needs a nil
// field says so.
type Host struct {
	// Files gets the files of salt://.
	Files *fileclient.Client
	// Mine answers mine.get, as the minion whose pillar it is may see it.
	Mine *mine.Mine
	// Runner calls a runner for saltutil.runner. It runs on the calling goroutine,
	// since a wait for another pool could deadlock, and passes ctx on, which
	// carries the bounds on time and recursion.
	Runner func(ctx context.Context, fun string, args []any, kwargs *value.Map) (any, error)
}

// mineFor returns what answers mine.get in the pillar of a minion, or nil.
func (h Host) mineFor(id string) func(context.Context, modules.MineQuery) (*value.Map, error) {
	if h.Mine == nil {
		return nil
	}
	return func(ctx context.Context, q modules.MineQuery) (*value.Map, error) {
		return h.Mine.Get(ctx, id, roster.Target{Expr: q.Tgt, Type: q.TgtType}, q.Fun)
	}
}
