package fileserver

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/gitrepo/gittest"
	"github.com/brine/brine/daemons/internal/stamp"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) {
	gittest.Isolate()
	leakcheck.Main(m, goleak.IgnoreAnyFunction("github.com/dlclark/regexp2/v2.runClock"))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// site is a server in a scratch folder, where a is the root of base by default.
type site struct {
	*Server
	t    testing.TB
	dir  string
	logs *bytes.Buffer
}

// newSite takes settings in YAML, in which ROOT is the folder, and files for gittest.Write.
func newSite(t testing.TB, settings string, files ...string) site {
	s, err := trySite(t, settings, files...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func trySite(t testing.TB, settings string, files ...string) (s site, err error) {
	s = site{t: t, dir: t.TempDir(), logs: new(bytes.Buffer)}
	s.write(files...)
	s.write("master", "{id: m, root_dir: ROOT, file_roots: {base: [ROOT/a]}}", "master.d/test.conf", settings)
	cfg, err := config.LoadMaster(s.dir, nil)
	if err == nil {
		s.Server, err = New(&cfg.Common, &cfg.FileServer, s.dir+"/state", slog.New(slog.NewTextHandler(s.logs, nil)))
	}
	return s, err
}

func (s site) write(files ...string) {
	for i := 0; i < len(files); i += 2 {
		gittest.Write(s.t, s.dir, files[i], strings.ReplaceAll(files[i+1], "ROOT", s.dir))
	}
}

// settle waits until all that was written may be cached.
func (s site) settle() {
	must(0, filepath.WalkDir(s.dir, func(path string, _ os.DirEntry, err error) error {
		for !stamp.At(path).Settled(time.Now()) {
			time.Sleep(5 * time.Millisecond)
		}
		return err
	}))
}

// try sends a command, for base unless the pairs say otherwise.
func (s site) try(cmd string, pairs ...any) (any, error) {
	load := value.NewMap("saltenv", "base")
	load.Update(value.NewMap(pairs...))
	return s.Commands()[cmd](s.t.Context(), load)
}

func (s site) want(want, cmd string, pairs ...any) {
	s.t.Helper()
	reply, err := s.try(cmd, pairs...)
	if got := strings.ReplaceAll(value.Repr(reply), s.dir, "ROOT"); err != nil || got != want {
		s.t.Errorf("%s %q:\n got %s (%v)\nwant %s", cmd, pairs, got, err, want)
	}
}

const noFile = "(no file)"

func (s site) content(env, path string) string {
	reply := must(s.try("_serve_file", "saltenv", env, "path", path, "loc", 0)).(*value.Map)
	if reply.Text("dest") == "" {
		return noFile
	}
	return string(reply.Bytes("data"))
}

// serves takes paths and their contents in turn.
func (s site) serves(env string, files ...string) {
	s.t.Helper()
	for i := 0; i < len(files); i += 2 {
		if got := s.content(env, files[i]); got != files[i+1] {
			s.t.Errorf("%.80q in %.80q: got %q, want %q", files[i], env, got, files[i+1])
		}
	}
}
