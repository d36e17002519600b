package exportcmd

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/pack"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func TestExportNeedsAStoreAndAStoppedMaster(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root, err := os.MkdirTemp("", "export") // t.TempDir is too long for a socket's path
	check(err)
	defer os.RemoveAll(root)
	check(os.WriteFile(filepath.Join(root, "master"), []byte("{id: m, root_dir: "+root+", cachedir: /cache, sock_dir: /}"), 0o600))
	run := func(release string, wantCode int, want string) {
		t.Helper()
		var out strings.Builder
		code := Main(t.Context(), []string{"-c", root, "--release", release}, nil, &out, &out)
		if code != wantCode || !strings.Contains(out.String(), want) {
			t.Errorf("got %d and %q, want %d and %q", code, &out, wantCode, want)
		}
	}
	run("3007", 64, "--release 3008")
	run("3008", 1, "nothing to export")

	db, err := store.OpenSQLite(t.Context(), filepath.Join(root, "cache/brine/store.db"))
	check(err)
	check(db.PutData(t.Context(), store.Mine, "web", pack.Raw("\x80"), time.Now()))
	check(db.Close())
	pub, pull := event.MasterPaths(root)
	bus, err := event.Listen(event.Config{PubPath: pub, PullPath: pull})
	check(err)
	run("3008", 1, "a master is running")
	bus.Close()
	run("3008", 0, "1 written, 0 removed")

	check(os.WriteFile(filepath.Join(root, "cache/minions"), nil, 0o600))
	run("3006", 1, "could not be written")
}
