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
	who, err := m.authenticate(req.Load)
	if err != nil {
		return refusal("AuthenticationError", "Authentication error occurred."), nil //nolint:nilerr // the refusal is the answer
	}
	j, err := m.store.Job(ctx, req.Load.Text("jid"))
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	if who.restricted && j.Load.Text("user") != who.name {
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
