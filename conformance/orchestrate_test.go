//go:build conformance

package conformance

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
)

var orchestrationFiles = map[string]string{
	"change.sls": "c: {test.succeed_with_changes: [comment: {{ pillar.get('word', 'none') }}]}",
	"same.sls":   "s: test.succeed_without_changes",
	"fail.sls":   "f: test.fail_without_changes",
	"orch.sls": `
changes: {salt.state: [tgt: '*', sls: [change, same], pillar: {word: {{ pillar.word }}}]}
same: {salt.state: [tgt: [web], tgt_type: list, sls: same, require: [salt: changes]]}
fails: {salt.state: [tgt: web, sls: fail]}
allowed: {salt.state: [tgt: web, sls: fail, fail_minions: [web]]}
broken: {salt.state: [tgt: web, sls: absent]}
nobody: {salt.state: [tgt: nobody, highstate: true]}
misspelt: {salt.state: [tgt: [web, wev], tgt_type: list, sls: same, expect_minions: false]}
test.true: {salt.function: [tgt: [web, wev], tgt_type: list]}
nothing: {salt.state: [tgt: web]}
rescue: {salt.function: [name: test.echo, tgt: web, arg: [rescued], onfail: [salt: fails]]}
skipped: {salt.function: [name: test.ping, tgt: web, require: [salt: fails]]}
test.false: {salt.function: [tgt: web]}
cmd.run: {salt.function: [tgt: web, arg: [exit 3], kwarg: {cwd: /}]}
test.arg: {salt.runner: [arg: [1], word: two]}
key.list_all: salt.wheel
late: {salt.wait_for_event: [name: site/never, id_list: [web], timeout: 0]}
`,
}

// orchestrationStory returns what a test run and a real one print, less what varies.
func orchestrationStory(t *testing.T, impl fleet.Impl) string {
	f := fleettest.New(t)
	m := f.StartMaster(impl, fleet.ZeroMQ, nil)
	for name, source := range orchestrationFiles {
		fleettest.Check(t, fleet.WriteFile(filepath.Join(m.FileRoot, name), source))
	}
	fleettest.Check(t, m.WaitPing(t.Context(), f.StartMinion(m, fleettest.Impl(t, fleet.Brine), "web", nil)))
	varying := regexp.MustCompile(`"(start_time|duration|__jid__)": [^,\n]+`)
	var story strings.Builder
	for _, test := range []string{"test=True", "test=False"} {
		r, err := m.Run(t.Context(), "salt-run", "--out=json", "state.orchestrate", "orch", "pillar={word: given}", test)
		fleettest.Check(t, err)
		var printed any
		if start := strings.Index(r.Stdout, "{"); r.Code != 1 || start < 0 || json.Unmarshal([]byte(r.Stdout[start:]), &printed) != nil {
			t.Fatalf("%s: %s", impl.Name, r)
		}
		sorted, err := json.MarshalIndent(printed, "", " ")
		fleettest.Check(t, err)
		story.WriteString(varying.ReplaceAllString(string(sorted), "$1"))
	}
	return story.String()
}

func TestOrchestrationMatchesPython(t *testing.T) {
	t.Parallel()
	got, want := orchestrationStory(t, fleettest.Impl(t, fleet.Brine)), orchestrationStory(t, fleettest.Impl(t, fleet.Python3008))
	if got != want || !strings.Contains(got, "given") {
		t.Errorf("Brine:\n%s\nPython:\n%s", got, want)
	}
}
