//go:build conformance

package render

import (
	"bytes"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/framing/value"
)

var (
	record    = flag.Bool("record", false, "rewrite the outputs in "+recordedFile)
	seed      = flag.Uint64("seed", 1, "seed of the generated templates")
	templates = flag.Int("templates", 6000, "number of generated templates")
)

// askSalt returns the output of each template, or nil where it fails.
func askSalt(t *testing.T, suite *value.Map, templates []string) []any {
	t.Helper()
	venv := os.Getenv("BRINE_SALT_3008")
	if venv == "" {
		t.Fatal("BRINE_SALT_3008 is not set")
	}
	request, err := pyjson.Dump(value.NewMap("variables", suite.Map("variables"), "files", suite.Map("files"), "templates", templates), pyjson.Options{})
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(venv, "bin", "python"), "testdata/oracle.py", t.TempDir())
	cmd.Stdin, cmd.Stderr = bytes.NewReader(request), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	reply, err := pyjson.Load(out)
	answers, _ := value.Items(reply)
	if err != nil || len(answers) != len(templates) {
		t.Fatalf("%d answers to %d templates: %v", len(answers), len(templates), err)
	}
	return answers
}

func TestRecordingIsSalts(t *testing.T) {
	suite := recorded(t)
	var templates []string
	for _, c := range suite.List("cases") {
		templates = append(templates, c.(*value.Map).Text("template"))
	}
	for i, answer := range askSalt(t, suite, templates) {
		c := suite.List("cases")[i].(*value.Map)
		if !*record && answer != c.Get("output") {
			t.Errorf("%q: Salt gives %s", templates[i], value.Repr(answer))
		}
		c.Set("output", answer)
	}
	if *record {
		text, err := pyjson.Dump(suite, pyjson.Options{Indent: new(1)})
		if err == nil {
			err = os.WriteFile(recordedFile, append(text, '\n'), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestGeneratedTemplatesMatchSalt(t *testing.T) {
	suite, r := recorded(t), newRenderer(t, Options{})
	generated := generate(*seed, *templates)
	failures := 0
	for i, answer := range askSalt(t, suite, generated) {
		checkAnswer(t, r, suite, generated[i], answer)
		if answer == nil {
			failures++
		}
	}
	t.Logf("Salt refuses %d of %d templates", failures, len(generated))
	if failures == 0 || failures > len(generated)/2 {
		t.Error("the templates do not exercise both outcomes")
	}
}
