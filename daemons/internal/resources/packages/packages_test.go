package packages

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

const (
	hasVim = "install ok installed vim:amd64 1.0\n"
	// installsLast is an apt-get that installs its last argument.
	installsLast = `case $* in *" install "*) for last; do :; done; echo "install ok installed $last:all 2.0" >>var/lib/dpkg/status ;; esac`
)

func TestInstalledListIsReadOnceUntilItChanges(t *testing.T) {
	r := debian(t, hasVim)
	apply := r.oneRun()
	for range 100 {
		r.check(apply("pkg.installed", "{name: vim, hold: false}"), state.Succeeded, "already installed")
	}
	r.called("dpkg-query", "*")
	r.put("var/lib/dpkg/status", hasVim+"install ok installed git:amd64 1.0\n")
	r.check(apply("pkg.installed", "{name: 'git:amd64'}"), state.Succeeded, "already installed")
	r.called("dpkg-query", "*")
	r.called("apt-get")
}

func TestDpkgStatuses(t *testing.T) {
	r := debian(t, hasVim+"hold ok installed libc6:i386 2\ndeinstall ok config-files old:all 3\ninstall reinstreq half-installed torn:all 4\n"+
		"install ok triggers-pending man:amd64 5\nhold ok not-installed banned:amd64 \nunknown ok not-installed heard-of: \n")
	for _, c := range [][3]string{
		{"list_pkgs", "{}", "{'libc6:i386': '2', 'man': '5', 'vim': '1.0'}"},
		{"list_pkgs", "{removed: true, versions_as_list: true}", "{'old': ['3']}"},
		{"get_selections", "{state: hold}", "{'hold': ['banned', 'libc6:i386']}"},
	} {
		if got, err := r.Call("pkg."+c[0], c[1]); value.Repr(got) != c[2] {
			t.Errorf("%s %s: %v, %v", c[0], c[1], got, err)
		}
	}
}

func TestRefreshOnceARun(t *testing.T) {
	r := debian(t, hasVim)
	r.program("apt-get", installsLast)
	apply := r.oneRun()
	for _, args := range []string{"{name: a, refresh: false}", "{name: b}", "{name: c}", "{name: d, refresh: true}"} {
		r.check(apply("pkg.installed", args), state.Succeeded, "were installed")
	}
	r.called("apt-get", "-- a", " update", "-- b", "-- c", " update", "-- d")
	r.put("var/lib/apt/lists/fresh", "")
	r.check(r.Apply("pkg.installed", "{name: e, cache_valid_time: 3600}"), state.Succeeded, "were installed")
	r.called("apt-get", "-- e")
}

func TestTestRunRefreshesOnlyPrivateIndexes(t *testing.T) {
	r := debian(t, hasVim)
	r.put("var/lib/apt/lists/index", "known")
	r.program("apt-cache", `printf 'vim:\n  Installed: 1.0\n  Candidate: 2.0\n'`)
	got := r.Test("pkg.latest", "{name: vim}")
	if r.check(got, state.Pending, "would be installed/upgraded: vim"); got.Changes.Map("vim").Text("new") != "2.0" {
		t.Error(got.Changes)
	}
	private := r.Env.Opts.Text("cachedir") + "/pkg_preview"
	r.called("apt-get", "-o Dir::State::lists="+private+"/lists update")
	if copied, err := os.ReadFile(private + "/lists/index"); string(copied) != "known" {
		t.Error("the system's indexes were not the starting point:", err)
	}
	r.Test("pkg.uptodate", "{name: all}")
	r.called("apt-get", "-o Dir::Cache="+private+" --just-print dist-upgrade")
}

func TestNamesNeverBecomeOptions(t *testing.T) {
	r := debian(t, hasVim)
	for _, name := range []string{"--purge", "vim-", "?installed", "~i", "a b", `a\nb`, "a,-o"} {
		for _, fun := range []string{"installed", "latest", "removed", "held"} {
			r.check(r.Apply("pkg."+fun, `{name: "`+name+`"}`), state.Failed, "is not the name of a package")
		}
	}
	for args, comment := range map[string]string{
		"version: '1 -o'":               "is not a version",
		"pkgs: [[a]]":                   "item 1 is neither",
		"pkgs: [{a: 1}, {a: 2}]":        "listed twice",
		"pkgs: [a], sources: [{a: /a}]": "Only one of",
		"sources: [a]":                  "source of the package a is missing",
		"pkg_verify: true":              "not supported by Brine",
	} {
		r.check(r.Apply("pkg.installed", "{name: a, "+args+"}"), state.Failed, comment)
	}
	r.check(r.Apply("pkg.removed", "{name: vim, pkgs: []}"), state.Succeeded, "already absent")
	r.called("apt-get")
	r.called("apt-mark")
}

func TestFailureKeepsChangesAndHolds(t *testing.T) {
	r := debian(t, "hold ok installed vim:amd64 1.0\n")
	r.program("apt-get", `echo "install ok installed lib:all 1" >>var/lib/dpkg/status; echo "E: no room" >&2; exit 100`)
	got := r.Apply("pkg.installed", "{name: vim, version: '2.0', refresh: false}")
	if r.check(got, state.Failed, "errors:\n    - E: no room"); !got.Changes.Has("lib") {
		t.Error(got.Changes)
	}
	r.called("apt-mark", " unhold -- vim", " hold -- vim")
}

func TestWaitsForAnotherApt(t *testing.T) {
	r := debian(t, hasVim)
	r.program("apt-get", `[ -e waited ] || { : >waited; echo "E: Could not get lock" >&2; exit 100; }; `+installsLast)
	r.check(r.Apply("pkg.installed", "{name: a, refresh: false}"), state.Succeeded, "were installed")
	r.called("apt-get", "-- a", "-- a")
}

func TestKilledJobLetsDpkgFinish(t *testing.T) {
	r := debian(t, hasVim)
	if err := syscall.Mkfifo(r.root.path("gate"), 0o600); err != nil {
		t.Fatal(err)
	}
	r.program("apt-get", "cat gate; "+installsLast)
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	go func() {
		gate, _ := os.OpenFile(r.root.path("gate"), os.O_WRONLY, 0) // once apt-get runs
		kill()
		gate.Close()
	}()
	got, err := r.Env.Funcs.Call(ctx, r.Env, "pkg.install", []any{"a"}, nil)
	if value.Repr(got) != "{'a': {'old': '', 'new': '2.0'}}" {
		t.Error(got, err)
	}
	if _, err := r.Env.Funcs.Call(ctx, r.Env, "pkg.install", []any{"b"}, nil); err == nil {
		t.Error("a killed job began another change")
	}
}

func TestChangesGetAScopeUnderSystemd(t *testing.T) {
	r := debian(t, hasVim)
	r.put("run/systemd/system/x", "")
	r.Apply("pkg.installed", "{name: a}")
	r.called("systemd-run", "-- a")
	r.called("apt-get", " update")
	r.Pillar.Set("systemd.scope", false)
	r.Apply("pkg.removed", "{name: vim}")
	r.called("systemd-run")
	r.called("apt-get", "remove -- vim")
}

func TestVirtualPackage(t *testing.T) {
	r := debian(t, hasVim)
	r.program("dpkg-query", `case $* in *Provides*) echo "installed vim vi, editor (= 1)" ;; *) cat var/lib/dpkg/status ;; esac`)
	r.check(r.Apply("pkg.installed", "{name: editor, resolve_capabilities: true}"), state.Succeeded, "already installed")
	r.program("apt-cache", `printf 'vi:\n  Candidate: 2.0\n'`)
	r.check(r.Test("pkg.installed", "{name: vi, resolve_capabilities: true}"), state.Pending, "would be installed")
}

func TestDnfCommands(t *testing.T) {
	r := newRig(t, "RedHat", "x86_64")
	r.program("rpm", `printf 'vim.x86_64 2:9.0-1\nlib.i686 0:2.0-1\nlocked.noarch 0:1-1\n'`)
	r.program("dnf5", `case $* in
*"versionlock list") printf '# Added\nPackage name: locked\nevr = 1-1\n0:by-yum-1-1.*\nby-dnf-0:1-1.*\n' ;;
*" list "*) printf 'Available Packages\na-long-name.noarch\n    1.5-1  base\na-long-name.noarch 1.10-1 base\na-long-name.noarch 2-1 base\n' ;;
esac`)
	r.check(r.Apply("pkg.installed", "{name: vim.x86_64, version: '9.0'}"), state.Succeeded, "at the desired version")
	_, err := r.Call("pkg.install", "{pkgs: [{a-long-name: '<2'}, {lib.i686: 1.0-1}, {locked: 2-1}], fromrepo: base, skip_verify: true}")
	if err == nil || !strings.Contains(err.Error(), "they are being held: locked.") {
		t.Error(err)
	}
	r.called("dnf5", "--showduplicates a-long-name", "versionlock list",
		"--disablerepo=* --enablerepo=base --nogpgcheck install --best --allowerasing a-long-name-1.10-1", "downgrade lib-1.0-1.i686")
	if got, err := r.Call("pkg.get_selections", "{}"); value.Repr(got) != "{'hold': ['by-dnf', 'by-yum', 'locked']}" {
		t.Error(got, err)
	}
}

func TestDebconfKeepsPasswordsAndLinesApart(t *testing.T) {
	r := debian(t, "")
	r.program("debconf-get-selections", `[ ! -e answers ] || tr ' ' '\t' <answers`)
	r.program("debconf-set-selections", "cat >>answers")
	const args = "{name: db, data: {db/password: {type: password, value: secret}, db/start: {type: boolean, value: 'false'}}}"
	for _, got := range []state.Result{r.Test("debconf.set", args), r.Converge("debconf.set", args)} {
		if strings.Contains(value.Repr(got.Fields(nil)), "secret") {
			t.Error(got.Fields(nil))
		}
	}
	r.check(r.Apply("debconf.set", `{name: db, data: {q: {type: string, value: "a\nb c string d"}}}`), state.Failed, "line break")
	r.check(r.Apply("debconf.set", "{name: db, data: {q: yes}}"), state.Failed, "needs a type and a value")
	r.holds("answers", "db db/password password secret\ndb db/start boolean false\n")
	r.called("debconf-set-selections", "-")
}

func TestAlternatives(t *testing.T) {
	tool, err := exec.LookPath("update-alternatives")
	if err != nil {
		t.Fatal(err)
	}
	r := debian(t, "")
	r.program("update-alternatives", `unset DPKG_ROOT; exec `+tool+` --altdir "$ROOT/etc/alternatives" `+
		`--admindir "$ROOT/var/lib/dpkg/alternatives" --log "$ROOT/log" "$@"`)
	for _, path := range []string{"etc/alternatives/README", "var/lib/dpkg/alternatives/.keep", "vi", "vim"} {
		r.put(path, "")
	}
	r.check(r.Converge("alternatives.install", "{name: ed, link: $DIR/ed, path: $DIR/vim, priority: 20}"), state.Succeeded, "set to path")
	r.check(r.Apply("alternatives.set", "{name: ed, path: $DIR/vi}"), state.Failed, "doesn't exist")
	r.check(r.Converge("alternatives.install", "{name: ed, link: $DIR/ed, path: $DIR/vi, priority: 10}"), state.Succeeded, "not set to default")
	r.Converge("alternatives.set", "{name: ed, path: $DIR/vi}")
	r.Converge("alternatives.auto", "{name: ed}")
	r.check(r.Converge("alternatives.remove", "{name: ed, path: $DIR/vim}"), state.Succeeded, "Falling back to path "+r.root.path("vi"))
	if got, err := r.Call("alternatives.show_link", "{name: ed}"); got != r.root.path("ed") {
		t.Error(got, err)
	}
	r.check(r.Apply("alternatives.install", "{name: ed, link: $DIR/ed, path: $DIR/none, priority: 1}"), state.Failed, "not installed")
	r.check(r.Apply("alternatives.auto", "{name: --all}"), state.Failed, "is not the name")
	r.check(r.Apply("alternatives.set", "{name: ed, path: --force}"), state.Failed, "not an absolute path")
}

func TestFalseIsNoVersionOrRelease(t *testing.T) {
	r := debian(t, hasVim)
	r.program("apt-get", installsLast)
	r.check(r.Apply("pkg.installed", "{name: vim, version: false}"), state.Succeeded, "already installed")
	r.check(r.Apply("pkg.installed", "{name: all, pkgs: [vim: false]}"), state.Succeeded, "already installed")
	r.Apply("pkg.installed", "{name: a, fromrepo: false, refresh: false}")
	r.called("apt-get", "--force-confdef install -- a")
}

func TestWatchChecksThePackagesAgain(t *testing.T) {
	r := debian(t, hasVim)
	r.check(r.Apply("pkg.mod_watch", "{name: vim, sfun: latest, watch_flags: false}"), state.Succeeded, "Package vim is already up-to-date")
	r.check(r.Apply("pkg.mod_watch", "{name: vim, sfun: held}"), state.Failed, "does not work with the watch requisite")
}
