package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
)

func TestSaltCP(t *testing.T) {
	t.Parallel()
	brine, f := fleettest.Impl(t, fleet.Brine), fleettest.New(t)
	m := f.StartMaster(brine, fleet.ZeroMQ, fleet.Config{"salt_cp_chunk_size": 2})
	fleettest.Check(t, m.WaitPing(t.Context(), f.StartMinion(m, brine, "web", nil)))
	src, dest := f.Root+"/src", f.Root+"/dest"
	for path, content := range map[string]string{src + "/text": "abcd", src + "/d/binary": "\xff\x00\n", src + "/d/nothing": "", dest + "/file": "old content"} {
		fleettest.Check(t, fleet.WriteFile(path, content))
	}
	fleettest.Check(t, os.Mkdir(src+"/empty", 0o755))
	fleettest.Check(t, os.Chmod(src+"/d/binary", 0o710))
	paths := strings.NewReplacer("SRC", src, "DEST", dest)
	for _, c := range []struct {
		line string
		code int
		says string
	}{
		{"web SRC/text DEST/file", 0, "{'DEST/file': True}"},
		{"-L web SRC/text DEST", 0, "{'DEST/text': True}"},
		{"-C -n web SRC/text DEST/a=b", 0, "{'DEST/a=b': True}"},
		{"-C web SRC/text DEST/new/", 0, "{'DEST/new/text': True}"},
		{"-C --compound w* SRC DEST", 0, "'DEST/src/empty': True"},
		{"-C web SRC/text DEST/file/below", 0, "not a directory"},
		{"db SRC/text DEST", 0, "No minions matched"},
		{"web SRC DEST", 1, "needs --chunked"},
		{"web SRC/d/binary DEST", 1, "needs --chunked"},
		{"-C web /dev/null DEST", 1, "neither a file nor a folder"},
		{"web SRC/text SRC/none DEST", 42, "no such file"},
		{"web SRC/text", 64, "destination"},
	} {
		r, err := m.Run(t.Context(), "salt-cp", strings.Fields("--out=txt "+paths.Replace(c.line))...)
		fleettest.Check(t, err)
		if r.Code != c.code || !strings.Contains(r.Stdout+r.Stderr, paths.Replace(c.says)) {
			t.Errorf("%s: want %d and %q, got %s", c.line, c.code, c.says, r)
		}
	}
	for name, want := range map[string]string{"file": "abcd", "text": "abcd", "a=b": "abcd", "new/text": "abcd", "src/d/binary": "\xff\x00\n", "src/d/nothing": ""} {
		if got, err := os.ReadFile(dest + "/" + name); err != nil || string(got) != want {
			t.Errorf("%s holds %q, want %q: %v", name, got, want, err)
		}
	}
	if info, err := os.Stat(dest + "/src/d/binary"); err != nil || info.Mode() != 0o710 {
		t.Errorf("the mode is not kept: %v, %v", info, err)
	}
}
