package pillar

import (
	"strings"
	"testing"
)

func TestEnvironmentNameAtItsEdge(t *testing.T) {
	c := newSite(t).compiler("{}")
	if !c.validEnv(strings.Repeat("a", 255)) || c.validEnv(strings.Repeat("a", 256)) {
		t.Error("the longest name does not have 255 bytes")
	}
}
