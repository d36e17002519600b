//go:build conformance

package render

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/framing/value"
)

func TestRecordingOfSavedFilesIsSalts(t *testing.T) {
	cases := value.NewMap()
	for _, c := range savedCases(t) {
		cases.Set(c.name, []string{c.reader, c.dir, c.main})
	}
	request, err := pyjson.Dump(cases, pyjson.Options{})
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(os.Getenv("BRINE_SALT_3008"), "bin", "python"), "testdata/saved.py", t.TempDir())
	cmd.Stdin, cmd.Stderr = bytes.NewReader(request), os.Stderr
	out, err := cmd.Output()
	if err == nil && *record {
		err = os.WriteFile(savedFile, out, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if answers, err := pyjson.Load(out); err != nil || !value.Equal(answers, recordedSaves(t)) {
		t.Errorf("Salt gives %s, %v", out, err)
	}
}
