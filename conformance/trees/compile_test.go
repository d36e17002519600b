//go:build conformance

package trees

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
)

//go:embed calls.py
var callsScript string

// An answer is what salt-call --retcode-passthrough made of one call.
type answer struct {
	Local  any // nil if the function raised an error
	status string
	log    string
}

// minionConfig writes the configuration of a masterless minion, and returns its folder.
func minionConfig(t *testing.T, parent, name, settings string) string {
	t.Helper()
	dir := filepath.Join(parent, name)
	fleettest.Check(t, os.MkdirAll(dir, 0o755))
	settings = "id: tree\nfile_client: local\nenable_fqdns_grains: false\n" + settings
	fleettest.Check(t, os.WriteFile(filepath.Join(dir, "minion"), []byte(settings), 0o644))
	return dir
}

// callAll makes calls in a throwaway root, which sees the shared folders. Each
// call is a configuration folder, a function and its arguments.
func callAll(t *testing.T, impl fleet.Impl, calls [][]string, shared ...string) []answer {
	t.Helper()
	out := t.TempDir()
	write := func(name string, content []byte) string {
		fleettest.Check(t, os.WriteFile(filepath.Join(out, name), content, 0o644))
		return filepath.Join(out, name)
	}
	args := []string{write("throwaway.sh", throwawayScript), "-w", out}
	for _, folder := range append(shared, filepath.Dir(impl.Bin)) {
		args = append(args, "-r", folder)
	}
	if impl.Name == "brine" {
		args = append(args, "sh", write("calls.sh", callsInShell(impl, calls, out)))
	} else {
		list, _ := json.Marshal(calls)
		// Not as a file: Salt takes itself for a proxy minion if its script's path has "proxy" in it, as a test's may.
		args = append(args, filepath.Join(impl.Bin, "python"), "-c", callsScript, write("calls.json", list), out)
	}
	cmd := exec.CommandContext(t.Context(), "sh", args...)
	cmd.Env = []string{"HOME=/root", "LANG=C.UTF-8", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	if printed, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", impl.Name, err, printed)
	}
	answers := make([]answer, len(calls))
	for i := range answers {
		read := func(extension string) []byte {
			content, _ := os.ReadFile(filepath.Join(out, strconv.Itoa(i)+extension)) // an error leaves no JSON
			return content
		}
		if printed := read(".json"); len(printed) > 0 {
			fleettest.Check(t, json.Unmarshal(printed, &answers[i]))
		}
		answers[i].status, answers[i].log = strings.TrimSpace(string(read(".status"))), string(read(".log"))
	}
	return answers
}

func callsInShell(impl fleet.Impl, calls [][]string, out string) (script []byte) {
	quote := func(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
	for i, call := range calls {
		script = fmt.Appendf(script, "%s --out=json --retcode-passthrough -c", quote(filepath.Join(impl.Bin, "salt-call")))
		for _, word := range call {
			script = fmt.Appendf(script, " %s", quote(word))
		}
		script = fmt.Appendf(script, " >%s.json 2>%[1]s.log; echo $? >%[1]s.status\n", quote(filepath.Join(out, strconv.Itoa(i))))
	}
	return script
}

func compareAnswers(salt, brine answer) []string {
	if salt.Local == nil && !strings.Contains(brine.log, strings.TrimSpace(salt.log)) {
		return []string{difference("error", salt.log, brine.log)}
	}
	return compareValues("", indexed(map[string]any{"return": salt.Local, "status": salt.status}),
		indexed(map[string]any{"return": brine.Local, "status": brine.status}))
}

// indexed turns lists into maps, so that a difference is reported where it lies.
func indexed(m map[string]any) map[string]any {
	out := map[string]any{}
	for key, v := range m {
		if list, ok := v.([]any); ok {
			items := map[string]any{"length": len(list)}
			for i, item := range list {
				items[strconv.Itoa(i)] = item
			}
			v = items
		}
		if inner, ok := v.(map[string]any); ok {
			v = indexed(inner)
		}
		out[key] = v
	}
	return out
}

// TestCompilesAsSaltDoes makes the calls of compiledata/calls. There a line in
// braces gives the settings for those below it, and tabs separate arguments.
func TestCompilesAsSaltDoes(t *testing.T) {
	t.Parallel()
	data, err := filepath.Abs("compiledata")
	fleettest.Check(t, err)
	listed, err := os.ReadFile(filepath.Join(data, "calls"))
	fleettest.Check(t, err)
	roots := strings.ReplaceAll("file_roots: {base: [@/base], qa: [@/qa], dev: [@/dev], bare: [@/bare]}\n"+
		"pillar_roots: {base: [@/pillar], broken: [@/broken]}\npillarenv: base\n", "@", data)
	configs := t.TempDir()
	var calls [][]string
	var config string
	for line := range strings.Lines(string(listed)) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "{") {
			settings := strings.ReplaceAll(line[1:len(line)-1], "; ", "\n")
			config = minionConfig(t, configs, strconv.Itoa(len(calls)), roots+settings)
		} else if line != "" {
			calls = append(calls, append([]string{config}, strings.Split(line, "\t")...))
		}
	}
	salt := callAll(t, fleettest.Impl(t, fleet.Python3008), calls, data, configs)
	brine := callAll(t, fleettest.Impl(t, fleet.Brine), calls, data, configs)
	for i, call := range calls {
		if lines := compareAnswers(salt[i], brine[i]); len(lines) > 0 {
			t.Errorf("call %d, %q:\n%s\n%s", i, call[1:], strings.Join(lines, "\n"), brine[i].log)
		}
	}
}
