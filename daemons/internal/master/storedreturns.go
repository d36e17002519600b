package master

import (
	"context"
	"errors"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// A reply to job_returns ends at whichever of these it reaches first.
const (
	storedPageBytes   = 4 << 20
	storedPageMinions = 1000
)

// storedReturns answers job_returns, a clear command of Brine's own, by which a
// client reads the returns that it missed on the bus or saw trimmed there. The
// reply says how many of the listed minions it covers.
func (m *master) storedReturns(ctx context.Context, req *channel.Request) (any, error) {
	who, err := m.authenticate(ctx, req.Load, req.Load)
	if err != nil {
		return unauthenticated(err), nil
	}
	j, err := m.store.Job(ctx, req.Load.Text("jid"))
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	if who.restricted && !m.mayRead(ctx, who, j, req.Load.Strings("minions")) {
		return refusal("AuthorizationError", "Authorization error occurred."), nil
	}
	returns, searched, size := value.NewMap(), 0, 0
	for _, minion := range req.Load.List("minions") {
		if size >= storedPageBytes || searched == storedPageMinions {
			break
		}
		searched++
		ret, err := m.store.Return(ctx, j.JID, value.Str(minion))
		if errors.Is(err, store.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		packed, err := pack.Encode(ret.Load)
		if err != nil {
			return nil, err
		}
		size += len(packed)
		returns.Set(ret.Minion, ret.Load)
	}
	return value.NewMap("returns", returns, "searched", searched), nil
}

// mayRead reports whether a job is a restricted caller's own. Backends share
// names with each other and with local users, so one who logged in must also
// have the grants to run it.
func (m *master) mayRead(ctx context.Context, who caller, stored store.Job, minions []string) bool {
	if own := stored.Load.Text("user") == who.name; !own || who.proof == byKey {
		return own
	}
	j := parseJob(stored.Load)
	j.restricted, j.grants = true, who.grants
	calls, err := j.calls()
	return err == nil && m.authorize(ctx, j, calls, minions) == nil
}
