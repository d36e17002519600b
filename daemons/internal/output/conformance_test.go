//go:build conformance

package output

import (
	"testing"

	"github.com/brine/brine/daemons/internal/pyjson/pycases"
)

func TestOutputMatchesSalt(t *testing.T) {
	pycases.Compare(t, pycases.Live(t, "output", 4000), outputCase)
}

func TestHighstateMatchesSalt(t *testing.T) {
	pycases.Compare(t, pycases.Live(t, "highstate", 1500), outputCase)
}
