package gitrepo

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/gitrepo/gittest"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) {
	gittest.Isolate()
	leakcheck.Main(m)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// parse reads settings in YAML, whose key remotes is the list.
func parse(role, settings string, own ...string) ([]Remote, error) {
	opts := must(yaml.Load([]byte(settings))).(*value.Map)
	return ParseRemotes(opts, role, opts.List("remotes"), own...)
}

func open(dir, url string, options ...any) *Repo {
	item := value.NewMap(url, value.NewList(value.NewMap(options...)))
	return Open(dir, must(ParseRemotes(nil, "gitfs", []any{item}))[0])
}

func update(t *testing.T, r *Repo, wantChanged bool) {
	t.Helper()
	if changed, err := r.Update(t.Context()); err != nil || changed != wantChanged {
		t.Fatalf("Update: changed is %v, want %v; error: %v", changed, wantChanged, err)
	}
}

func wantContent(t *testing.T, r *Repo, ref, name, want string) {
	t.Helper()
	s, err := r.Snapshot(t.Context(), ref)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := s.ReadFile(t.Context(), name, 1<<30); err != nil || string(got) != want {
		t.Errorf("%s at %s: got %.40q and %v, want %.40q", name, ref, got, err, want)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one that says %q", err, text)
	}
}

// spy records the command line of every git run from now on.
func spy(t *testing.T) (commands func() string) {
	dir := t.TempDir()
	gittest.Write(t, dir, "log", "", "git", "#!/bin/sh\nprintf '%s\\n' \"$*\" >>"+dir+"/log\nexec "+must(exec.LookPath("git"))+" \"$@\"\n")
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	return func() string { return string(must(os.ReadFile(filepath.Join(dir, "log")))) }
}
