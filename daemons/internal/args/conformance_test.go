//go:build conformance

package args

import (
	"testing"

	"github.com/brine/brine/daemons/internal/pyjson/pycases"
)

func TestArgumentsMatchSalt(t *testing.T) {
	pycases.Compare(t, pycases.Live(t, "args", 5000), argsCase)
}
