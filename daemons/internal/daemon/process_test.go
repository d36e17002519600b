package daemon

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func (r root) command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self, append([]string{"-c", string(r)}, args...)...)
	cmd.Args[0] = program
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	cmd.Stderr = t.Output()
	return cmd
}

func (r root) start(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	cmd := r.command(t, args...)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it, if need be
	waitFor(t, "the daemon", func() bool { return strings.Contains(r.log(), "serving") })
	return cmd
}

func TestSignalsStopTheDaemon(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		r := newRoot(t, "")
		cmd := r.start(t)
		must(t, cmd.Process.Signal(sig))
		if err := cmd.Wait(); err != nil || exists(r.pidFile()) {
			t.Errorf("%v: got %v, pid file left: %v", sig, err, exists(r.pidFile()))
		}
	}
}

func TestUnlockedPidFileOfALiveDaemonIsRespected(t *testing.T) {
	pid := strconv.Itoa(newRoot(t, "").start(t).Process.Pid)
	r := newRoot(t, "")
	must(t, os.WriteFile(r.path("pid"), []byte(pid), 0o644))
	code, output := r.main(t, nil, "--pid-file", r.path("pid"))
	if code != 1 || !strings.Contains(output, "already running") || text(r.path("pid")) != pid {
		t.Errorf("got %d %q", code, output)
	}
}

func TestDetach(t *testing.T) {
	r := newRoot(t, "")
	cmd := r.command(t, "-dl", "info")
	must(t, cmd.Run())
	pid, err := strconv.Atoi(text(r.pidFile()))
	must(t, err)
	if group, err := syscall.Getpgid(pid); err != nil || group != pid || pid == cmd.Process.Pid {
		t.Errorf("process %d is in group %d: %v", pid, group, err)
	}
	if r.command(t, "-d").Run() == nil {
		t.Error("a second daemon started")
	}
	must(t, syscall.Kill(pid, syscall.SIGTERM))
	waitFor(t, "the daemon's end", func() bool { return !exists(r.pidFile()) })
	if !strings.Contains(r.log(), program+" stopped") {
		t.Errorf("log: %q", r.log())
	}
}

func owner(t *testing.T, path string) string {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	return fmt.Sprint(info.Sys().(*syscall.Stat_t).Uid)
}

// Root becomes the user, and anyone else is told that they cannot.
func TestUser(t *testing.T) {
	r := newRoot(t, "")
	if os.Geteuid() != 0 {
		if code, output := r.main(t, nil, "-u", "root"); code != ExitNoPerm || !strings.Contains(output, "only root") {
			t.Errorf("got %d %q", code, output)
		}
		return
	}
	nobody, err := user.Lookup("nobody")
	must(t, err)
	must(t, os.Chmod(filepath.Dir(string(r)), 0o755))
	must(t, os.Chmod(string(r), 0o755))
	cache, outside := r.path("var/cache/salt/minion"), r.path("outside")
	must(t, os.MkdirAll(cache+"/sub", 0o755))
	must(t, os.Mkdir(outside, 0o755))
	for _, path := range []string{cache + "/sub/own", outside + "/linked", outside + "/twice"} {
		must(t, os.WriteFile(path, nil, 0o600))
	}
	must(t, os.Symlink(outside, cache+"/link"))
	must(t, os.Link(outside+"/twice", cache+"/hard"))
	// The user has put a link where sock_dir should be.
	must(t, os.MkdirAll(r.path("var/run/salt"), 0o755))
	must(t, os.Symlink(outside, r.path("var/run/salt/minion")))
	uid, err := strconv.Atoi(nobody.Uid)
	must(t, err)
	must(t, os.Lchown(r.path("var/run/salt/minion"), uid, -1))

	cmd := r.start(t, "-u", "nobody")
	groups, err := nobody.GroupIds()
	must(t, err)
	for _, want := range []string{fmt.Sprintf("serving as %s:%s %v", nobody.Uid, nobody.Gid, groups), "a link that root does not own"} {
		if !strings.Contains(r.log(), want) {
			t.Errorf("log lacks %q: %s", want, r.log())
		}
	}
	for path, want := range map[string]string{
		r.path("etc/salt/pki/minion"): nobody.Uid, cache + "/sub/own": nobody.Uid,
		outside: "0", outside + "/linked": "0", outside + "/twice": "0",
	} {
		if got := owner(t, path); got != want {
			t.Errorf("%s belongs to %s, want %s", path, got, want)
		}
	}
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	must(t, cmd.Wait())
	if got := text(r.pidFile()); got != "" {
		t.Errorf("the pid file still holds %q", got)
	}
}

// A command that is the first to run on a host leaves folders that the daemon's user owns.
func TestBecomeOwnerProvidesTheFolders(t *testing.T) {
	name := "nobody"
	if os.Geteuid() != 0 {
		name = "root"
	}
	r := newRoot(t, "user: "+name)
	must(t, os.Chmod(filepath.Dir(string(r)), 0o755))
	must(t, os.Chmod(string(r), 0o755))
	cmd := r.command(t)
	cmd.Args = []string{commandProgram, string(r)}
	err := cmd.Run()
	if name == "root" {
		if code := cmd.ProcessState.ExitCode(); code != ExitNoPerm {
			t.Errorf("got %d, %v", code, err)
		}
		return
	}
	must(t, err)
	nobody, err := user.Lookup(name)
	must(t, err)
	for _, path := range []string{"etc/salt/pki/minion", "var/cache/salt/minion", "var/run/salt/minion", "var/log/salt"} {
		if got := owner(t, r.path(path)); got != nobody.Uid {
			t.Errorf("%s belongs to %s, want %s", path, got, nobody.Uid)
		}
	}
}
