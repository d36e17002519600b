package proc

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/brine/brine/core/leakcheck"
)

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

// adopt makes orphans fall to this process for the rest of the test, as they
// would to a container's first process, so that children shows every survivor.
func adopt(t *testing.T) {
	t.Helper()
	leakcheck.Descriptors(t)
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		eventually(t, "the test's processes end", func() bool {
			left := children()
			for _, p := range left {
				_ = syscall.Kill(p.pid, syscall.SIGKILL)
				collect(p.pid)
			}
			return len(left) == 0
		})
		if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0); err != nil {
			t.Error(err)
		}
	})
}

// children lists this process's children, zombies included.
func children() (list []process) {
	for _, p := range processes() {
		if p.parent == os.Getpid() {
			list = append(list, p)
		}
	}
	return list
}

func wantNoChildren(t *testing.T) {
	t.Helper()
	if left := children(); len(left) > 0 {
		t.Errorf("left behind: %+v", left)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestCancelLeavesNoZombieOrOrphan(t *testing.T) {
	for name, script := range map[string]string{
		"background children":      "sleep 60 & (sleep 60 & echo ready; wait) & wait",
		"ignores signals":          "trap '' TERM HUP INT; sleep 60 & echo ready; wait",
		"orphan":                   "(sleep 60 &); echo ready; sleep 60",
		"orphan in another group":  "(timeout 60 sh -c 'echo ready; sleep 60' &); sleep 60",
		"child in another session": "setsid sh -c '(sleep 60 &); echo ready; sleep 60' & wait",
		"still forking":            "for i in $(seq 200); do setsid sleep 60 & [ $i = 10 ] && echo ready; done; wait",
		"awkward name":             "ln -s $(command -v sh) ') Z 1 1'; setsid './) Z 1 1' -c 'echo ready; sleep 60' & wait",
	} {
		t.Run(name, func(t *testing.T) {
			adopt(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			ready := writerFunc(func([]byte) error { cancel(); return nil })
			r, err := Run(ctx, Cmd{Args: sh(script), Dir: t.TempDir(), Stdout: ready})
			if !errors.Is(err, context.Canceled) || r.ExitCode != -9 || len(r.Stderr) > 0 {
				t.Errorf("exit %d, %v, stderr %q", r.ExitCode, err, r.Stderr)
			}
			wantNoChildren(t)
		})
	}
}

func TestTimeoutKillsAndKeepsTheOutput(t *testing.T) {
	adopt(t)
	dir := t.TempDir()
	r, err := Run(t.Context(), Cmd{
		Args: sh("sleep 60 & echo begun; : >ready; wait"), Dir: dir, Timeout: 20 * time.Millisecond,
		OnStart: func(int) { eventually(t, "it is ready", func() bool { return exists(dir + "/ready") }) },
	})
	if !errors.Is(err, ErrTimeout) || r.ExitCode != -9 || string(r.Stdout) != "begun\n" {
		t.Errorf("exit %d, %v, stdout %q", r.ExitCode, err, r.Stdout)
	}
	wantNoChildren(t)
}

func TestSweepKillsWhatACommandLeft(t *testing.T) {
	adopt(t)
	var said []byte
	r := run(t, Cmd{
		Args: sh("sleep 60 & (timeout 60 sleep 60 &); echo gone >&2; exit 3"), Sweep: func() bool { return true },
		Stderr: writerFunc(func(p []byte) error { said = append(said, p...); return nil }),
	})
	if r.ExitCode != 3 || string(said) != "gone\n" || len(r.Stderr) > 0 {
		t.Errorf("exit %d, passed on %q, captured %q", r.ExitCode, said, r.Stderr)
	}
	wantNoChildren(t)
}

func TestTimeoutSparesOtherCommands(t *testing.T) {
	adopt(t)
	b := NewBackground(1)
	defer b.Close()
	pid := start(t, b, Cmd{Args: []string{"sleep", "60"}})
	if _, err := Run(t.Context(), Cmd{Args: sh("sleep 60"), Timeout: time.Millisecond}); !errors.Is(err, ErrTimeout) {
		t.Error(err)
	}
	wantAsleep(t, pid)
}

// wantAsleep checks that pid is neither dead nor stopped.
func wantAsleep(t *testing.T, pid int) {
	t.Helper()
	eventually(t, "the process is seen asleep", func() bool {
		status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
		return bytes.Contains(status, []byte("State:\tS"))
	})
}

func TestPanicInOnStartLeavesNothing(t *testing.T) {
	adopt(t)
	defer func() {
		if recover() == nil {
			t.Error("the panic was swallowed")
		}
		wantNoChildren(t)
	}()
	run(t, Cmd{Args: sh("sleep 60"), OnStart: func(int) { panic("boom") }})
}

// daemonScript starts a daemon that keeps all three streams and, when told to,
// writes more to both outputs than a pipe holds.
const daemonScript = `exec 3<&0
(until [ -e go ]; do sleep 0.01; done
 head -c 3000000 /dev/zero && head -c 3000000 /dev/zero >&2 && : >survived) &
echo started`

func wantDaemonSurvives(t *testing.T, dir string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, "go"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the daemon and what reads its output have ended", func() bool {
		left := children()
		for _, p := range left {
			collect(p.pid)
		}
		return len(left) == 0
	})
	if !exists(filepath.Join(dir, "survived")) {
		t.Error("the daemon could not write")
	}
}

func TestDaemonNeitherHangsTheCommandNorDies(t *testing.T) {
	adopt(t)
	dir := t.TempDir()
	t.Run("holds no descriptor of ours", func(t *testing.T) {
		leakcheck.Descriptors(t)
		r := run(t, Cmd{Args: sh(daemonScript), Dir: dir, Stdin: make([]byte, 1<<20), Timeout: time.Minute})
		if r.ExitCode != 0 || string(r.Stdout) != "started\n" {
			t.Errorf("exit %d, stdout %q", r.ExitCode, r.Stdout)
		}
	})
	wantDaemonSurvives(t, dir)
}

func TestDaemonOutlivesThisProcess(t *testing.T) {
	const variable = "PROC_TEST_DAEMON_DIR"
	if dir := os.Getenv(variable); dir != "" {
		run(t, Cmd{Args: sh(daemonScript), Dir: dir})
		return
	}
	adopt(t)
	dir := t.TempDir()
	r := run(t, Cmd{Args: []string{os.Args[0], "-test.run=^" + t.Name() + "$"}, Env: append(os.Environ(), variable+"="+dir)})
	if r.ExitCode != 0 {
		t.Fatalf("%s%s", r.Stdout, r.Stderr)
	}
	wantDaemonSurvives(t, dir)
}

func TestDaemonThatNeverPausesDoesNotHangTheCommand(t *testing.T) {
	adopt(t)
	r := run(t, Cmd{Args: sh("timeout 60 yes & echo $! >&2")})
	pid, err := strconv.Atoi(strings.TrimSpace(string(r.Stderr)))
	if err != nil {
		t.Fatal(err)
	}
	wantAsleep(t, pid)
}
