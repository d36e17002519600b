package api

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/framing/value"
)

// accountConnections is how many of the connections for passwords one name may
// hold. A master slows failed logins by keeping them, and their connections, waiting.
const accountConnections = masterConnections / 2

// turns has an entry for each name with a command under way, and no other.
type turns struct {
	mu       sync.Mutex
	accounts map[string]*account
}

type account struct {
	places   chan struct{}
	commands int // under turns.mu
}

// inTurn sends the commands of one account.
type inTurn struct {
	*turns
	name string
	conn channel.Requester
}

// withPassword returns the connections for credentials that hold a password.
// Like a master, it ignores the case and spacing of the name.
func (b *backend) withPassword(credentials *value.Map) channel.Requester {
	name := strings.Join(strings.Fields(strings.ToLower(value.Str(credentials.Get("username")))), " ")
	return inTurn{&b.turns, name, b.passwords}
}

func (t inTurn) Request(ctx context.Context, payload []byte) ([]byte, error) {
	places := t.count(1)
	defer t.count(-1)
	select {
	case places <- struct{}{}:
		defer func() { <-places }()
		return t.conn.Request(ctx, payload)
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: %w", transport.ErrNotSent, ctx.Err())
	}
}

// count notes that a command has begun or ended, and returns the account's places.
func (t inTurn) count(change int) chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	a := t.accounts[t.name]
	if a == nil {
		if t.accounts == nil {
			t.accounts = map[string]*account{}
		}
		a = &account{places: make(chan struct{}, accountConnections)}
		t.accounts[t.name] = a
	}
	if a.commands += change; a.commands == 0 {
		delete(t.accounts, t.name)
	}
	return a.places
}
