//go:build conformance

package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
)

var (
	anyJID  = regexp.MustCompile(`\b20\d{18}\b`)
	anyTime = regexp.MustCompile(`\d{4}, \w{3} \d\d [\d:.]+|\d{4}-\d\d-\d\dT[\d:.+]+`)
)

// cliSite starts a master with the minions web1 and web2. They are Brine's,
// which start quickly and give every master the same returns.
func cliSite(t *testing.T, f *fleettest.Fleet, impl fleet.Impl, transport fleet.Transport) *fleet.Master {
	t.Helper()
	brine := fleettest.Impl(t, fleet.Brine)
	m := f.StartMaster(impl, transport, fleet.Config{
		"id": "boss", "nodegroups": map[string]any{"first": "L@web1"}, "gather_job_timeout": 3,
	})
	var minions []*fleet.Minion
	for _, id := range []string{"web1", "web2"} {
		minions = append(minions, f.StartMinion(m, brine, id, fleet.Config{"grains": map[string]any{"site": map[string]any{"rack": id}}}))
	}
	fleettest.Check(t, m.WaitPing(t.Context(), minions...))
	return m
}

// addAbsentMinion accepts a key for a minion that never runs.
func addAbsentMinion(t *testing.T, m *fleet.Master) {
	t.Helper()
	key, err := os.ReadFile(filepath.Join(m.PKIDir, "minions", "web1"))
	fleettest.Check(t, err)
	fleettest.Check(t, fleet.WriteFile(filepath.Join(m.PKIDir, "minions", "gone"), string(key)))
}

// transcript runs a command line, whose words are apart by "|", and returns its
// output and exit code without job ids and times.
func transcript(t *testing.T, m *fleet.Master, impl fleet.Impl, line string) string {
	t.Helper()
	words := strings.Split(line, "|")
	r, err := m.RunAs(t.Context(), impl, words[0], words[1:]...)
	fleettest.Check(t, err)
	text := r.Stdout
	for note := range strings.Lines(r.Stderr) {
		if strings.HasPrefix(note, "ERROR: ") || strings.HasPrefix(note, "Cannot ") {
			text += "stderr: " + note
		}
	}
	return anyTime.ReplaceAllString(anyJID.ReplaceAllString(fmt.Sprintf("%sexit %d", text, r.Code), "JID"), "TIME")
}

func TestCommandsPrintWhatPythonsDo(t *testing.T) {
	brine, python, f := fleettest.Impl(t, fleet.Brine), fleettest.Impl(t, fleet.Python3008), fleettest.New(t)
	theirs, ours := cliSite(t, f, python, fleet.ZeroMQ), cliSite(t, f, brine, fleet.ZeroMQ)
	compare := func(line, theirJID, ourJID string) {
		t.Helper()
		want := transcript(t, theirs, python, strings.ReplaceAll(line, "JID", theirJID))
		if got := transcript(t, ours, brine, strings.ReplaceAll(line, "JID", ourJID)); got != want {
			t.Errorf("%s\nBrine:\n%s\nPython:\n%s", line, got, want)
		}
	}
	compare("salt|-G|site/rack/web2|--delimiter=/|test.ping", "", "")
	addAbsentMinion(t, theirs)
	addAbsentMinion(t, ours)
	for _, line := range []string{
		"salt|web1|test.arg_clean|1|[a, 2.5]|x={k: v}|y=007|z=07|--no-parse=z|--out=json",
		"salt|-C|web* and not L@web1|test.retcode|3|-v|--summary|--force-color",
		"salt|-N|first|test.echo,test.arg_repr|a|,|b,c|--show-jid|--out=yaml",
		"salt|web1|test.echo,test.ping|a",
		"salt|nobody|test.ping|--out=json",
		"salt|-E|web1|test.ping|--async",
		"salt|-s|web*|test.retcode|3",
		"salt|web1|--subset=1|test.ping|--out=txt",
		"salt|web1|-b|50%|test.retcode|3|--out=json",
		"salt|web1|--batch-size=1|test.ping",
		"salt|web1|--preview-target",
		"salt|-d|web1|test.ping",
		"salt|-L|web1,stranger|test.ping|--summary",
		"salt|-L|web1,gone|test.ping|-t|1|-v|--summary",
		"salt|-L|web1,gone|test.ping|-t|1|-b|1",
		"salt-run|test.arg|1|a=[b]|--out=json",
		"salt-run|manage.status|timeout=1",
		"salt-run|manage.versions|-t|1",
		"salt-run|cache.mine|web1",
		"salt-run|match.compound_matches|G@site:rack:web1|web1",
		"salt-run|salt.execute|web*|test.echo|arg=[hi]",
		"salt-run|salt.cmd|cmd.run|echo hi",
		"salt-run|event.send|a/b|{c: 1}",
		"salt-run|jobs.list_job|20200101000000000000|--out=json",
		"salt-run|jobs.active|-t|1",
	} {
		compare(line, "", "")
	}
	var jids []string
	for _, m := range []*fleet.Master{theirs, ours} {
		job := m.Command(brine, "salt", "-L", "web1,web2", "test.echo", "hi", "--show-jid", "--metadata={why: test}")
		jids = append(jids, anyJID.FindString(f.Output(job).Stdout))
	}
	for _, line := range []string{
		"salt-run|jobs.list_job|JID",
		"salt-run|jobs.lookup_jid|JID",
		"salt-run|jobs.exit_success|JID",
		"salt-run|jobs.list_jobs|search_metadata={why: test}|--out=json",
		"salt-run|jobs.last_run|metadata={why: test}",
		"salt-run|test.arg|1|a=b|--jid=20200101000000000001",
		"salt-run|jobs.print_job|20200101000000000001",
		"salt-run|jobs.list_jobs_filter|1|--out=json",
	} {
		compare(line, jids[0], jids[1])
	}
}

func TestBrinesCommandsDrivePythonMasters(t *testing.T) {
	for _, c := range []struct {
		master    func() (fleet.Impl, error)
		transport fleet.Transport
	}{{fleet.Python3008, fleet.TLS}, {fleet.Python3006, fleet.ZeroMQ}} {
		python := fleettest.Impl(t, c.master)
		t.Run(python.Name+"/"+string(c.transport), func(t *testing.T) {
			brine, f := fleettest.Impl(t, fleet.Brine), fleettest.New(t)
			m := cliSite(t, f, python, c.transport)
			job := anyJID.FindString(f.Output(m.Command(brine, "salt", "web2", "test.echo", "kept", "--show-jid")).Stdout)
			for line, want := range map[string]string{
				"salt|-s|*|test.ping":                       "web1:\n    True\nweb2:\n    True\nexit 0",
				"salt|-N|first|test.sleep|5|-t|1|--out=txt": "web1: True\nexit 0",
				"salt|-s|-b|1|*|test.echo|x|--out=txt":      "web1: x\nweb2: x\nexit 0",
				"salt|*|--preview-target":                   "- web1\n- web2\nexit 0",
				"salt-run|manage.up":                        "- web1\n- web2\nexit 0",
				"salt-run|jobs.lookup_jid|" + job:           "web2:\n    kept\nexit 0",
				"salt|nobody|test.ping": "No minions matched the target. No command was sent, no jid was assigned.\n" +
					"stderr: ERROR: No return received\nexit 2",
			} {
				if got := transcript(t, m, brine, line); got != want {
					t.Errorf("%s\ngot:\n%s\nwant:\n%s", line, got, want)
				}
			}
		})
	}
}
