package e2e

import (
	"flag"
	"testing"

	"github.com/brine/brine/core/leakcheck"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more run at once than a small machine has cores.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	leakcheck.Main(m)
}
