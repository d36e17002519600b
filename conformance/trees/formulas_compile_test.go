//go:build conformance && formulas

package trees

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
)

// TestFormulasCompile compares the low state of the main SLS files of each
// checkout called *-formula in the folder that BRINE_FORMULAS names.
func TestFormulasCompile(t *testing.T) {
	folder := os.Getenv("BRINE_FORMULAS")
	checkouts, err := filepath.Glob(filepath.Join(folder, "*-formula"))
	if folder == "" || len(checkouts) == 0 {
		t.Fatal("BRINE_FORMULAS must name a folder of formulas", err)
	}
	for _, checkout := range checkouts {
		t.Run(filepath.Base(checkout), func(t *testing.T) {
			t.Parallel()
			checkout, err := filepath.Abs(checkout)
			fleettest.Check(t, err)
			compileFormula(t, checkout)
		})
	}
}

func compileFormula(t *testing.T, checkout string) {
	scratch := t.TempDir()
	example, err := os.ReadFile(filepath.Join(checkout, "pillar.example"))
	fleettest.Check(t, err)
	fleettest.Check(t, os.WriteFile(filepath.Join(scratch, "example.sls"), example, 0o644))
	fleettest.Check(t, os.WriteFile(filepath.Join(scratch, "top.sls"), []byte("base: {'*': [example]}"), 0o644))
	config := minionConfig(t, scratch, "config", fmt.Sprintf("file_roots: {base: [%q]}\npillar_roots: {base: [%q]}\n", checkout, scratch))
	var calls [][]string
	for _, sls := range mainSLS(t, checkout) {
		calls = append(calls, []string{config, "state.show_low_sls", sls})
	}
	salt := callAll(t, fleettest.Impl(t, fleet.Python3008), calls, checkout, scratch)
	brine := callAll(t, fleettest.Impl(t, fleet.Brine), calls, checkout, scratch)
	compiled, chunks := 0, 0
	for i, call := range calls {
		low, _ := salt[i].Local.([]any)
		if salt[i].status != "0" {
			t.Logf("%s: Salt cannot compile it: %.200s%.200s", call[2], show(low), salt[i].log)
			if brine[i].status == "0" {
				t.Errorf("%s: only Brine compiles it", call[2])
			}
			continue
		}
		compiled, chunks = compiled+1, chunks+len(low)
		if brine[i].status != "0" {
			t.Errorf("%s: %.1500s\n%s", call[2], show(brine[i].Local), brine[i].log)
		} else if lines := compareAnswers(salt[i], brine[i]); len(lines) > 0 {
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
