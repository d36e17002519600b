package master

import (
	"context"

	"github.com/brine/brine/core/pool"
)

// probe is for systemd's watchdog. It passes through what every job needs: the
// workers for publishes and returns, the store's reader and writer, and both
// publishers. It leaves out the ports, or a firewall or a flood could have a
// sound master restarted.
func (m *master) probe(ctx context.Context) {
	for _, workers := range []*pool.Pool{m.publishers, m.sealed["_return"].Pool} {
		_, _ = pool.Do(ctx, workers, func(context.Context) (any, error) { return nil, nil })
	}
	// No token has this hash, so nothing is written.
	_, _, _ = m.store.Token(ctx, "")
	_ = m.store.DeleteToken(ctx, "")
	m.events.Stats()
	m.subscribers.Stats()
}
