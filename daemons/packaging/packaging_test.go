package packaging

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run runs a command with more variables, and returns its output.
func run(t *testing.T, env []string, argv ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", argv, err, out)
	}
	return string(out)
}

func filesUnder(t *testing.T, root string) (names []string) {
	must(t, fs.WalkDir(os.DirFS(root), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func TestInstallAddsOnlyBrinesOwnFilesAndUninstallRemovesThem(t *testing.T) {
	root := filepath.Join(t.TempDir(), "a stage")
	must(t, os.MkdirAll(root+"/opt/x/bin", 0o755))
	must(t, os.WriteFile(root+"/opt/x/bin/salt", nil, 0o755))
	env := []string{"DESTDIR=" + root, "PREFIX=/opt/x"}
	run(t, env, "./install.sh", "install")
	run(t, env, "./install.sh", "install") // as for an upgrade

	others := slices.DeleteFunc(filesUnder(t, root), func(name string) bool { return strings.Contains(name, "brine") })
	if !slices.Equal(others, []string{"opt/x/bin/salt"}) {
		t.Errorf("paths that could be another package's: %q", others)
	}
	for _, role := range []string{"master", "minion", "api"} {
		unit, err := os.ReadFile(root + "/opt/x/lib/systemd/system/brine-" + role + ".service")
		must(t, err)
		program := regexp.MustCompile(`(?m)^ExecStart=(.*)`).FindSubmatch(unit)[1]
		if got := run(t, nil, root+string(program), "--version"); !strings.HasPrefix(got, "salt-"+role+" ") {
			t.Errorf("the %s's unit runs %q", role, got)
		}
		if !strings.Contains(string(unit), "\nConflicts=salt-"+role+".service\n") {
			t.Errorf("the %s's unit can run beside Python's", role)
		}
	}
	run(t, env, "./install.sh", "uninstall")
	if left := filesUnder(t, root); !slices.Equal(left, others) {
		t.Errorf("left: %q", left)
	}
}

func TestExampleConfigsLoadWithoutANotice(t *testing.T) {
	optional := regexp.MustCompile(`(?m)^#([a-z]|  )`)
	for name, edit := range map[string]func([]byte) []byte{
		"as they are":        func(text []byte) []byte { return text },
		"with every setting": func(text []byte) []byte { return optional.ReplaceAll(text, []byte("$1")) },
	} {
		dir := t.TempDir()
		for _, role := range []string{"master", "minion"} {
			text, err := os.ReadFile("examples/" + role)
			must(t, err)
			must(t, os.WriteFile(filepath.Join(dir, role), append(edit(text), "root_dir: "+dir...), 0o644))
		}
		master, err := config.LoadMaster(dir, nil)
		must(t, err)
		minion, err := config.LoadMinion(dir, nil)
		must(t, err)
		notices := slices.Concat(master.Notices, minion.Notices)
		if master.MonitorPort != 0 {
			api, err := config.LoadAPI(dir, nil)
			must(t, err)
			notices = append(notices, api.Notices...)
		} else if name == "with every setting" {
			t.Error("the settings in comments were not read")
		}
		if len(notices) > 0 || master.LogRotateMaxBytes == 0 || minion.LogRotateMaxBytes == 0 {
			t.Errorf("%s: not read, or with the notices %v", name, notices)
		}
	}
}

func TestBashCompletesEveryProgramsFlags(t *testing.T) {
	bin, err := filepath.Abs("../../bin")
	must(t, err)
	env := []string{"PATH=" + bin + ":" + os.Getenv("PATH")}
	complete := func(words ...string) []string {
		const script = `. completion/brine.bash; complete -p "$1" >/dev/null || exit
			COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _brine; echo "${COMPREPLY[@]}"`
		return strings.Fields(run(t, env, append([]string{"bash", "-c", script, "bash"}, words...)...))
	}
	for line, want := range map[string]string{
		"brine salt-m":              "salt-master salt-minion",
		"brine salt-key --accept":   "--accept --accept-all",
		"brine salt-call -c /x -g":  "-g",
		"salt-master --pid":         "--pid-file",
		"brine salt-master -c /etc": "",
	} {
		if got := strings.Join(complete(strings.Fields(line)...), " "); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
	for _, program := range complete("brine", "") {
		if !strings.HasPrefix(program, "-") && !slices.Contains(complete("brine", program, "-"), "--config-dir") {
			t.Errorf("the flags of %s are not completed", program)
		}
	}
}

// The minion may be what runs a package manager, so no script may wait for a unit.
func TestScriptsTouchUnitsOnlyOnUpgradeAndRemoval(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/systemctl", []byte("#!/bin/sh\necho \"$@\" | sed 's/ brine-.*//'\n"), 0o755))
	const reload, restart, stop = "daemon-reload\n", "--no-block try-restart\n", "--quiet disable\n--no-block stop\n"
	for call, want := range map[string]string{
		"postinstall configure": reload, "postinstall 1": reload,
		"postinstall configure 0.1.0": reload + restart, "postinstall 2": reload + restart,
		"preremove upgrade 0.2.0": "", "preremove 1": "",
		"preremove remove": stop, "preremove 0": stop,
		"postremove purge": reload,
	} {
		words := strings.Fields(call)
		text, err := os.ReadFile("scripts/" + words[0] + ".sh")
		must(t, err)
		script := strings.ReplaceAll(string(text), "/run/systemd/system", dir)
		if got := run(t, []string{"PATH=" + dir + ":" + os.Getenv("PATH")}, append([]string{"sh", "-c", script}, words...)...); got != want {
			t.Errorf("%s: got %q, want %q", call, got, want)
		}
	}
}
