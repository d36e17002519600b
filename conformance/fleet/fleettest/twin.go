package fleettest

import "github.com/brine/brine/conformance/fleet"

// StartTwin starts a second master with the key of a running one, and waits until it listens.
func (f *Fleet) StartTwin(first *fleet.Master, impl fleet.Impl) *fleet.Master {
	f.t.Helper()
	twin, err := f.Master(impl, first.Transport, nil)
	Check(f.t, err)
	Check(f.t, twin.CopyKey(first.Daemon))
	Check(f.t, twin.Start())
	Check(f.t, twin.WaitReady(f.t.Context()))
	return twin
}

// MinionOf returns the settings for a minion of several masters.
func MinionOf(masters ...*fleet.Master) fleet.Config {
	var addrs []string
	for _, m := range masters {
		addrs = append(addrs, fleet.Addr(m.RetPort))
	}
	return fleet.Config{"master": addrs, "publish_port": fleet.Unset}
}
