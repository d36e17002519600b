package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/framing/value"
)

func TestRootsArePatterns(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"f-b", "f-a"} {
		must(t, os.Mkdir(filepath.Join(dir, name), 0o700))
	}
	settings := "{id: m, file_roots: &roots {base: [DIR/plain, DIR/f-*], 7: DIR/one}, pillar_roots: *roots}"
	must(t, os.WriteFile(filepath.Join(dir, "master"), []byte(strings.ReplaceAll(settings, "DIR", dir)), 0o600))
	m, err := LoadMaster(dir, nil)
	must(t, err)
	for _, roots := range []*value.Map{m.FileRoots, m.PillarRoots, m.Opts.Map("file_roots")} {
		equal(t, "roots", strings.ReplaceAll(roots.String(), dir+"/", ""), "{'base': ['plain', 'f-a', 'f-b'], '7': ['one']}")
	}
}
