package python

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/state/statetest"
	"github.com/brine/brine/framing/value"
)

// standIn acts as python -m pip and -m venv. A package is a file in site that
// holds its version, and the index has 2.0 of everything.
const standIn = `#!/bin/sh
top=${0%/bin/*}
echo "$*" >>"$top/calls"
case "$1 $2 $3" in
-V*) ;;
"-m venv"*) for last; do :; done; mkdir -p "$last/bin" "$last/site"; cp "$0" "$last/bin/python"; case $last in *broken) exit 1; esac ;;
*freeze) ls "$top/site" ;;
*index) echo "Available versions: 2.0, 1.0" ;;
*list)
	printf '['
	for f in "$top"/site/*; do
		[ -f "$f" ] && read -r v <"$f" && [ "$5$v" != --outdated2.0 ] &&
			printf '%s{"name":"%s","version":"%s","location":"%s"}' "$comma" "${f##*/}" "$v" "$top/site" && comma=,
	done
	echo ']' ;;
*uninstall) rm "$top/site/$5" ;;
*install)
	shift 3
	echo "Looking in indexes: $PIP_INDEX_URL"
	for arg; do
		case $arg in
		--requirement=*) cat "${arg#*=}" $(find "$(dirname "${arg#*=}")" -name base.txt) >>"$top/read" ;;
		-*) ;;
		*) echo 2.0 >"$top/site/${arg%%[<>=]*}"; echo "Installing collected packages" ;;
		esac
	done ;;
esac
`

func newHost(t *testing.T) *statetest.Host {
	t.Helper()
	h := statetest.New(t, Functions(), States())
	h.Write(h.Dir+"/bin/python3", standIn)
	h.Write(h.Dir+"/site/old", "1.0\n")
	if err := os.Chmod(h.Dir+"/bin/python3", 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", h.Dir+"/bin:"+os.Getenv("PATH"))
	return h
}

func read(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

func wantChanges(t *testing.T, r state.Result, want string) {
	t.Helper()
	if got := value.Repr(r.Changes); got != want {
		t.Errorf("changes are %s, want %s", got, want)
	}
}

func TestPipStatesConverge(t *testing.T) {
	h := newHost(t)
	wantChanges(t, h.Converge("pip.installed", `{name: x, pkgs: [old, "new>=1,<3"]}`), "{'new==2.0': 'Installed'}")
	wantChanges(t, h.Converge("pip.installed", `{name: old, upgrade: true, bin_env: $DIR}`), "{'old==2.0': 'Installed'}")
	if r := h.Test("pip.installed", `{name: old, upgrade: true}`); r.Outcome != state.Succeeded {
		t.Errorf("an upgrade is foreseen: %s", r.Comment)
	}
	wantChanges(t, h.Converge("pip.removed", `{name: new}`), "{'new': 'Removed'}")
	h.Write(h.Dir+"/site/old", "1.0\n")
	wantChanges(t, h.Converge("pip.uptodate", `{name: x}`), "{'old': {'old': '1.0', 'new': '2.0'}}")
}

func TestARunListsOnceUntilPackagesChange(t *testing.T) {
	h := newHost(t)
	call := &state.Call{Env: h.Env.ForRun(), States: h.States, Test: true}
	outcome := func(name string) state.Outcome {
		return call.Run(t.Context(), "pip.installed", value.NewMap("name", name)).Outcome
	}
	if outcome("old") != state.Succeeded || outcome("old>1") != state.Pending || outcome("new") != state.Pending {
		t.Error("wrong outcomes")
	}
	if calls := read(h.Dir + "/calls"); strings.Count(calls, "\n") != 1 {
		t.Errorf("pip was run as\n%s", calls)
	}
	h.Write(h.Dir+"/site/new", "1.0\n")
	if err := os.Chtimes(h.Dir+"/site", time.Time{}, time.Unix(1, 0)); err != nil {
		t.Fatal(err)
	}
	if outcome("new") != state.Succeeded {
		t.Error("a package that something else installed went unseen")
	}
}

func TestPipKeepsSecrets(t *testing.T) {
	h, scratch := newHost(t), t.TempDir()
	t.Setenv("TMPDIR", scratch)
	r := h.Apply("pip.installed", `{name: "git+https://me:hunter2@localhost/a", index_url: "https://me:hunter2@localhost", proxy: "me:hunter2@localhost"}`)
	out, err := h.Call("pip.install", `{pkgs: a, index_url: "https://me:hunter2@localhost"}`)
	seen := value.Repr(r.Fields("x")) + value.Repr(out) + read(h.Dir+"/calls")
	if err != nil || r.Outcome != state.Succeeded || strings.Contains(seen, "hunter2") || !strings.Contains(seen, "indexes: https://<redacted>@localhost") {
		t.Errorf("error %v, and saw %s", err, seen)
	}
	if got := read(h.Dir + "/read"); got != "git+https://me:hunter2@localhost/a\n" {
		t.Errorf("pip read %q", got)
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestRequirementsBringTheirIncludes(t *testing.T) {
	h := newHost(t)
	h.Write("app/all.txt", "-r sub/base.txt\n")
	h.Write("app/sub/base.txt", "--constraint=../all.txt\n")
	r := h.Apply("pip.installed", `{name: x, requirements: salt://app/all.txt}`)
	if got := read(h.Dir + "/read"); got != "-r sub/base.txt\n--constraint=../all.txt\n" {
		t.Errorf("pip read %q: %s", got, r.Comment)
	}
}

func TestVirtualenvs(t *testing.T) {
	h := newHost(t)
	wantChanges(t, h.Converge("virtualenv.managed", `{name: $DIR/v, venv_bin: venv, pip_pkgs: [a]}`), "{'new': '', 'packages': {'new': ['a'], 'old': ''}}")
	wantChanges(t, h.Test("virtualenv.managed", `{name: $DIR/v, clear: true}`), "{'cleared_packages': ['a'], 'old': ''}")
	r := h.Apply("virtualenv.managed", `{name: $DIR/broken, venv_bin: python3}`)
	if _, err := os.Stat(h.Dir + "/broken"); err == nil || r.Outcome != state.Failed {
		t.Errorf("an unfinished environment was kept: %s", r.Comment)
	}
}

func TestBadArguments(t *testing.T) {
	h := newHost(t)
	for _, c := range [][3]string{
		{"pip.installed", `{name: --user}`, "options belong in extra_args"},
		{"pip.installed", `{name: a, bin_env: $DIR/site}`, "Could not find a pip binary"},
		{"pip.installed", `{name: a, user: no-such-user}`, "does not exist"},
		{"pip.installed", `{name: a, no_index: true, index_url: "http://localhost"}`, "mutually exclusive"},
		{"pip.installed", `{name: a, requirements: salt://none}`, "'salt://none' not found"},
		{"virtualenv.managed", `{name: $DIR/v, requirements: salt://none}`, "'salt://none' not found"},
		{"virtualenv.managed", `{name: relative, venv_bin: venv}`, "absolute path"},
		{"virtualenv.managed", `{name: $DIR/v, venv_bin: venv, never_download: true}`, "--never-download is not supported"},
	} {
		if r := h.Apply(c[0], c[1]); r.Outcome != state.Failed || !strings.Contains(r.Comment, c[2]) {
			t.Errorf("%s %s: %v", c[0], c[1], r.Fields(nil))
		}
	}
	if calls := read(h.Dir + "/calls"); calls != "" {
		t.Errorf("pip was run as\n%s", calls)
	}
}
