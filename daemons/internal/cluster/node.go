// Package cluster makes several masters one, through the PostgreSQL that they share.
//
// No master knows another. Each appends its jobs and events to one table, the
// outbox, and follows that table in order. One row holds the outbox's last serial
// and what the keys are made from, and an advisory lock says who does the upkeep.
package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/daemons/internal/pg"
)

const (
	// lease is how long a master acts on what it last read. It bounds the time in
	// which a deleted key is still taken.
	lease = 900 * time.Millisecond
	// pollInterval is how often it reads when nothing wakes it, and tries again when it cannot.
	pollInterval = 200 * time.Millisecond
)

// ErrOtherKey reports a master whose key pair is not the cluster's.
var ErrOtherKey = errors.New("the database belongs to masters with another key pair: copy their master.pem into pki_dir")

// Node is one process's part in a cluster. It is safe for concurrent use.
type Node struct {
	db   *pg.DB
	name string // of this process, and of no later one

	// Set by Join.
	log  *slog.Logger
	root *crypt.Secret
	outbox

	// Unsent counts this master's events that did not reach the outbox, and
	// Missed the rows there, jobs or batches of events, that it read too late.
	Unsent, Missed atomic.Uint64

	mu      sync.Mutex
	version int64     // the highest seen
	readAt  time.Time // when the last read began that succeeded
	leads   bool      // it held the lock then
	renewed chan struct{}
}

// New returns a node that has done nothing yet.
func New(db *pg.DB) *Node { return &Node{db: db, name: rand.Text(), renewed: make(chan struct{})} }

// Unused reports whether no master has joined the database, and it has no keys.
func (n *Node) Unused(ctx context.Context) (bool, error) {
	rows, err := pg.Rows[struct{}](ctx, n.db, `SELECT FROM brine_cluster WHERE root IS NULL AND NOT EXISTS (SELECT FROM brine_keys)`)
	return len(rows) > 0, err
}

// Join reads the cluster's secret, or makes it if this is the first master.
// maxQueued bounds the bytes of events that wait for the database.
func (n *Node) Join(ctx context.Context, key *crypt.PrivateKey, maxQueued int, log *slog.Logger) error {
	offer, err := key.Public().Encrypt(crypt.OAEPSHA224, crypt.NewSecret().Text())
	if err != nil {
		return err
	}
	rows, err := pg.Rows[blob](ctx, n.db, `UPDATE brine_cluster SET root = coalesce(root, $1) RETURNING root`, offer)
	if err != nil {
		return err
	} else if len(rows) == 0 {
		return errors.New("the table brine_cluster has lost its row")
	}
	text, err := key.Decrypt(crypt.OAEPSHA224, rows[0].Bytes)
	if err != nil {
		return ErrOtherKey
	}
	n.log, n.maxQueued, n.wake = log, maxQueued, make(chan struct{}, 1)
	n.root, err = crypt.ParseSecret(text)
	return err
}

// SessionRoot returns the secret from which every master derives session keys.
func (n *Node) SessionRoot() *crypt.Secret { return n.root.Derive("sessions") }

// A head is the cluster's one row.
type head struct {
	Serial, Version int64
	Salt            string
}

func (n *Node) sharedKey(h head) *crypt.Secret { return n.root.Derive("shared/" + h.Salt) }

// SharedKey returns the shared key that the database has now. A minion's key that
// was deleted before that was made is not taken from then on.
func (n *Node) SharedKey(ctx context.Context) (*crypt.Secret, error) {
	rows, err := pg.Rows[head](ctx, n.db, `SELECT serial, version, salt::text FROM brine_cluster`)
	if err != nil {
		return nil, err
	} else if len(rows) == 0 {
		return nil, errors.New("the table brine_cluster has lost its row")
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.version = max(n.version, rows[0].Version)
	return n.sharedKey(rows[0]), nil
}

// rotate replaces the shared key, and raises the counters to at least these.
func (n *Node) rotate(ctx context.Context, serial, version int64) error {
	_, err := n.db.Exec(ctx, `UPDATE brine_cluster SET salt = gen_random_uuid(), owed = false, serial = greatest(serial, $1), version = greatest(version, $2) + 1
		RETURNING pg_notify('brine', '')`, serial, version)
	return err
}

// Settle replaces the shared key if whoever removed an accepted key did not get to.
func (n *Node) Settle(ctx context.Context) error {
	_, err := n.db.Exec(ctx, `UPDATE brine_cluster SET salt = gen_random_uuid(), owed = false, version = version + 1 WHERE owed RETURNING pg_notify('brine', '')`)
	return err
}

// current needs mu.
func (n *Node) current() bool { return time.Since(n.readAt) < lease }

func (n *Node) renew(readAt time.Time, version int64, leads bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if leads && !n.leads {
		n.log.Info("This master now does the cluster's upkeep")
	}
	n.readAt, n.version, n.leads = readAt, max(n.version, version), leads
	close(n.renewed)
	n.renewed = make(chan struct{})
}

// Leads reports whether this is the one master that runs schedules and upkeep.
func (n *Node) Leads() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.leads && n.current()
}

// Await returns once this master is in touch with the database, or else with
// [pg.ErrAway] when ctx ends.
func (n *Node) Await(ctx context.Context) error {
	for {
		n.mu.Lock()
		current, renewed := n.current(), n.renewed
		n.mu.Unlock()
		if current {
			return nil
		}
		select {
		case <-renewed:
		case <-ctx.Done():
			return pg.ErrAway
		}
	}
}

// Patiently calls work again for as long as it finds the database away, and ctx lasts.
func Patiently(ctx context.Context, work func() error) error {
	for {
		err := work()
		if !errors.Is(err, pg.ErrAway) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pollInterval):
		}
	}
}
