package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/brine/brine/core/leakcheck"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func sh(script string) []string { return []string{"sh", "-c", script} }

func run(t *testing.T, c Cmd) Result {
	t.Helper()
	r, err := Run(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

type writerFunc func([]byte) error

func (f writerFunc) Write(p []byte) (int, error) { return len(p), f(p) }

func TestResults(t *testing.T) {
	large := strings.Repeat("0123456789abcdef", 1<<16)
	awkward := `a b; $(exit) "$@" 'c' *`
	for name, c := range map[string]struct {
		cmd            Cmd
		code           int
		stdout, stderr string
		cut            bool
	}{
		"streams apart":     {cmd: Cmd{Args: sh("echo a; echo b >&2; exit 3")}, code: 3, stdout: "a\n", stderr: "b\n"},
		"merged":            {cmd: Cmd{Args: sh("echo a; echo b >&2; echo c"), MergeStderr: true}, stdout: "a\nb\nc\n"},
		"signal":            {cmd: Cmd{Args: sh("kill -TERM $$")}, code: -15},
		"no input":          {cmd: Cmd{Args: []string{"cat"}}},
		"large input":       {cmd: Cmd{Args: []string{"cat"}, Stdin: []byte(large)}, stdout: large},
		"unread input":      {cmd: Cmd{Args: []string{"true"}, Stdin: []byte(large)}},
		"reopened":          {cmd: Cmd{Args: sh("echo a; echo b >/dev/stdout")}, stdout: "a\nb\n"},
		"text stays text":   {cmd: Cmd{Args: []string{"printf", "%s|", awkward, ""}}, stdout: awkward + "||"},
		"text under umask":  {cmd: Cmd{Args: []string{"printf", "%s|", awkward, ""}, Umask: new(0)}, stdout: awkward + "||"},
		"whole environment": {cmd: Cmd{Args: []string{"env"}, Env: []string{"A=1", "A=2"}}, stdout: "A=2\n"},
		"another name":      {cmd: Cmd{Path: "sh", Args: []string{"other", "-c", "echo $0"}}, stdout: "other\n"},
		"at the cap":        {cmd: Cmd{Args: sh("printf abcd"), MaxOutput: 4}, stdout: "abcd"},
		"past the cap":      {cmd: Cmd{Args: sh("printf abcde"), MaxOutput: 4}, stdout: "abcd", cut: true},
		"runs on once cut":  {cmd: Cmd{Args: sh("cat >&2 && exit 7"), Stdin: []byte(large), MaxOutput: 2}, code: 7, stderr: "01", cut: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := run(t, c.cmd)
			if r.ExitCode != c.code || string(r.Stdout) != c.stdout || string(r.Stderr) != c.stderr || r.Truncated != c.cut {
				t.Errorf("exit %d, stdout %.60q, stderr %.60q, cut %v", r.ExitCode, r.Stdout, r.Stderr, r.Truncated)
			}
		})
	}
}

func TestDefaultCapCoversBothStreams(t *testing.T) {
	for extra, cut := range []bool{false, true} {
		r := run(t, Cmd{Args: sh(fmt.Sprintf("head -c %d /dev/zero; head -c %d /dev/zero >&2", 16<<20, 16<<20+extra))})
		if got := len(r.Stdout) + len(r.Stderr); got != 32<<20 || r.Truncated != cut {
			t.Errorf("%d past the cap: kept %d, cut %v", extra, got, r.Truncated)
		}
	}
}

func TestSettingsReachOnlyTheChild(t *testing.T) {
	state := func() string {
		dir, _ := os.Getwd()
		return dir + os.Getenv("MARK") + string(run(t, Cmd{Args: sh("umask")}).Stdout)
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	before, during, started := state(), "", 0
	r := run(t, Cmd{
		// Fields 5 and 6 are the process group and the session.
		Args: sh("umask; pwd -P; echo $MARK; cut -d' ' -f5,6 /proc/$$/stat"),
		Dir:  dir, Env: append(os.Environ(), "MARK=set"), Umask: new(0o057),
		OnStart: func(pid int) { during, started = state(), pid },
	})
	if want := fmt.Sprintf("0057\n%s\nset\n%d %[2]d\n", dir, started); string(r.Stdout) != want || r.PID != started {
		t.Errorf("pid %d printed %q, want %q", r.PID, r.Stdout, want)
	}
	if after := state(); during != before || after != before {
		t.Errorf("this process went from %q to %q to %q", before, during, after)
	}
}

func TestUser(t *testing.T) {
	user := &Credential{UID: uint32(os.Geteuid()), GID: uint32(os.Getegid())}
	script, want := "id -u; id -g >/dev/stdout", fmt.Sprintf("%d\n%d\n", user.UID, user.GID)
	if user.UID == 0 {
		user = &Credential{UID: 65534, GID: 65533, Groups: []uint32{4242}}
		script, want = "id -u; id -G >/dev/stdout", "65534\n65533 4242\n"
	} else if _, err := Run(t.Context(), Cmd{Args: sh("true"), User: &Credential{}}); !errors.Is(err, syscall.EPERM) {
		t.Errorf("becoming root: %v", err)
	}
	if r := run(t, Cmd{Args: sh(script), Dir: "/", User: user}); string(r.Stdout) != want {
		t.Errorf("printed %q and %q, want %q", r.Stdout, r.Stderr, want)
	}
}

func TestProgramIsFoundAsTheChildWouldFindIt(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink(shell, filepath.Join(dir, "tool")); err != nil {
		t.Fatal(err)
	}
	for _, c := range []Cmd{{Path: "tool", Env: []string{"PATH=/missing:" + dir}}, {Path: "./tool", Dir: dir}} {
		c.Args = sh("echo found")
		if r := run(t, c); string(r.Stdout) != "found\n" {
			t.Errorf("%s printed %q", c.Path, r.Stdout)
		}
	}
	t.Chdir(dir)
	if _, err := Run(t.Context(), Cmd{Args: []string{"tool"}, Env: []string{"PATH=.:"}}); !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("a relative folder in PATH: %v", err)
	}
}

func TestFailureToStartNamesItsCause(t *testing.T) {
	leakcheck.Descriptors(t)
	for _, c := range []struct {
		cmd  Cmd
		is   error
		text string
	}{
		{Cmd{}, nil, "no command"},
		{Cmd{Args: []string{"no-such-program"}}, exec.ErrNotFound, "no-such-program"},
		{Cmd{Args: []string{"/no/such"}, Umask: new(0)}, fs.ErrNotExist, "/no/such"},
		{Cmd{Args: []string{os.DevNull}}, fs.ErrPermission, os.DevNull},
		{Cmd{Args: sh(""), Dir: "/no/such"}, fs.ErrNotExist, "working folder"},
		{Cmd{Args: sh(""), Dir: os.DevNull}, syscall.ENOTDIR, "working folder"},
		{Cmd{Args: sh(""), Umask: new(0o1000)}, nil, "umask 01000"},
		{Cmd{Args: sh(""), Env: []string{"A=\x00"}, Stdin: []byte("x")}, nil, "NUL"},
	} {
		r, err := Run(t.Context(), c.cmd)
		if err == nil || c.is != nil && !errors.Is(err, c.is) || !strings.Contains(err.Error(), c.text) || r.PID != 0 {
			t.Errorf("%+v: pid %d, %v", c.cmd, r.PID, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if r, err := Run(ctx, Cmd{Args: sh("")}); !errors.Is(err, context.Canceled) || r.PID != 0 {
		t.Errorf("after cancellation: pid %d, %v", r.PID, err)
	}
}

func TestSlowDestinationLosesNothing(t *testing.T) {
	var got bytes.Buffer
	r := run(t, Cmd{Args: sh("head -c 60000 /dev/zero"), MaxOutput: 1, Stdout: writerFunc(func(p []byte) error {
		if got.Len() == 0 {
			time.Sleep(2 * linger)
		}
		got.Write(p)
		return nil
	})})
	if got.Len() != 60000 || r.Truncated || len(r.Stdout) > 0 {
		t.Errorf("passed on %d bytes, captured %d, cut %v", got.Len(), len(r.Stdout), r.Truncated)
	}
}

func TestFailedDestinationKillsTheCommand(t *testing.T) {
	r, err := Run(t.Context(), Cmd{
		Args:   sh("echo a; sleep 60"),
		Stdout: writerFunc(func([]byte) error { return syscall.ENOSPC }),
	})
	if !errors.Is(err, syscall.ENOSPC) || r.ExitCode != -9 {
		t.Errorf("exit %d, %v", r.ExitCode, err)
	}
}
