//go:build conformance

package target

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestAgreesWithLivePython(t *testing.T) {
	venv := os.Getenv("BRINE_SALT_3008")
	if venv == "" {
		t.Fatal("BRINE_SALT_3008 must name a virtual environment with Salt 3008")
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(venv, "bin", "python"), "-X", "utf8", "testdata/record.py", "2", "8000")
	cmd.Stderr = os.Stderr
	lines, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	checkCases(t, lines, 8000)
}
