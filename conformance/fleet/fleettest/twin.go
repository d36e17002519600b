package fleettest

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/brine/brine/conformance/fleet"
)

// StartTwin starts a second master with the key of a running one, and waits until it listens.
func (f *Fleet) StartTwin(first *fleet.Master, impl fleet.Impl) *fleet.Master {
	f.t.Helper()
	twin, err := f.Master(impl, first.Transport, nil)
	Check(f.t, err)
	for _, name := range []string{"master.pem", "master.pub"} {
		key, err := os.ReadFile(filepath.Join(first.PKIDir, name))
		Check(f.t, errors.Join(err, os.MkdirAll(twin.PKIDir, 0o700), os.WriteFile(filepath.Join(twin.PKIDir, name), key, 0o600)))
	}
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
