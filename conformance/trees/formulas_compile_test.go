//go:build conformance && formulas

package trees

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
)

// TestFormulasCompile compares the low state of the main SLS files of each formula.
func TestFormulasCompile(t *testing.T) {
	folder := formulasFolder(t)
	checkouts, err := filepath.Glob(filepath.Join(folder, "*-formula"))
	fleettest.Check(t, err)
	for _, checkout := range checkouts {
		t.Run(filepath.Base(checkout), func(t *testing.T) {
			t.Parallel()
			compileFormula(t, checkout)
		})
	}
}

// formulasFolder returns the folder that BRINE_FORMULAS names, which must have
// a checkout of each formula in formulas.tsv.
func formulasFolder(t *testing.T) string {
	folder := os.Getenv("BRINE_FORMULAS")
	if !filepath.IsAbs(folder) {
		t.Fatalf("BRINE_FORMULAS must be the absolute path of a folder of formulas, not %q", folder)
	}
	list, err := os.ReadFile("formulas.tsv")
	fleettest.Check(t, err)
	for line := range strings.Lines(string(list)) {
		repository, commit, _ := strings.Cut(strings.TrimSpace(line), "\t")
		checkout := filepath.Join(folder, filepath.Base(repository))
		if _, err := os.Stat(filepath.Join(checkout, "pillar.example")); err != nil {
			t.Errorf("%s is missing: check out commit %s of github.com/%s there", checkout, commit, repository)
		}
	}
	if t.Failed() {
		t.FailNow()
	}
	return folder
}

func compileFormula(t *testing.T, checkout string) {
	scratch := t.TempDir()
	example, err := os.ReadFile(filepath.Join(checkout, "pillar.example"))
	fleettest.Check(t, err)
	for i, part := range pillarParts(string(example)) {
		fleettest.Check(t, os.WriteFile(filepath.Join(scratch, fmt.Sprintf("example%03d.sls", i)), []byte(part), 0o644))
	}
	fleettest.Check(t, os.WriteFile(filepath.Join(scratch, "top.sls"), []byte("base: {'*': ['example*']}"), 0o644))
	// A formula asks whether there is a module postgres. Brine has none, and Salt has one if the host has psql.
	config := minionConfig(t, scratch, "config",
		fmt.Sprintf("file_roots: {base: [%q]}\npillar_roots: {base: [%q]}\ndisable_modules: [postgres]\n", checkout, scratch))
	var calls [][]string
	for _, sls := range mainSLS(t, checkout) {
		calls = append(calls, []string{config, "state.show_low_sls", sls})
	}
	salt := callAll(t, fleettest.Impl(t, fleet.Python3008), calls, checkout, scratch)
	brine := callAll(t, fleettest.Impl(t, fleet.Brine), calls, checkout, scratch)
	compiled, chunks := 0, 0
	for i, call := range calls {
		s, b := timeless(t, salt[i]), timeless(t, brine[i])
		if low, _ := s.Local.([]any); s.status == "0" {
			compiled, chunks = compiled+1, chunks+len(low)
		} else {
			t.Logf("%s: Salt cannot compile it: %.200s%.200s", call[2], show(low), s.log)
		}
		const unrendered = `["Rendering SLS` // what follows is each program's own account
		if strings.HasPrefix(show(s.Local), unrendered) && strings.HasPrefix(show(b.Local), unrendered) {
			continue
		}
		if s.status == "0" && b.status != "0" {
			t.Errorf("%s: %.1500s\n%s", call[2], show(b.Local), b.log)
		} else if lines := compareAnswers(s, b); len(lines) > 0 {
			t.Errorf("%s: %d differences:\n%s", call[2], len(lines), strings.Join(lines[:min(len(lines), 10)], "\n"))
		}
	}
	if chunks == 0 {
		t.Error("Salt compiled no state")
	}
	t.Logf("%d of %d SLS files compile, to %d chunks", compiled, len(calls), chunks)
}

// mainSLS returns the names of a formula and of its direct parts, such as nginx
// and nginx.config. They include most of the rest.
func mainSLS(t *testing.T, checkout string) (names []string) {
	for _, pattern := range []string{"*/*.sls", "*/*/init.sls"} {
		files, err := fs.Glob(os.DirFS(checkout), pattern)
		fleettest.Check(t, err)
		for _, file := range files {
			if !strings.HasPrefix(file, "test/") {
				names = append(names, strings.ReplaceAll(strings.TrimSuffix(strings.TrimSuffix(file, ".sls"), "/init"), "/", "."))
			}
		}
	}
	return names
}

// timeless blanks the times of day that a formula puts into the names of backups.
func timeless(t *testing.T, a answer) answer {
	text := regexp.MustCompile(`@\d\d-\d\d-\d\d_\d\d:\d\d:\d\d`).ReplaceAllString(show(a.Local), "@")
	a.Local = nil
	fleettest.Check(t, json.Unmarshal([]byte(text), &a.Local))
	return a
}

// pillarParts returns the files that a pillar.example stands for. One that
// repeats its top-level key is a series of examples, which no Salt can read. It
// is cut at each key of the second level, for the pillar to merge.
func pillarParts(example string) (parts []string) {
	tops := regexp.MustCompile(`(?m)^\w+:`).FindAllString(example, -1)
	if len(tops) < 2 || tops[0] != tops[1] {
		return []string{example}
	}
	second := regexp.MustCompile(`^  \w`)
	for line := range strings.Lines(example) {
		if second.MatchString(line) {
			parts = append(parts, tops[0]+"\n")
		}
		if len(parts) > 0 && !strings.HasPrefix(line, tops[0]) {
			parts[len(parts)-1] += line
		}
	}
	return parts
}
