package e2e

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
)

var jobID = regexp.MustCompile(`\b20\d{18}\b`)

// console gives commands to a master with the minions a and b. The words of a
// command line are apart by "|".
type console struct {
	*fleettest.Fleet
	t      *testing.T
	master *fleet.Master
	a, b   *fleet.Minion
}

func newConsole(t *testing.T, transport fleet.Transport) console {
	brine, f := fleettest.Impl(t, fleet.Brine), fleettest.New(t)
	m := f.StartMaster(brine, transport, fleet.Config{"gather_job_timeout": 1})
	quick := fleet.Config{"recon_default": 50, "recon_max": 200, "random_reauth_delay": 0}
	a, b := f.StartMinion(m, brine, "a", quick), f.StartMinion(m, brine, "b", quick)
	fleettest.Check(t, m.WaitPing(t.Context(), a, b))
	return console{f, t, m, a, b}
}

func (c console) command(line string) fleet.Command {
	words := strings.Split(line, "|")
	return c.master.Command(c.master.Impl(), words[0], words[1:]...)
}

// expect checks the exit code, and that the output holds the texts in order.
func (c console) expect(line string, code int, texts ...string) string {
	c.t.Helper()
	r, err := c.Run(c.t.Context(), c.command(line))
	fleettest.Check(c.t, err)
	rest, ok := r.Stdout+r.Stderr, r.Code == code
	for i := 0; ok && i < len(texts); i++ {
		_, rest, ok = strings.Cut(rest, texts[i])
	}
	if !ok {
		c.t.Errorf("%s: want exit code %d and %q, got %.2000s", line, code, texts, r)
	}
	return r.Stdout + r.Stderr
}

// begin starts a command, and returns a function that waits for its output.
func (c console) begin(line string) (*fleet.Process, func(code int) string) {
	var out strings.Builder
	p, err := c.Start(c.command(line), &out, &out)
	fleettest.Check(c.t, err)
	return p, func(want int) string {
		c.t.Helper()
		if code, err := p.Wait(c.t.Context()); err != nil || code != want {
			c.t.Fatalf("%s ended with %d, %v", line, code, err)
		}
		return out.String()
	}
}

// gate returns a shell command that waits for open, and functions to await its start and to end it.
func (c console) gate(name string) (script string, started, open func()) {
	path := filepath.Join(c.Root, name)
	script = "touch " + path + "; while [ -e " + path + " ]; do sleep 0.02; done; echo through"
	return script, func() {
		fleettest.Check(c.t, fleet.Wait(c.t.Context(), path, func(context.Context) error { _, err := os.Stat(path); return err }))
	}, func() { fleettest.Check(c.t, os.Remove(path)) }
}

func TestSaltAndSaltRun(t *testing.T) {
	t.Parallel()
	c := newConsole(t, fleet.TLS)
	c.expect("salt|*|test.retcode|3|--summary", 1, "# of minions with errors: 2", "ERROR: Minions returned with non-zero exit code")
	c.expect("salt|none|test.ping", 2, "No minions matched the target.", "ERROR: No return received")
	c.expect("salt|a|cmd.run|seq 400000", 0, "a:\n    1\n", "    400000\n") // too large for the bus
	c.expect("salt|-L|a,stranger|test.ping", 1, "a:\n    True\nstranger:\n    Minion did not return. [No response]")
	if out := c.expect("salt|-L|a,stranger|test.ping|--hide-timeout", 1); strings.Contains(out, "stranger") {
		t.Errorf("--hide-timeout shows %s", out)
	}
	if out := c.expect("salt|*|--subset=1|test.ping", 0); strings.Count(out, "True") != 1 {
		t.Errorf("a subset of one gives %s", out)
	}
	c.expect("salt|-G|id:b|--preview-target", 0, "- b\n")

	// Two at once would find the folder taken.
	lock := filepath.Join(c.Root, "lock")
	jid := jobID.FindString(c.expect("salt|*|-b|50%|cmd.run|mkdir "+lock+" && sleep 0.1 && rmdir "+lock+" && echo alone", 0, "['a']", "['b']"))
	c.expect("salt-run|jobs.lookup_jid|"+jid, 0, "a:\n    alone\nb:\n    alone\n")
	c.expect("salt|*|--batch-safe-limit=2|--batch-safe-size=1|--batch-wait=0.2|test.ping", 0, "NOTICE", "['a']", "a:", "['b']", "b:")
	if out := c.expect("salt|*|-b|1|--failhard|test.retcode|3", 3, "failhard"); strings.Contains(out, "['b']") {
		t.Errorf("the run went on after a failure: %s", out)
	}

	c.expect("salt-run|manage.status|--out=raw", 0, "{'up': ['a', 'b'], 'down': []}")
	c.expect("salt-run|manage.present|show_ip=True|subset=[b]|--out=raw", 0, "{'b': '127.0.0.1'}")
	c.expect("salt-run|manage.versions|--out=raw", 0, "{'Up to date': {'a': ")
	c.expect("salt-run|no.such", 1, "'no.such' is not available.")
	c.expect("salt-run|-d|jobs.active", 0, "jobs.active:\n")
	watcher, watched := c.begin("salt-run|state.event|my/*|count=2")
	fleettest.Check(t, fleet.Wait(t.Context(), "the watcher's end", func(context.Context) error {
		if c.expect("salt-run|--async|event.send|my/tag|{n: 1}", 0, "under tag salt/run/"); watcher.Running() {
			return errors.New("it still runs")
		}
		return nil
	}))
	if out := watched(0); strings.Count(out, "my/tag\t{\"n\": 1, \"_stamp\": ") != 2 {
		t.Errorf("state.event printed %s", out)
	}

	fleettest.Check(t, c.b.Stop(t.Context()))
	c.expect("salt|*|test.ping|-t|0.1", 1, "b:\n    Minion did not return. [Not connected]\n")
	c.expect("salt|*|-b|1|test.ping|-t|0.1", 0, "Minion b did not respond. No job will be sent.", "['a']")
}

func TestSaltOutlastsAMasterRestartAndNamesItsJobWhenInterrupted(t *testing.T) {
	t.Parallel()
	c := newConsole(t, fleet.ZeroMQ)
	script, started, open := c.gate("restart")
	_, finished := c.begin("salt|a|cmd.run|" + script + "|-t|60")
	started()
	fleettest.Check(t, c.master.Kill(t.Context()))
	c.expect("salt|a|test.ping", 1, "Is master running?")
	c.expect("salt|a|test.ping|--async", 1, "Is master running?")
	c.expect("salt-run|manage.down|removekeys=True", 1, "cannot reach the master")
	c.expect("salt-run|jobs.last_run|function=cmd.run", 0, "echo through")
	open()
	fleettest.Check(t, c.master.Start())
	if out := finished(0); !strings.Contains(out, "a:\n    through\n") {
		t.Errorf("salt printed %s", out)
	}

	// A minion may deliver its return before it has subscribed again.
	fleettest.Check(t, c.master.WaitPing(t.Context(), c.a, c.b))
	script, started, open = c.gate("interrupt")
	p, interrupted := c.begin("salt|a|cmd.run|" + script + "|-t|60")
	started()
	jid := jobID.FindString(c.expect("salt-run|jobs.active|-t|0.5", 0, "cmd.run", "Running:", "a:"))
	fleettest.Check(t, p.Signal(syscall.SIGINT))
	if out := interrupted(1); !strings.Contains(out, "Ctrl-c") || !strings.HasSuffix(out, "salt-run jobs.lookup_jid "+jid+"\n") {
		t.Errorf("salt printed %s for job %s", out, jid)
	}
	open()
}
