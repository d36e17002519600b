//go:build conformance

package pyjson_test

import (
	"testing"

	"github.com/brine/brine/daemons/internal/pyjson/pycases"
)

func TestLoadMatchesPython(t *testing.T) {
	pycases.Compare(t, pycases.Live(t, "json_load", 5000), loadCase)
}

func TestDumpMatchesPython(t *testing.T) {
	pycases.Compare(t, pycases.Live(t, "json_dump", 3000), dumpCase)
}
