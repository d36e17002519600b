//go:build conformance

package sim

import (
	"testing"

	"github.com/brine/brine/conformance/fleet"
)

func TestFleetServesPython(t *testing.T) { serves(t, fleet.Python3008) }
