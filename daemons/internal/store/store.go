// Package store keeps what a master must remember: jobs and their returns,
// cached minion data, and API tokens.
package store

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// Errors that callers can match with errors.Is.
var (
	ErrNotFound = errors.New("not found in the store")
	ErrExists   = errors.New("the job ID is already in use")
	ErrClosed   = errors.New("the store is closed")
	ErrFull     = errors.New("the store's disk is full")
	ErrDamaged  = errors.New("the store is damaged: restore it from a backup, or move it aside with its -wal and -shm files to start an empty one")
	ErrNewer    = errors.New("the store was written by a newer version of Brine: run that version, or move the store aside to start an empty one")
)

// The banks of minion data.
const (
	Grains = "grains"
	Pillar = "pillar"
	Mine   = "mine"
	// PillarView names the environments that the cached pillar was compiled for.
	PillarView = "pillar_view"
)

// The banks of the master's notes on that data. DeleteMinion leaves them.
const (
	Preserved = "preserved" // minions whose data outlasts their keys
	Synced    = "synced"    // which of Python Salt's cache files the store has taken in
)

// Job is a published job.
type Job struct {
	JID       string
	Load      *value.Map
	Minions   []string  // those expected to return
	Publisher string    // the minion that published it as a peer, if one did
	Stored    time.Time // set by the store
}

// Return is one minion's answer to a job.
type Return struct {
	JID, Minion string
	Load        *value.Map
	// Stored is set by the store. PostgreSQL's keeps one that is given, and takes a
	// return with the same for another try at the same write, which is still fresh.
	Stored time.Time
}

// Entry is one minion's data in one bank.
type Entry struct {
	ID      string
	Packed  pack.Raw
	Updated time.Time
}

// Order is the order in which jobs are listed, by when they were stored.
type Order bool

// The orders.
const (
	OldestFirst Order = false
	NewestFirst Order = true
)

// Store is safe for concurrent use, and for use by several processes.
//
// A write returns nil only once it is durable. One that returns its context's
// error was not made. Times are kept to the microsecond. Deleting what is not
// there is no error.
//
// Iterators read a page at a time and hold nothing open while the loop's body
// runs, so the body may be slow or use the store. They see each row that lasts
// throughout once. An error is the last thing that they yield.
type Store interface {
	// SaveJob returns ErrExists, and changes nothing, if the ID is in use.
	SaveJob(ctx context.Context, job Job) error
	// Job returns ErrNotFound for an unknown ID.
	Job(ctx context.Context, jid string) (Job, error)
	Jobs(ctx context.Context, order Order) iter.Seq2[Job, error]
	// SaveReturn keeps a minion's first return for a job, and reports whether
	// this was it. If the job is unknown, one is made from the return.
	SaveReturn(ctx context.Context, ret Return) (fresh bool, err error)
	// Return returns ErrNotFound if the minion has not returned for the job.
	Return(ctx context.Context, jid, minion string) (Return, error)
	// Returns yields a job's returns in order of minion ID.
	Returns(ctx context.Context, jid string) iter.Seq2[Return, error]
	// ExpireJobs deletes the jobs stored before a time, with their returns, and
	// counts the jobs. It works in batches, between which other writes go on.
	ExpireJobs(ctx context.Context, before time.Time) (int, error)

	// PutData replaces a minion's data in a bank with one packed value.
	PutData(ctx context.Context, bank, id string, packed pack.Raw, updated time.Time) error
	// Data returns ErrNotFound if the bank has nothing for the minion.
	Data(ctx context.Context, bank, id string) (packed pack.Raw, updated time.Time, err error)
	// UpdateData atomically replaces a minion's data with what change makes of
	// it; nil stands for no data, both ways. An error from change is returned
	// and nothing is written. Other writes wait for change, so it must be quick
	// and must not use the store. It may be called more than once.
	UpdateData(ctx context.Context, bank, id string, updated time.Time, change func(old pack.Raw) (pack.Raw, error)) error
	// EachData yields a bank's entries in order of minion ID.
	EachData(ctx context.Context, bank string) iter.Seq2[Entry, error]
	// DataIDs yields in order the minions that have data in a bank.
	DataIDs(ctx context.Context, bank string) iter.Seq2[string, error]
	DeleteData(ctx context.Context, bank, id string) error
	// DeleteMinion deletes a minion's data from every bank. Its returns stay.
	DeleteMinion(ctx context.Context, id string) error

	// PutToken stores one packed value under the hash of a token.
	PutToken(ctx context.Context, hash string, packed pack.Raw, expires time.Time) error
	// Token returns ErrNotFound if the token is unknown or has expired.
	Token(ctx context.Context, hash string) (packed pack.Raw, expires time.Time, err error)
	DeleteToken(ctx context.Context, hash string) error
	// ExpireTokens deletes, in batches, the tokens that have expired by now,
	// and counts them.
	ExpireTokens(ctx context.Context, now time.Time) (int, error)

	// Close finishes the writes already queued and releases everything. Later
	// calls of other methods return ErrClosed.
	Close() error
}
