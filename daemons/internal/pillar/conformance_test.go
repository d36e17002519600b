//go:build conformance

package pillar

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

var update = flag.Bool("update", false, "rewrite "+recordedFile)

// askSalt returns Python Salt's outcome of each case.
func askSalt(t *testing.T, cases []treeCase) []string {
	venv := os.Getenv("BRINE_SALT_3008")
	if venv == "" {
		t.Fatal("BRINE_SALT_3008 is not set")
	}
	s, requests := newSite(t), value.NewList()
	for _, c := range cases {
		request := c.spec.Copy()
		request.Set("config", c.path("etc/master"))
		requests.Append(request)
	}
	input, err := pyjson.Dump(requests, pyjson.Options{})
	s.must(err)
	var results []struct {
		Pillar string
		Errors []string
	}
	s.must(json.Unmarshal([]byte(s.run(string(input), filepath.Join(venv, "bin/python"), "testdata/compile.py")), &results))
	var outcomes []string
	for _, r := range results {
		outcomes = append(outcomes, outcome(r.Pillar, r.Errors))
	}
	return outcomes
}

func TestTreesCompileAsInPythonSalt(t *testing.T) {
	cases := writeCases(t)
	defer pyre.StopClock()
	outcomes := askSalt(t, cases)
	var record strings.Builder
	for i, c := range cases {
		if got := c.result(); got != outcomes[i] {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, outcomes[i])
		}
		record.WriteString(c.name + "\t" + outcomes[i] + "\n")
	}
	if *update {
		if err := os.WriteFile(recordedFile, []byte(record.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
