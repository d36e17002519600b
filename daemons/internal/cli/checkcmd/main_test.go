package checkcmd

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/check"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

// pythons stand in for interpreters, with and without a Python Salt of a few functions.
var pythons = map[string]string{
	"py/plain":                          "#!/bin/sh\necho 3.11.2\n",
	"py/with-salt":                      "#!/bin/sh\nprintf '3.11.2\\n3006.9\\n$DIR/py/salt\\n'\n",
	"py/salt/states/firewall_linux.py":  "__virtualname__ = 'wall'\n__func_alias__ = {'open_': 'open'}\ndef open_(name):\n    pass\n",
	"py/salt/modules/win_file.py":       "__virtualname__ = 'file'\ndef get_attributes(path):\n    pass\n",
	"py/salt/modules/saltutil.py":       "def regen_keys():\n    pass\n",
	"py/salt/pillar/stack.py":           "def ext_pillar(minion_id, pillar):\n    pass\n",
	"py/salt/renderers/mako.py":         "def render(text):\n    pass\n",
	"py/salt/utils/cloud.py":            "",
	"py/saltext/vault/modules/vault.py": "def read_secret(path):\n    pass\n",
}

// site writes files into a new working folder, for which $DIR stands in them.
func site(t *testing.T, files map[string]string) {
	dir := t.TempDir()
	t.Chdir(dir)
	for _, set := range []map[string]string{pythons, files} {
		for name, text := range set {
			if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(name, []byte(strings.ReplaceAll(text, "$DIR", dir)), 0o755); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func run(t *testing.T, args string) (code int, stdout, stderr string) {
	var out, errs bytes.Buffer
	code = Main(t.Context(), strings.Fields(args), nil, &out, &errs)
	return code, out.String(), errs.String()
}

// expect requires the exit code, and findings as "role support kind name @ file:line".
// Every finding that is neither native nor a note must be among them.
func expect(t *testing.T, args string, wantCode int, want string) {
	t.Helper()
	code, stdout, stderr := run(t, args+" --out json")
	var report check.Report
	if err := json.Unmarshal([]byte(stdout), &report); err != nil || code != wantCode {
		t.Errorf("exit %d, want %d; %v %s", code, wantCode, err, stderr)
	}
	dir, _ := os.Getwd()
	found := map[string]bool{} // true if it may go unmentioned
	for _, f := range report.Findings {
		for _, at := range f.Places {
			line := fmt.Sprintf("%s %s %s %s @ %s:%d", f.Role, f.Support, f.Kind, f.Name, at.File, at.Line)
			found[strings.Join(strings.Fields(strings.ReplaceAll(line, dir+"/", "")), " ")] = f.Support == check.Native || f.Support == check.Note
		}
	}
	for line := range strings.Lines(strings.TrimSpace(want)) {
		if _, ok := found[strings.TrimSpace(line)]; !ok {
			t.Errorf("missing: %s", strings.TrimSpace(line))
		}
		found[strings.TrimSpace(line)] = true
	}
	for _, line := range slices.Sorted(maps.Keys(found)) {
		if !found[line] {
			t.Errorf("unexpected: %s", line)
		}
	}
}

func TestStatesAndTemplates(t *testing.T) {
	site(t, map[string]string{
		"salt/top.sls": "base:\n  'R@%web':\n    - web\n  'os:Debian':\n    - match: grain\n    - web\n",
		"salt/web/init.sls": `{% from tpldir ~ "/map.jinja" import state %}
{% import_yaml "web/data.sls" as data %}
conf:
  file.managed:  # it's a comment
    - source: salt://web/conf.j2
    - template: jinja
    - selinux:
        seuser: system_u
    - win_owner: None
    - contents: |
        not.state:
          - x: y
    - unless:
      - fun: lacks.probe
    - name: __slot__:salt:lacks.slot()
short:
  lacks:
    - thing
flow: {pkg.installed: [{chmod: 1}]}
{{ state('lacks.macro') }}
{% if grains.os == 'Windows' %}
never: lacks.windows
{% elif grains['saltversioninfo'] < [2015] %}
never: lacks.old
{% endif %}
either:
{%- if x %}
  test.nop:
{%- else %}
  lacks.branch:
{%- endif %}
    - name: x
calls:
  module.run:
    - lacks.new:
    - cmd.run:
      - use_vt: True
lacks.old_form:
  module.wait
service.{{ verb }}:
  service.{{ verb }}:
    - {{ key }}: 1
mac: macpackage.installed
`,
		"salt/web/map.jinja": "{% macro state(fun) %}\nid:\n  {{ fun }}:\n    - name: {{ x | json_query('a') }}\n{% endmacro %}",
		"salt/web/data.sls":  "users:\n  admins:\n    - alice\n",
		"salt/web/conf.j2":   "#jinja2: {\"trim_blocks\": true}\n{{ salt.lacks.inner() }}\n{{ salt['pillar.get']('a', nope=1) }}",
		"salt/web/unused.j2": "{{ salt.lacks.unused() }}",
		"salt/any/init.sls":  "f:\n  file.managed:\n    - source: {{ source }}\n    - template: jinja\n",
		"salt/any/maybe.txt": "{{ salt.lacks.guessed() }}",
		"salt/any/go.txt":    "{{ .Name }}",
		"salt/broken.sls":    "\n{% nonsense %}",
		"salt/orch.sls":      "step:\n  salt.function:\n    - name: lacks.remote\nlacks.runner:\n  salt.runner\n",
		"salt/old/init.sls":  "a: lacks.excluded\n",
	})
	expect(t, "--file-root salt --exclude old --python py/plain", 1, `
		minion unsupported target R@%web @ salt/top.sls:2
		minion native state file.managed @ salt/web/init.sls:4
		minion native global argument unless @ salt/web/init.sls:13
		minion unsupported argument file.managed(selinux) @ salt/web/init.sls:7
		minion unsupported function lacks.probe @ salt/web/init.sls:14
		minion unsupported function lacks.slot @ salt/web/init.sls:15
		minion unsupported state lacks.thing @ salt/web/init.sls:17
		minion note argument pkg.installed(chmod) @ salt/web/init.sls:19
		minion unsupported state lacks.macro @ salt/web/map.jinja:3
		minion unsupported filter json_query @ salt/web/map.jinja:4
		minion unsupported state lacks.branch @ salt/web/init.sls:30
		minion unsupported function lacks.new @ salt/web/init.sls:35
		minion unsupported argument cmd.run(use_vt) @ salt/web/init.sls:36
		minion unsupported function lacks.old_form @ salt/web/init.sls:38
		minion undecided state service.{{…}} @ salt/web/init.sls:41
		minion note state macpackage.installed @ salt/web/init.sls:43
		minion unsupported function lacks.inner @ salt/web/conf.j2:2
		minion unsupported argument pillar.get(nope) @ salt/web/conf.j2:3
		minion undecided template @ salt/any/init.sls:3
		minion unsupported function lacks.guessed @ salt/any/maybe.txt:1
		minion undecided template @ salt/any/go.txt:1
		minion unsupported syntax @ salt/broken.sls:2
		minion unsupported function lacks.remote @ salt/orch.sls:3
		master unsupported runner lacks.runner @ salt/orch.sls:4`)
}

func TestSettings(t *testing.T) {
	site(t, map[string]string{
		"etc/master": `root_dir: $DIR
file_roots: {__env__: [$DIR/envs/__env__]}
pillar_roots: {base: [$DIR/pillar, $DIR/gone]}
python_executable: $DIR/py/with-salt
include: $DIR/more
fileserver_backend: [roots, gitfs, s3fs]
gitfs_remotes: ['https://me:secret@example.com/a.git']
ext_pillar: [{stack: a}, {cmd_yaml: b}, {lacks: c}]
reactor: [{'a/*': ['salt://react.sls', /no/such.sls]}]
event_return: mysql
schedule: {job: {function: lacks.runner, hours: 1}}
`,
		"more":                  "\nexternal_auth: {django: {}}\nworker_pools_enabled: false\nvault: {driver: vault}\n",
		"etc/master.d/api.conf": "rest_cherrypy: {port: 8000, disable_ssl: true, thread_pool: 5, lacks: 1}\n",
		"etc/minion":            "engines: [a]\nbeacons: {load: [], mine: [{beacon_module: ps}]}\nmine_functions: {ips: [{mine_function: lacks.mine}], test.ping: []}\n",
		"envs/base/react.sls":   "a:\n  local.lacks.fun:\n    - tgt: x\nb:\n  wheel.key.accept: []\nc:\n  caller.test.ping: []\n",
		"envs/dev/a.sls":        "a: lacks.dev\n",
		"pillar/a.sls":          "x: {{ salt.lacks.pillar() }}\nschedule:\n  job:\n    function: test.ping\n    returner: redis\n    whens: a\n",
	})
	expect(t, "-c etc --python py/with-salt", 1, `
		master native setting root_dir @ etc/master:1
		master unread folder gone @ etc/master:3
		master unsupported setting fileserver_backend @ etc/master:6
		master unread gitfs remote https://example.com/a.git @ etc/master:7
		master python-salt external pillar stack @ etc/master:8
		master native external pillar cmd_yaml @ etc/master:8
		master unsupported external pillar lacks @ etc/master:8
		master unread reactor file /no/such.sls @ etc/master:9
		master unsupported returner mysql @ etc/master:10
		master unsupported runner lacks.runner @ etc/master:11
		master unsupported setting external_auth @ more:2
		master note setting worker_pools_enabled @ more:3
		master unsupported sdb driver vault @ more:4
		master note setting ipc_framing @ etc/master:0
		api note setting rest_cherrypy:thread_pool @ etc/master.d/api.conf:1
		api unsupported setting rest_cherrypy:lacks @ etc/master.d/api.conf:1
		minion unsupported setting engines @ etc/minion:1
		minion native beacon load @ etc/minion:2
		minion unsupported beacon ps @ etc/minion:2
		minion unsupported function lacks.mine @ etc/minion:3
		minion unsupported function lacks.fun @ envs/base/react.sls:2
		master native wheel function key.accept @ envs/base/react.sls:5
		master unsupported reaction caller.test.ping @ envs/base/react.sls:7
		minion unsupported state lacks.dev @ envs/dev/a.sls:1
		master unsupported function lacks.pillar @ pillar/a.sls:1
		minion unsupported returner redis @ pillar/a.sls:5
		minion unsupported schedule option whens @ pillar/a.sls:6`)
}

func TestPython(t *testing.T) {
	site(t, map[string]string{
		"plain/_modules/own.py":  "\"\"\"\nimport salt.utils.prose\n\"\"\"\nimport os, requests\nimport salt.utils.files\ndef f():\n    salt.utils.files.fopen(__salt__['cmd.run']('x'))\n",
		"plain/_runners/run.py":  "def f(salt):\n    return __salt__['jobs.active'](salt.upper())\n",
		"plain/a.sls":            "{{ salt.own.f() }}: test.nop\n",
		"plain/b.sls":            "#!py\ndef run():\n    return {}\n",
		"needy/_states/heavy.py": "from salt.utils import cloud\ndef up(name):\n    pass\n",
		"needy/a.sls":            "a: heavy.up\nb: wall.open\nc: {{ 'test.nop' or salt.never.called() }}\n{% do salt.vault.read_secret() %}",
		"needy/b.sls":            "#!mako|yaml\n",
		"lost/_beacons/b.py":     "",
		"lost/_grains/g.py":      "import salt.ext.six\n",
		"lost/a.sls":             "{% do salt.saltutil.regen_keys() %}{% do salt.file.get_attributes() %}",
		"off/minion":             "file_client: local\npython_salt_fallback: false\nfile_roots: {base: [$DIR/off]}\npillar_roots: {base: []}\n",
		"off/a.sls":              "b: wall.open\n",
	})
	plain := `
		minion python3 custom code _modules/own.py @ plain/_modules/own.py:0
		master python3 custom code _runners/run.py @ plain/_runners/run.py:0
		master native runner jobs.active @ plain/_runners/run.py:2
		minion note Python package requests @ plain/_modules/own.py:4
		minion native function cmd.run @ plain/_modules/own.py:7
		minion python3 function own.f @ plain/a.sls:1
		minion python3 renderer py @ plain/b.sls:1
		minion undecided file @ plain/b.sls:1`
	expect(t, "--file-root plain --python py/plain", 0, plain)
	expect(t, "--file-root plain --python py/none", 1, strings.ReplaceAll(plain, "python3", "unsupported"))
	needy := `
		minion python-salt custom code _states/heavy.py @ needy/_states/heavy.py:0
		minion python-salt import salt.utils.cloud @ needy/_states/heavy.py:1
		minion python-salt state heavy.up @ needy/a.sls:1
		minion python-salt state wall.open @ needy/a.sls:2
		minion python-salt function vault.read_secret @ needy/a.sls:4
		minion python-salt renderer mako @ needy/b.sls:1
		minion undecided file @ needy/b.sls:1`
	expect(t, "--file-root needy --python py/with-salt", 0, needy)
	expect(t, "--file-root needy --python py/plain", 1, strings.ReplaceAll(needy, "python-salt", "unsupported"))
	expect(t, "--file-root lost --python py/with-salt", 1, `
		minion unsupported custom code _beacons @ lost/_beacons/b.py:0
		minion python-salt custom code _grains/g.py @ lost/_grains/g.py:0
		minion unsupported import salt.ext.six @ lost/_grains/g.py:1
		minion unsupported function saltutil.regen_keys @ lost/a.sls:1
		minion unsupported function file.get_attributes @ lost/a.sls:1`)
	expect(t, "-c off --python py/with-salt", 1, "minion unsupported state wall.open @ off/a.sls:1")
}

func TestPythonThatWouldFail(t *testing.T) {
	site(t, map[string]string{
		"py/real":             "#!/bin/sh\ncase $4 in *ast.parse*) exec python3 \"$@\" ;; esac\necho 3.11.2\n",
		"etc/master":          "root_dir: $DIR\nfile_roots: {base: [$DIR/salt]}\npillar_roots: {base: []}\next_pillar: [own: a]\n",
		"salt/_pillar/own.py": "def ext_pillar(id, pillar, arg):\n    print 'old'\n",
		"salt/_grains/g.py":   "import salt.modules.cmdmod, salt.modules.file\nsalt.modules.cmdmod._run_quiet('a')\nsalt.modules.file.manage_file()\n",
		"salt/_runners/r.py":  "import salt.client\nsalt.client.LocalClient().cmd_async()\n",
	})
	expect(t, "-c etc --python py/real", 1, `
		master python3 custom code _pillar/own.py @ salt/_pillar/own.py:0
		master unsupported syntax @ salt/_pillar/own.py:2
		master python3 external pillar own @ etc/master:4
		master note external pillar own @ etc/master:4
		minion unsupported custom code _grains/g.py @ salt/_grains/g.py:0
		minion unsupported import salt.modules.file.manage_file @ salt/_grains/g.py:3
		master unsupported custom code _runners/r.py @ salt/_runners/r.py:0
		master unsupported client cmd_async @ salt/_runners/r.py:2`)
}

func TestCheckChangesAndRunsNothing(t *testing.T) {
	site(t, map[string]string{
		"etc/master":         "root_dir: $DIR\nfile_roots: {base: [$DIR/salt]}\npillar_roots: {base: []}\next_pillar: [{cmd_yaml: touch $DIR/ran}]\n",
		"etc/minion":         "root_dir: $DIR\n",
		"salt/a.sls":         "{% do salt['cmd.run']('touch $DIR/ran') %}{% do salt.file.touch('$DIR/ran') %}\na: test.nop\n",
		"salt/_modules/m.py": "open('$DIR/ran', 'w')\n",
	})
	list := func() (all []string) {
		err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
			info, _ := entry.Info()
			all = append(all, fmt.Sprint(path, info.Size(), info.ModTime()))
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		return all
	}
	before := list()
	code, stdout, stderr := run(t, "-c etc --python py/plain")
	if after := list(); code != 0 || !strings.Contains(stdout, "Files read: 2.") || !slices.Equal(before, after) {
		t.Errorf("exit %d, %s%s\nbefore: %q\nafter: %q", code, stdout, stderr, before, after)
	}
}

func TestTextAndExitCodes(t *testing.T) {
	site(t, map[string]string{
		"salt/a.sls": "a: lacks.it\nb: lacks.it\nc: test.{{ x }}\nd: test.nop\n", "good/a.sls": "d: test.nop\n",
		"bad/master": "a: [", "typed/minion": "master_port: many\n", "empty/other": "",
	})
	const want = `minion: unsupported
  state lacks.it: is not in Brine, and Python Salt is not installed
      salt/a.sls:1
      salt/a.sls:2

minion: undecided, since only a run can tell
  state test.{{…}}: the name is computed
      salt/a.sls:3

minion: notes
  settings: none were read; give their folder with -c

minion: native
  renderer: jinja yaml
  state: test.nop

        native  python3  Python Salt  unsupported  not read  undecided  notes  verdict
minion  3       0        0            1            0         1          1      unsupported

Files read: 1. Python on this host: 3.11.2 (py/plain). Python Salt: none.
Some of this site is unsupported. Places that could not be decided: 1.
Nothing was rendered, and branches for systems other than Linux were passed over.
Before you move a host, compare a test run there: salt-call state.apply test=True
For every file and line, add --all or --out json.
`
	if code, stdout, _ := run(t, "--file-root salt --python py/plain"); code != 1 || stdout != want {
		t.Errorf("exit %d, with\n%s", code, stdout)
	}
	for _, c := range []struct {
		args string
		code int
		says string
	}{
		{"--file-root good --python py/none", 0, "Brine fits, and needs no Python."},
		{"--file-root salt --python py/none --all", 1, "salt/a.sls:2\n"},
		{"--help", 0, "Exit status"},
		{"--nope", 64, "unknown flag"},
		{"salt", 64, `unexpected argument "salt"`},
		{"--out xml", 64, "text or json"},
		{"-c gone", 78, "no such file"},
		{"-c empty", 78, "has no file master or minion"},
		{"-c bad", 78, "bad/master"},
		{"-c typed", 78, "minion:1: master_port"},
		{"--file-root gone", 78, "no such file"},
	} {
		if code, stdout, stderr := run(t, c.args); code != c.code || !strings.Contains(stdout+stderr, c.says) {
			t.Errorf("%s: exit %d, with %s%s", c.args, code, stdout, stderr)
		}
	}
}
