package services

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/state/statetest"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

// standInSystemctl has one unit, web, whose state is a few files. It logs what changes anything.
const standInSystemctl = `cd "$ROOT"
case $1 in
show)
	[ "$2" = web.service ] && echo LoadState=loaded || echo LoadState=not-found
	[ -e "$2.active" ] && echo ActiveState=active || echo ActiveState=inactive
	[ -e stale ] && echo NeedDaemonReload=yes
	exit 0 ;;
is-enabled) [ -e enabled ] && echo enabled && exit; echo disabled; exit 1 ;;
esac
echo "$*" >>calls
[ -e broken ] && echo "Job for $2 failed." >&2 && exit 1
case $1 in
--system) rm stale ;;
start) : >"$2.active" ;;
stop) rm -f "$2.active" ;;
enable) : >enabled ;;
disable) rm enabled ;;
mask) ln -s /dev/null "etc/systemd/system/$2" ;;
unmask) rm "etc/systemd/system/$2" ;;
esac`

type rig struct {
	*statetest.Host
	t    *testing.T
	root host
}

// newRig returns a system with no programs but rm, ln and those that the test adds.
func newRig(t *testing.T) rig {
	root := host(t.TempDir())
	r := rig{statetest.New(t, root.functions(), root.states()), t, root}
	r.Isolate(root.path("bin"), "rm", "ln")
	t.Setenv("ROOT", string(root))
	return r
}

func withSystemd(t *testing.T, files ...string) rig {
	r := newRig(t)
	r.program("bin/systemctl", standInSystemctl)
	for _, file := range append(files, "run/systemd/system/x", "etc/systemd/system/x") {
		r.Write(r.root.path(file), "")
	}
	return r
}

func (r rig) program(path, script string) { r.Script(r.root.path(path), script) }

// called checks the changing commands since it last did.
func (r rig) called(want ...string) {
	r.t.Helper()
	got, _ := os.ReadFile(r.root.path("calls"))
	if strings.TrimSpace(string(got)) != strings.Join(want, "\n") {
		r.t.Errorf("ran %q, want %q", got, want)
	}
	r.Write(r.root.path("calls"), "")
}

func (r rig) check(got state.Result, outcome state.Outcome, comment string) {
	r.t.Helper()
	if got.Outcome != outcome || !strings.Contains(got.Comment, comment) {
		r.t.Errorf("got %v, want %v and %q", got.Fields(nil), outcome.Value(), comment)
	}
}

func TestSystemdServicesConverge(t *testing.T) {
	r := withSystemd(t)
	r.check(r.Converge("service.running", "{name: web, enable: 'True'}"), state.Succeeded, "Service web has been enabled, and is running")
	r.called("start web.service", "enable web.service")
	r.check(r.Converge("service.dead", "{name: web, enable: 'false'}"), state.Succeeded, "Service web has been disabled, and is dead")
	r.called("stop web.service", "disable web.service")
	r.Converge("service.masked", "{name: web}")
	r.check(r.Converge("service.running", "{name: web, unmask: true}"), state.Succeeded, "Started service web\nService web was unmasked")
	r.called("mask web.service", "unmask web.service", "start web.service")
}

func TestChangedUnitIsReadButNotInATestRun(t *testing.T) {
	r := withSystemd(t, "stale", "web.service.active")
	r.check(r.Test("service.running", "{name: web}"), state.Succeeded, "already running")
	r.called()
	r.check(r.Apply("service.running", "{name: web}"), state.Succeeded, "already running")
	r.called("--system daemon-reload")
}

func TestWatch(t *testing.T) {
	r := withSystemd(t)
	for _, c := range []struct{ args, comment, calls string }{
		{"sfun: dead", "Service is already stopped", ""},
		{"sfun: running", "Service started", "stop web.service\nstart web.service"},
		{"sfun: running", "Service restarted", "restart web.service"},
		{"sfun: running, reload: true, no_block: true", "Service reloaded", "reload web.service --no-block"},
		{"sfun: running, reload: true, force: true", "Service forcefully reloaded", "force-reload web.service --no-block"},
		{"sfun: dead", "Service stopped", "stop web.service"},
	} {
		r.check(r.Apply("service.mod_watch", "{name: web, "+c.args+"}"), state.Succeeded, c.comment)
		r.called(c.calls)
	}
}

func TestMinionDoesNotWaitForItsOwnRestart(t *testing.T) {
	r := withSystemd(t)
	if ok, err := r.Call("service.restart", "{name: salt-minion}"); ok != true {
		t.Fatal(ok, err)
	}
	r.called("restart salt-minion.service --no-block")
}

func TestMinionDoesNotWaitForItsOwnInitScript(t *testing.T) {
	r := newRig(t)
	if err := syscall.Mkfifo(r.root.path("gate"), 0o600); err != nil {
		t.Fatal(err)
	}
	r.program("etc/init.d/salt-minion", `echo "$1" >"$ROOT/gate"`) // which blocks until the call has returned
	if ok, err := r.Call("service.restart", "{name: salt-minion}"); ok != true {
		t.Fatal(ok, err)
	}
	if got, err := os.ReadFile(r.root.path("gate")); string(got) != "restart\n" {
		t.Errorf("%q, %v", got, err)
	}
}

func TestServiceFailures(t *testing.T) {
	r := withSystemd(t, "broken")
	r.check(r.Test("service.running", "{name: other}"), state.Pending, "not present")
	r.check(r.Apply("service.running", "{name: other}"), state.Failed, "The named service other is not available")
	r.check(r.Apply("service.dead", "{name: other}"), state.Succeeded, "not available")
	r.check(r.Apply("service.running", "{name: web, enabled: true}"), state.Failed, `Perhaps "enable"`)
	r.check(r.Apply("service.running", "{name: web, init_delay: soon}"), state.Failed, "init_delay must be a number")
	r.check(r.Apply("service.dead", "{name: 'w*'}"), state.Failed, "not the pattern")
	for _, name := range []string{"--all", "../web", "web db", `web\nstop`} {
		r.check(r.Apply("service.running", `{name: "`+name+`"}`), state.Failed, "is not the name of a service")
	}
	r.called()
	r.check(r.Apply("service.running", "{name: web}"), state.Failed, "Job for web.service failed.")
	r.check(r.Apply("service.enabled", "{name: web}"), state.Failed, "Additional information follows:\n\nJob for")
}

func TestDelayEndsWithTheJob(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := (task{delay: time.Hour}).pause(ctx); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestIdleSystemdStartsNothing(t *testing.T) {
	r := newRig(t)
	r.program("bin/systemctl", standInSystemctl)
	r.check(r.Apply("service.running", "{name: web}"), state.Succeeded, offlineComment)
	r.check(r.Apply("service.mod_watch", "{name: web, sfun: running}"), state.Succeeded, offlineComment)
	r.Converge("service.enabled", "{name: web}")
	r.called("enable web.service")
}

func TestInitScriptsWithChkconfig(t *testing.T) {
	r := newRig(t)
	r.program("etc/init.d/apache2", `cd "$ROOT"; case $1 in start) : >up ;; stop) rm up ;; status) [ -e up ] ;; esac`)
	r.program("bin/runlevel", "echo N 3")
	r.program("bin/chkconfig", `cd "$ROOT/etc/rc3.d"; if [ "$2" = on ]; then : >"S20$1"; else rm "S20$1"; fi`)
	r.Write(r.root.path("etc/rc3.d/README"), "")
	r.Converge("service.running", "{name: apache2, enable: true}")
	for fun, want := range map[string]string{"get_enabled": "['apache2']", "get_running": "['apache2']", "get_disabled": "[]"} {
		if got, err := r.Call("service."+fun, "{}"); value.Repr(got) != want {
			t.Errorf("%s: %v, %v", fun, got, err)
		}
	}
	r.Converge("service.dead", "{name: apache2, enable: false}")
	r.check(r.Apply("service.masked", "{name: apache2}"), state.Failed, "masking not available")
}

func TestSigFindsOtherProcessesOnly(t *testing.T) {
	t.Cleanup(pyre.StopClock)
	for pattern, want := range map[string]bool{".": true, "^" + regexp.QuoteMeta(strings.Join(os.Args, " ")) + "$": false} {
		if got, err := processMatches(pattern); got != want || err != nil {
			t.Errorf("%s: %v, %v", pattern, got, err)
		}
	}
	if _, err := processMatches("("); err == nil {
		t.Error("a broken pattern passed")
	}
}
