package callcmd

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/brine/brine/core/leakcheck"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func TestSaltCallWithoutAMaster(t *testing.T) {
	root, err := os.MkdirTemp("", "call") // t.TempDir is too long for a socket's path
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(root)
	for _, dir := range []string{"remote", "other"} {
		if err := os.Mkdir(filepath.Join(root, dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for name, text := range map[string]string{
		"minion":        "{id: web, master: '127.0.0.1:1', root_dir: " + root + ", grains: {role: front}, file_client: local}",
		"top.sls":       "base: {'*': [site]}",
		"broken.sls":    "broken: no.such",
		"remote/minion": "{id: web, master: '127.0.0.1:1', root_dir: " + root + "}",
		"other/minion":  "{id: web, user: no-such-user, file_client: local, root_dir: " + root + "}",
		"site.sls":      "name: {{ grains.role }}-1",
	} {
		if err := os.WriteFile(filepath.Join(root, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		args           []string
		code           int
		stdout, stderr string
	}{
		{[]string{"test.ping"}, 0, "local:\n    True\n", ""},
		{[]string{"--out=txt", "test.arg", "1", "a=[b]"}, 0, "'a': ['b']", ""},
		{[]string{"--local", "--pillar-root", root, "pillar.get", "name", "unmask=True"}, 0, "front-1", ""},
		{[]string{"-g"}, 0, "role:\n        front", ""},
		{[]string{"-d", "test.echo"}, 0, "test.echo:", ""},
		{[]string{"--metadata", "--set-metadata", "{ticket: 7}", "test.ping"}, 0, "ticket:", ""},
		{[]string{"cmd.run", "exit 3"}, 1, "local:", ""},
		{[]string{"--retcode-passthrough", "cmd.run", "exit 3"}, 3, "local:", ""},
		{[]string{"no.such"}, 255, "", "'no.such' is not available."},
		{[]string{"test.ping", "extra"}, 1, "", "invalid arguments"},
		{[]string{"event.send", "tag"}, 1, "", "Error running 'event.send'"},
		{[]string{"--return", "mysql", "test.ping"}, 0, "True", "no such returner"},
		{[]string{"--return", "local", "test.echo", "a"}, 0, "'return': 'a', 'retcode': 0, 'id': 'web', 'fun': 'test.echo', 'fun_args': ['a'], 'success': True}\nlocal:", ""},
		{[]string{"--file-root", root, "state.show_top"}, 0, "- site", ""},
		{[]string{"--file-root", root, "state.apply", "absent"}, 1, "No matching sls found", ""},
		{[]string{"--file-root", root, "state.apply", "broken"}, 1, "Failed:    1", ""},
		{[]string{"--file-root", root, "--retcode-passthrough", "state.apply", "broken"}, 2, "Failed:    1", ""},
		{[]string{"-c", root + "/remote", "--file-root", root, "test.ping"}, 64, "", "--file-root needs --local"},
		{[]string{"-c", root + "/remote", "--pillar-root", root, "test.ping"}, 64, "", "--pillar-root needs --local"},
		{[]string{"-c", root + "/other", "test.ping"}, 67, "", `cannot run as "no-such-user"`},
		{[]string{"-c", root + "/other", "--priv", strconv.Itoa(os.Geteuid()), "test.ping"}, 0, "True", ""},
		{nil, 64, "", "name a function"},
	} {
		var stdout, stderr strings.Builder
		code := Main(t.Context(), append([]string{"-c", root}, c.args...), nil, &stdout, &stderr)
		if code != c.code || !strings.Contains(stdout.String(), c.stdout) || !strings.Contains(stderr.String(), c.stderr) {
			t.Errorf("%q: exit %d\n%s%s", c.args, code, &stdout, &stderr)
		}
	}
}
