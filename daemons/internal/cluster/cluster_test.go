package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/pg"
	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

const queueBytes = 100_000

// A member is a node, and all that it has been told.
type member struct {
	*Node
	stop func()

	told    sync.Mutex
	key     *crypt.Secret
	serials []int64
	jobs    []string
	events  []string
}

func (m *member) note(f func()) error {
	m.told.Lock()
	defer m.told.Unlock()
	f()
	return nil
}

func (m *member) Key(k *crypt.Secret) error { return m.note(func() { m.key = k }) }

func (m *member) Event(body []byte) error {
	return m.note(func() { m.events = append(m.events, string(body)) })
}

func (m *member) Job(serial int64, load *value.Map, only []string) error {
	return m.note(func() {
		m.serials, m.jobs = append(m.serials, serial), append(m.jobs, fmt.Sprintf("%v %v", load.Get("n"), only))
	})
}

type rig struct {
	*testing.T
	server   *fleet.Postgres
	database string
	key      *crypt.PrivateKey
}

func (r rig) check(errs ...error) {
	r.Helper()
	fleettest.Check(r, errors.Join(errs...))
}

func (r rig) node() *Node {
	db, err := pg.Open(r.Context(), r.server.URL(r.database))
	r.check(err)
	r.Cleanup(db.Close)
	return New(db)
}

func (r rig) join() *member {
	m := &member{Node: r.node()}
	r.check(m.Join(r.Context(), r.key, queueBytes, slog.New(slog.DiscardHandler)))
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = m.Follow(ctx, m) })
	running.Go(func() { _ = m.Write(ctx) })
	m.stop = func() { cancel(); running.Wait() }
	r.Cleanup(m.stop)
	r.check(m.Await(ctx))
	return m
}

func (r rig) until(m *member, what string, is func() bool) {
	r.Helper()
	r.check(fleet.Wait(r.Context(), what, func(context.Context) (err error) {
		_ = m.note(func() {
			if !is() {
				err = fmt.Errorf("it has %d jobs and %d events", len(m.jobs), len(m.events))
			}
		})
		return err
	}))
}

func (r rig) sql(statement string) []string {
	rows, err := r.server.Query(r.Context(), r.database, statement)
	r.check(err)
	return rows
}

func (r rig) publish(m *member, n any) {
	r.check(Patiently(r.Context(), func() error { return m.Publish(r.Context(), value.NewMap("n", n), nil) }))
}

func TestCluster(t *testing.T) {
	server := fleettest.New(t).StartPostgres()
	key, err := crypt.GenerateKey(2048)
	fleettest.Check(t, err)
	for name, test := range map[string]func(rig){
		"Order": testOrder, "Keys": testKeys, "Leader": testLeader, "Outage": testOutage, "Stall": testStall, "Pruning": testPruning, "Restore": testRestore,
	} {
		t.Run(name, func(t *testing.T) {
			database, err := server.NewDatabase(t.Context())
			fleettest.Check(t, err)
			test(rig{t, server, database, key})
		})
	}
}

func testOrder(r rig) {
	const senders, each = 12, 30
	all := []*member{r.join(), r.join(), r.join()}
	var sending sync.WaitGroup
	for s := range senders {
		sending.Go(func() {
			for i := range each {
				m := all[s%len(all)]
				m.Forward(event.Packed{Tag: fmt.Sprint(s, "/", i), Data: []byte{0x80}})
				if err := m.Publish(r.Context(), value.NewMap("n", s*each+i), []string{"web"}); err != nil {
					r.Error(err)
				}
			}
		})
	}
	sending.Wait()
	for _, m := range all {
		r.until(m, "every job, and the others' events", func() bool { return len(m.jobs) >= senders*each && len(m.events) >= senders*each*2/3 })
	}
	for i, m := range all {
		m.stop()
		once := slices.Compact(slices.Sorted(slices.Values(m.jobs)))
		if !slices.Equal(m.jobs, all[0].jobs) || !slices.Equal(m.serials, all[0].serials) || !slices.IsSorted(m.serials) || len(once) != len(m.jobs) || once[0] != "0 [web]" {
			r.Errorf("master %d has the jobs %v under %v", i, m.jobs, m.serials)
		}
		if len(m.events) != senders*each*2/3 || slices.Contains(m.events, fmt.Sprint(i, "/0\n\n\x80")) || !slices.Contains(m.events, fmt.Sprint(i+1, "/0\n\n\x80")) {
			r.Errorf("master %d has the events %q", i, m.events)
		}
	}
}

func testKeys(r rig) {
	a, b := r.join(), r.join()
	here, there, pem := pki.NewSharedDir("", a.Keys()), pki.NewSharedDir("", b.Keys()), r.key.Public().PEM()
	r.check(a.Keys().Add(pki.Pending, "web", "first"))
	if err := b.Keys().Add(pki.Accepted, "web", pem); !errors.Is(err, fs.ErrExist) {
		r.Errorf("a second claim to an id gave %v", err)
	}
	r.check(here.Put(pki.Denied, "web", pem), here.Move("web", pki.Denied, pki.Accepted))
	if !there.Accepted("web").Equal(r.key.Public()) || !there.Lacks(pki.Pending, "web") || !there.Lacks(pki.Denied, "web") {
		r.Fatal("the denied key has not taken the place of the first")
	}

	before, err := b.SharedKey(r.Context())
	r.check(err, here.Delete(pki.Accepted, "web"), here.RequestRotation("", ""))
	after, err := b.SharedKey(r.Context())
	if r.check(err); after.Equal(before) || there.Accepted("web") != nil {
		r.Error("a sign-in just after a deletion would get the old key, or a deleted minion the new one")
	}
	r.until(a, "the new key", func() bool { return a.key.Equal(after) })

	// Whoever deleted this one was cut short.
	r.check(here.Put(pki.Accepted, "db", pem), b.Settle(r.Context()))
	unchanged, err := b.SharedKey(r.Context())
	r.check(err, here.Delete(pki.Accepted, "db"), b.Settle(r.Context()))
	if settled, err := b.SharedKey(r.Context()); err != nil || !unchanged.Equal(after) || settled.Equal(after) {
		r.Errorf("the key was replaced without a cause, or not for one: %v", err)
	}

	other, err := crypt.GenerateKey(2048)
	if r.check(err); !errors.Is(r.node().Join(r.Context(), other, 0, nil), ErrOtherKey) {
		r.Error("a master with another key pair has joined")
	}
}

func testLeader(r rig) {
	first, second := r.join(), r.join()
	r.until(first, "it to lead", first.Leads)
	if second.Leads() {
		r.Fatal("two lead")
	}
	first.stop()
	r.until(second, "it to lead", second.Leads)
}

func testOutage(r rig) {
	a, b := r.join(), r.join()
	r.check(r.server.Crash(r.Context()))
	r.until(a, "it to notice", func() bool { _, known := a.Keys().Version(); return !known && !a.Leads() })
	if err := a.Publish(r.Context(), value.NewMap("n", "lost"), nil); !errors.Is(err, pg.ErrAway) {
		r.Errorf("a job gave %v", err)
	}
	const size = 1000
	for range queueBytes/size + 1 {
		a.Forward(event.Packed{Tag: "t", Data: make([]byte, size-len("t\n\n")-lengthBytes)})
	}
	if unsent := a.Unsent.Load(); unsent != 1 {
		r.Errorf("%d events did not fit", unsent)
	}
	r.check(r.server.Start(r.Context()))
	r.publish(a, "late")
	r.until(b, "what was held", func() bool { return len(b.events) == queueBytes/size && slices.Equal(b.jobs, []string{"late []"}) })
}

func testStall(r rig) {
	a := r.join()
	holder, err := a.db.Connect(r.Context(), nil)
	r.check(err)
	defer holder.Close(r.Context())
	_, err = holder.Exec(r.Context(), `BEGIN; SELECT FROM brine_cluster FOR UPDATE`)
	ctx, giveUp := context.WithCancel(r.Context())
	defer giveUp()
	r.check(err)
	first := make(chan error, 1)
	go func() { first <- a.Publish(ctx, value.NewMap("n", "begun"), nil) }()
	r.until(a, "a write that waits", func() bool { return len(r.sql(`SELECT '' FROM pg_locks WHERE NOT granted`)) > 0 })
	giveUp()
	if begun, queued := <-first, a.Publish(ctx, value.NewMap("n", "queued"), nil); !errors.Is(begun, ErrUncertain) || queued == nil || errors.Is(queued, ErrUncertain) {
		r.Errorf("a job that was being written gave %v, and one behind it %v", begun, queued)
	}
	r.check(holder.Close(r.Context()))
	r.publish(a, "last")
	r.until(a, "no withdrawn job", func() bool { return slices.Equal(a.jobs, []string{"begun []", "last []"}) })
}

func testPruning(r rig) {
	a := r.join()
	// A row that is too old, one that has gone, and then many that are empty.
	r.sql(fmt.Sprintf(`WITH head AS (UPDATE brine_cluster SET serial = %[1]d + 3)
		INSERT INTO brine_outbox SELECT 1, now() - interval '61 s', null, '\x80' UNION ALL SELECT generate_series(3, %[1]d + 3), now(), 'other', ''::bytea`, mostRows))
	r.publish(a, "new")
	r.until(a, "the new job alone", func() bool { return slices.Equal(a.jobs, []string{"new []"}) })
	r.check(a.Prune(r.Context()))
	if left := r.sql(`SELECT count(*)::text FROM brine_outbox`)[0]; left != fmt.Sprint(mostRows) || a.Missed.Load() < 2 {
		r.Errorf("%s rows are left, and %d were missed", left, a.Missed.Load())
	}
}

func testRestore(r rig) {
	a := r.join()
	r.publish(a, 1)
	r.publish(a, 2)
	var old *crypt.Secret
	r.until(a, "both jobs", func() bool { old = a.key; return len(a.jobs) == 2 })
	r.sql(`WITH gone AS (DELETE FROM brine_outbox) UPDATE brine_cluster SET serial = 0`)
	r.until(a, "a new key", func() bool { return !a.key.Equal(old) })
	r.publish(a, 3)
	r.until(a, "a serial that rises", func() bool { return slices.Equal(a.serials, []int64{1, 2, 3}) })
}
