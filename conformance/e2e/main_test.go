package e2e

import (
	"testing"

	"github.com/brine/brine/core/leakcheck"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }
