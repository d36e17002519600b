package fleettest

import "github.com/brine/brine/conformance/fleet"

// StartPostgres starts a server that ends with the test.
func (f *Fleet) StartPostgres() *fleet.Postgres {
	f.t.Helper()
	p, err := f.Postgres(f.t.Context())
	Check(f.t, err)
	f.t.Cleanup(func() { Check(f.t, p.Close()) })
	return p
}
