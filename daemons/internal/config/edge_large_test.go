//go:build !race

package config

import (
	"strings"
	"testing"
)

// TestBadFilesAreRefused goes one past each of these.
func TestConfigFilesAtTheirEdges(t *testing.T) {
	for _, files := range [][]string{
		{"master", "ret_port: 7\n" + strings.Repeat("#", 16<<20-len("ret_port: 7\n"))},
		{"master", "include: [" + strings.Repeat("a,", 9999) + "]", "a", "ret_port: 7"},
	} {
		m, err := LoadMaster(write(t, files...), named())
		must(t, err)
		equal(t, "ret_port", m.RetPort, 7)
	}
}
