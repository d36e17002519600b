package packages

import (
	"os"
	"strings"
	"testing"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/state/statetest"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

// rig is a system in a scratch folder, whose package tools are stand-ins.
type rig struct {
	*statetest.Host
	t    *testing.T
	root host
}

func newRig(t *testing.T, family, arch string) rig {
	root := host(t.TempDir())
	r := rig{statetest.New(t, root.functions(), root.states()), t, root}
	r.Dir = string(root)
	r.Grains.Update(value.NewMap("os_family", family, "os", family, "osarch", arch))
	r.Isolate(root.path("bin"), "cat", "tr", "gpg")
	t.Setenv("ROOT", string(root))
	for _, name := range strings.Fields("apt-get apt-cache apt-mark apt-key apt-add-repository dnf5 rpm systemd-run debconf-set-selections") {
		r.program(name, "")
	}
	return r
}

// debian has the packages of the file var/lib/dpkg/status, which is in dpkg-query's format.
func debian(t *testing.T, status string) rig {
	r := newRig(t, "Debian", "amd64")
	r.put("var/lib/dpkg/status", status)
	r.put("etc/apt/sources.list.d/README", "")
	r.program("dpkg-query", "cat var/lib/dpkg/status")
	return r
}

// program makes a stand-in that logs its arguments, and runs in the root.
func (r rig) program(name, script string) {
	r.Script(r.root.path("bin", name), "cd \"$ROOT\"\nprintf '%s\\n' \"$*\" | tr -d '\\n' >>"+name+".calls\necho >>"+name+".calls\n"+script)
}

func (r rig) put(path, content string) { r.Write(r.root.path(path), content) }

func (r rig) read(path string) string {
	content, _ := os.ReadFile(r.root.path(path))
	return string(content)
}

func (r rig) holds(path, want string) {
	r.t.Helper()
	if got := r.read(path); got != want {
		r.t.Errorf("%s holds\n%s\nwant\n%s", path, got, want)
	}
}

// called checks how a program's calls since the last check ended.
func (r rig) called(program string, endings ...string) {
	r.t.Helper()
	calls := lines(r.read(program + ".calls"))
	ok := len(calls) == len(endings)
	for i := 0; ok && i < len(calls); i++ {
		ok = strings.HasSuffix(calls[i], endings[i])
	}
	if !ok {
		r.t.Errorf("%s got %q, want %q", program, calls, endings)
	}
	r.put(program+".calls", "")
}

func (r rig) check(got state.Result, outcome state.Outcome, comment string) {
	r.t.Helper()
	if got.Outcome != outcome || !strings.Contains(got.Comment, comment) {
		r.t.Errorf("got %v, want %v and %q", got.Fields(nil), outcome.Value(), comment)
	}
}

// oneRun returns a function that applies states as parts of the same run.
func (r rig) oneRun() func(fun, args string) state.Result {
	env := r.Env.ForRun()
	return func(fun, args string) state.Result {
		c := &state.Call{Env: env, States: r.States, Low: r.Args(args)}
		return c.Run(r.t.Context(), fun, c.Low)
	}
}

func TestAToolWithoutAStandInIsNotRun(t *testing.T) {
	r := newRig(t, "Debian", "amd64")
	r.check(r.Test("pkg.installed", "{name: dpkg}"), state.Failed, "executable file not found")
}
