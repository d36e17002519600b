// Package fleettest ties a fleet to a test: errors are fatal, a failure prints
// the daemons' logs, and the fleet closes when the test ends.
package fleettest

import (
	"testing"

	"github.com/brine/brine/conformance/fleet"
)

// Fleet is a fleet that belongs to one test.
type Fleet struct {
	*fleet.Fleet
	t testing.TB
}

// New makes an empty fleet.
func New(t testing.TB) *Fleet {
	t.Helper()
	f, err := fleet.New()
	Check(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("\n" + f.Logs(40))
		}
		Check(t, f.Close())
	})
	return &Fleet{f, t}
}

// Check ends the test if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Impl returns what find does, which is fleet.Brine, fleet.Python3008 or
// fleet.Python3006.
func Impl(t testing.TB, find func() (fleet.Impl, error)) fleet.Impl {
	t.Helper()
	impl, err := find()
	Check(t, err)
	return impl
}

// StartMaster starts a master and waits until it listens.
func (f *Fleet) StartMaster(impl fleet.Impl, transport fleet.Transport, settings fleet.Config) *fleet.Master {
	f.t.Helper()
	m, err := f.Master(impl, transport, settings)
	Check(f.t, err)
	Check(f.t, m.Start())
	Check(f.t, m.WaitReady(f.t.Context()))
	return m
}

// StartMinion starts a minion and does not wait, so that several can start at
// once before one call of Master.WaitPing.
func (f *Fleet) StartMinion(m *fleet.Master, impl fleet.Impl, id string, settings fleet.Config) *fleet.Minion {
	f.t.Helper()
	n, err := m.Minion(impl, id, settings)
	Check(f.t, err)
	Check(f.t, n.Start())
	return n
}

// Output runs a command that must exit with zero.
func (f *Fleet) Output(c fleet.Command) fleet.Result {
	f.t.Helper()
	r, err := f.Run(f.t.Context(), c)
	Check(f.t, err)
	if r.Code != 0 {
		f.t.Fatalf("%s: %s", c, r)
	}
	return r
}

// JSON runs one of the daemon's programs with --out=json, and returns the
// object that it prints. The program must exit with zero.
func (f *Fleet) JSON(d *fleet.Daemon, program string, args ...string) map[string]any {
	f.t.Helper()
	var v map[string]any
	r := f.Output(d.Command(d.Impl(), program, append([]string{"--out=json"}, args...)...))
	Check(f.t, r.JSON(&v))
	return v
}
