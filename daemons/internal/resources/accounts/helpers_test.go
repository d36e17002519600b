package accounts

import (
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/state/statetest"
)

// machine is a host on which the programs that change accounts are stand-ins.
type machine struct {
	*statetest.Host
	t  *testing.T
	me string
}

func newMachine(t *testing.T) machine {
	me, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	m := machine{statetest.New(t, Functions(), States()), t, me.Username}
	m.Isolate(m.Dir+"/bin", "cat")
	for _, name := range strings.Fields("useradd luseradd usermod userdel groupadd groupmod groupdel gpasswd passwd chage ssh-keyscan") {
		m.program(name, "")
	}
	m.program("chpasswd", "cat >input")
	m.program("crontab", `if [ "$1" = - ]; then cat >table; elif [ -e table ]; then cat table; else echo no crontab for you >&2; exit 1; fi`)
	return m
}

// program makes a stand-in that runs script in Dir, and logs its call in the file calls.
func (m machine) program(name, script string) {
	m.Script(filepath.Join(m.Dir, "bin", name), "cd "+m.Dir+"\necho "+name+" \"$@\" >>calls\n"+script)
}

func (m machine) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

// mine returns arguments that name the user who runs the test.
func (m machine) mine(args string) string { return "{user: " + m.me + ", " + args + "}" }

func (m machine) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(m.Dir, name))
	return string(text)
}

func (m machine) has(name, want string) {
	m.t.Helper()
	if got := m.read(name); got != want {
		m.t.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func (m machine) fails(fun, args, want string) {
	m.t.Helper()
	if r := m.Apply(fun, args); r.Outcome != state.Failed || !strings.Contains(r.Comment, want) {
		m.t.Errorf("%s %s gave %v, want a failure with %q", fun, args, r.Fields(nil), want)
	}
}
