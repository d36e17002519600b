package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/brine/brine/conformance/fleet"
)

func (s *site) serve(root string, files map[string]string) {
	for name, text := range files {
		s.check(fleet.WriteFile(filepath.Join(root, name), text))
	}
}

func (s *site) says(got string, parts ...string) {
	s.t.Helper()
	if err := contains(got, parts...); err != nil {
		s.t.Error(err)
	}
}

func (s *site) runner(args ...string) string {
	s.t.Helper()
	result, err := s.master.Run(s.t.Context(), "salt-run", append([]string{"--out=json"}, args...)...)
	s.check(err)
	return result.Stdout + result.Stderr
}

func (s *site) awaitNoChildren() {
	s.t.Helper()
	for _, d := range []*fleet.Daemon{s.master.Daemon, s.minion.Daemon} {
		s.until("the children of "+d.String()+" to end", func(context.Context) error {
			usage, err := d.Sample()
			if usage.Children > 0 {
				return fmt.Errorf("%d are left", usage.Children)
			}
			return err
		})
	}
}

func TestASitesPythonRunsOnMasterAndMinion(t *testing.T) {
	t.Parallel()
	s := newSite(t, fleet.ZeroMQ, fleet.Config{
		"ext_pillar": []any{fleet.Config{"racks": "r7"}},
		"reactor":    []any{fleet.Config{"site/knock": []string{"salt://knock.sls"}}},
	}, nil)
	knocked := filepath.Join(s.Root, "knocked")
	s.serve(s.master.FileRoot, map[string]string{
		"_pillar/racks.py":  "def ext_pillar(id, pillar, rack):\n    return {'rack': f'{id} in {rack} of ' + pillar['hall']}\n",
		"_runners/tally.py": "def up():\n    return sorted(__salt__['manage.up']()), __opts__['__role']\n",
		"_grains/site.py":   "def site():\n    return {'floor': 3}\n",
		"_modules/own.py": `from salt.exceptions import CommandExecutionError
def facts(word, **job):
    return __salt__["cmd.run"]("echo " + word), __grains__["floor"], __pillar__["rack"], job["__pub_fun"]
def refuse():
    raise CommandExecutionError("out of stock")
`,
		"_states/own.py": `def done(name):
    return {"name": name, "result": None if __opts__["test"] else True, "changes": {"did": name}, "comment": __salt__["test.echo"]("said")}
def malformed(name):
    return {"name": name, "changes": {}}
`,
		"_beacons/own.py": "",
		"top.sls":         "base: {'*': [a]}",
		"a.sls":           "#!py\ndef run():\n    return {'a': {'own.done': []}, 'b': {'test.succeed_with_changes': [{'onchanges': ['a']}]}}\n",
		"knock.sls":       "#!py\ndef run():\n    return {'k': {'local.file.touch': [{'tgt': data['id']}, {'arg': [data['data']['path']]}]}}\n",
	})
	s.serve(s.master.PillarRoot, map[string]string{"top.sls": "base: {'*': [p]}", "p.sls": "#!py\ndef run():\n    return {'hall': 'A'}\n"})
	s.says(s.runner("saltutil.sync_all"), "pillar.racks", "runners.tally")
	s.start()

	s.says(s.call("own.facts", "hi"), "'own.facts' is not available")
	s.says(s.call("saltutil.sync_all"), "modules.own", "states.own", "grains.site", "'not_supported': ['_beacons/own.py']")
	s.says(s.call("saltutil.sync_beacons"), "Brine does not run", "_beacons/own.py")
	s.says(s.call("own.facts", "hi"), "['hi', 3, 'web in r7 of A', 'own.facts']")
	s.says(s.call("own.facts"), "word")
	s.says(s.call("own.refuse"), "ERROR: out of stock")
	s.says(s.call("sys.list_functions", "own"), "['own.facts', 'own.refuse']")
	s.says(s.call("state.apply", "test=True"), "'result': None", "said")
	s.says(s.call("state.apply"), "{'did': 'a'}", "Something pretended to change")
	s.says(s.call("state.single", "own.malformed", "x"), "'result': False", "not present in the state return: result, comment")
	s.says(s.call("state.single", "own.done", "x", "colour=red"), "'result': False", "colour")
	s.says(s.runner("tally.up"), `"web"`, `"master"`)
	s.call("event.send", "site/knock", "path="+knocked)
	s.until("the reaction", func(context.Context) error { return holds(knocked, "") })

	s.check(os.Remove(filepath.Join(s.master.FileRoot, "_modules/own.py")))
	s.call("saltutil.sync_modules")
	s.says(s.call("own.refuse"), "'own.refuse' is not available")
	s.awaitNoChildren()
}

func TestACrashOrHangInPythonFailsOneCall(t *testing.T) {
	t.Parallel()
	s := newSite(t, fleet.ZeroMQ, nil, fleet.Config{"python_timeout": 5})
	s.serve(s.master.FileRoot, map[string]string{
		"_states/wild.py": `import os, signal, subprocess
def crash(name):
    subprocess.Popen(["sleep", "600"])
    os.kill(os.getpid(), signal.SIGKILL)
def hang(name):
    subprocess.call(["sleep", "600"])
def fine(name):
    return {"name": name, "result": True, "changes": {}, "comment": "still fine"}
`,
		"a.sls": "a: wild.crash\nb: wild.hang\nc: wild.fine\nd: test.nop\n",
	})
	s.start()
	s.call("saltutil.sync_states")
	s.says(s.call("state.apply", "a"), "ended by signal 9", "killed after python_timeout", "still fine", "Success!")
	s.awaitNoChildren()
}

func TestPythonStartsOnlyForPythonCode(t *testing.T) {
	t.Parallel()
	s := newSite(t, fleet.ZeroMQ, nil, nil)
	python, err := exec.LookPath("python3")
	s.check(err)
	bin := filepath.Join(s.Root, "path", "bin")
	starts, wrapper := filepath.Join(bin, "starts"), filepath.Join(bin, "python3")
	s.serve(bin, map[string]string{"starts": "", "python3": fmt.Sprintf("#!/bin/sh\necho >>%s\nPATH='%s' exec %s \"$@\"\n", starts, os.Getenv("PATH"), python)})
	s.check(os.Chmod(wrapper, 0o755))
	s.master.Wrap("env", "PATH="+bin)
	s.minion.Wrap("env", "PATH="+bin)
	s.serve(s.master.FileRoot, map[string]string{
		"top.sls": "base: {'*': [a]}", "a.sls": "python{{ grains.pythonversion[0] }}: test.nop\nb: no.such\n",
		"b.sls": "#!py\ndef run():\n    return {'a': 'test.nop'}\n",
	})
	s.start()

	s.says(s.call("state.apply"), "Success!", "'no.such' was not found")
	for _, fun := range []string{"grains.items", "pillar.items", "saltutil.sync_all", "sys.list_functions", "no.such"} {
		s.call(fun)
	}
	s.check(holds(starts, ""))
	s.says(s.call("state.apply", "b"), "Success!")
	s.check(holds(starts, "\n"), os.Remove(wrapper))
	s.says(s.call("state.apply", "b"), "Python 3 is needed, and there is no python3 in PATH")
}
