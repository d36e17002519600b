package actions

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/state/statetest"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func newHost(t *testing.T) *statetest.Host {
	h := statetest.New(t, Functions(), States())
	h.Write("touch.sh", "#!/bin/sh\ntouch \"$@\"\n")
	h.Write("where.sh", "#!/bin/sh\ndirname \"$0\"\n")
	h.Write("broken.sh", "{{ absent.key }}")
	return h
}

func TestATestRunExecutesNothing(t *testing.T) {
	h := newHost(t)
	for _, c := range [][2]string{
		{"cmd.run", "{name: touch $DIR/a}"},
		{"cmd.script", "{name: 'salt://touch.sh $DIR/a'}"},
		{"cmd.mod_watch", "{name: touch $DIR/a, sfun: wait, stateful: true}"},
		{"module.run", "{name: cmd.run, cmd: touch $DIR/a}"},
		{"module.mod_watch", "{name: a, cmd.run: [touch $DIR/a], sfun: wait}"},
	} {
		made := filepath.Join(h.Dir, "a")
		if r := h.Test(c[0], c[1]); r.Outcome != state.Pending || os.Remove(made) == nil {
			t.Errorf("%s: a test run gave %v, or made the file", c, r)
		}
		if r := h.Apply(c[0], c[1]); r.Outcome != state.Succeeded || os.Remove(made) != nil {
			t.Errorf("%s: a run gave %v, or made no file", c, r)
		}
	}
}

func TestFailuresSayWhy(t *testing.T) {
	h := newHost(t)
	for _, c := range [][3]string{
		{"cmd.run", "{name: ls, root: /srv}", "'root' is not supported"},
		{"cmd.run", "{name: ls, env: A=b}", "must be a dictionary or a list"},
		{"cmd.run", "{name: echo changed=maybe, stateful: true}", "Failed parsing boolean value: maybe"},
		{"cmd.script", "{name: 'salt://touch.sh', args: \"'\"}", "No closing quotation"},
		{"cmd.script", "{name: 'salt://broken.sh', template: jinja}", "absent"},
		{"cmd.script", "{name: 'salt://touch.sh', template: mako}", "'mako' is not supported"},
		{"module.run", "{name: test.ping, returner: redis}", "'returner' is not supported"},
		{"module.run", "{name: test.arg, kwargs: [a]}", "'kwargs' must be a dict."},
		{"test.configurable_test_state", "{name: a, result: 3}", "either True, False, or 'Random'"},
		{"test.check_pillar", "{name: a}", "No pillar key"},
	} {
		if r := h.Apply(c[0], c[1]); r.Outcome != state.Failed || !strings.Contains(r.Comment, c[2]) {
			t.Errorf("%s: got %v", c, r)
		}
	}
	h.Env.Funcs = h.Env.Funcs.Filter([]string{"cmd"}, nil)
	if r := h.Apply("cmd.run", "{name: ls}"); r.Comment != "'cmd.run_all' is not available." {
		t.Errorf("with cmd disabled: got %v", r)
	}
}

func TestUnusedArgumentsAreWarnedOf(t *testing.T) {
	h := newHost(t)
	for fun, args := range map[string]string{
		"cmd.run": "{name: 'true', user: nobody}", "cmd.script": "{name: 'salt://where.sh', user: nobody}", "module.run": "{name: test.ping, user: nobody}",
	} {
		if r := h.Apply(fun, args); len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0], "'user'") {
			t.Errorf("%s: got %v", fun, r)
		}
	}
}

func TestAScriptIsKeptOutOfAFolderThatOthersMayChange(t *testing.T) {
	h := newHost(t)
	cwd := filepath.Join(h.Dir, "it's $(odd)")
	if err := os.Mkdir(cwd, 0o700); err != nil {
		t.Fatal(err)
	}
	for mode, inside := range map[os.FileMode]bool{0o755: true, 0o777: false} {
		if err := os.Chmod(cwd, mode); err != nil {
			t.Fatal(err)
		}
		r := h.Apply("cmd.script", `{name: 'salt://where.sh', cwd: "`+cwd+`"}`)
		left, _ := os.ReadDir(cwd)
		if r.Outcome != state.Succeeded || (r.Changes.Text("stdout") == cwd) != inside || len(left) > 0 {
			t.Errorf("mode %o: got %v, and left %v", mode, r, left)
		}
	}
}

func TestScriptsRunWhileOthersStart(t *testing.T) {
	h := newHost(t)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 10 {
				if r := h.Apply("cmd.script", "{name: 'salt://touch.sh $DIR/a'}"); r.Outcome != state.Succeeded {
					t.Error(r)
				}
			}
		})
	}
	group.Wait()
}

func TestAStatefulLineIsLeftOutOfTheOutput(t *testing.T) {
	r := newHost(t).Apply("cmd.run", "{name: echo changed=yes url=a=b, stateful: true}")
	r.Changes.Delete("pid")
	if want := value.NewMap("changed", "yes", "url", "a=b", "retcode", 0, "stdout", "", "stderr", ""); !value.Equal(r.Changes, want) {
		t.Errorf("got %v, want %v", r, want)
	}
}
