package saltcmd

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/framing/value"
)

const sysDoc = "sys.doc"

// tally sorts minions by what became of them.
type tally struct {
	returned                         int
	failed, notConnected, noResponse []string
}

func (c *command) start(ctx context.Context, r client.Request) (*client.Job, error) {
	job, err := c.client.Start(ctx, r)
	if err == nil {
		c.jid = job.JID
	}
	return job, err
}

// runPlain prints each return as it arrives.
func (c *command) runPlain(ctx context.Context, r client.Request) (int, error) {
	job, err := c.start(ctx, r)
	if err != nil {
		return 0, err
	}
	defer job.Close()
	if title := "Executing job with jid " + job.JID; c.verbose && r.Fun != sysDoc {
		fmt.Fprintf(c.stdout, "%s\n%s\n\n", title, strings.Repeat("-", len(title)))
	} else if c.showJID || c.cfg.ShowJID {
		fmt.Fprintln(c.stdout, "jid:", job.JID)
	}
	if r.Fun == sysDoc {
		return c.printDocs(ctx, job)
	}
	var t tally
	offline := sync.OnceValue(func() func(string) bool { return c.offline(ctx) })
	for ret, err := range job.Returns(ctx) {
		switch {
		case err != nil:
		case ret.Load == nil:
			err = c.printAbsent(ret.Minion, offline()(ret.Minion), &t)
		default:
			c.printReturn(ret, &t)
		}
		if err != nil {
			return 0, err
		}
	}
	if (c.summary || c.cfg.CLISummary) && !c.output.OutGiven() {
		c.printSummary(t)
	}
	if len(t.failed)+len(t.notConnected)+len(t.noResponse) > 0 {
		fmt.Fprintln(c.stderr, "ERROR: Minions returned with non-zero exit code")
		return daemon.ExitFailure, nil
	}
	return 0, nil
}

// printReturn counts a return that cannot be printed as a failure, so that one
// minion cannot hide the returns of the others.
func (c *command) printReturn(ret client.Return, t *tally) {
	t.returned++
	err := c.printer.Print(value.NewMap(ret.Minion, ret.Load.Get("return")), ret.Load.Text("out"), ret.Retcode())
	if err != nil {
		fmt.Fprintf(c.stderr, "ERROR: the return of %s: %v\n", ret.Minion, err)
	}
	if err != nil || ret.Retcode() != 0 {
		t.failed = append(t.failed, ret.Minion)
	}
}

func (c *command) printAbsent(minion string, offline bool, t *tally) error {
	text := "Minion did not return. [No response]\n" + lookupHint + c.jid
	if offline {
		text = "Minion did not return. [Not connected]"
		t.notConnected = append(t.notConnected, minion)
	} else {
		t.noResponse = append(t.noResponse, minion)
	}
	if (c.hideTimeout || !c.cfg.ShowTimeout) && !c.verbose {
		return nil
	}
	return c.printer.Print(value.NewMap(minion, text), "no_return", 1)
}

func (c *command) printSummary(t tally) {
	rule, absent := strings.Repeat("-", 43), len(t.notConnected)+len(t.noResponse)
	fmt.Fprintf(c.stdout, "\n\n%s\nSummary\n%[1]s\n", rule)
	fmt.Fprintf(c.stdout, "# of minions targeted: %d\n# of minions returned: %d\n", t.returned+absent, t.returned)
	fmt.Fprintf(c.stdout, "# of minions that did not return: %d\n# of minions with errors: %d\n", absent, len(t.failed))
	name := func(label string, minions []string) {
		if c.verbose && len(minions) > 0 {
			fmt.Fprintf(c.stdout, "Minions %s: %s\n", label, strings.Join(minions, " "))
		}
	}
	name("not connected", t.notConnected)
	name("not responding", t.noResponse)
	name("with failures", t.failed)
	fmt.Fprintln(c.stdout, rule)
}

// printDocs prints once each function that any minion documents.
func (c *command) printDocs(ctx context.Context, job *client.Job) (int, error) {
	docs, answered := map[string]string{}, false
	for ret, err := range job.Returns(ctx) {
		if err != nil {
			return 0, err
		}
		answered = answered || ret.Load != nil
		for fun, doc := range ret.Load.Map("return").All() {
			if name := value.Str(fun); docs[name] == "" && value.Truthy(doc) {
				docs[name] = value.Str(doc)
			}
		}
	}
	if !answered {
		fmt.Fprintln(c.stderr, "No minions found to gather docs from")
		return exitNoReturn, nil
	}
	for _, name := range slices.Sorted(maps.Keys(docs)) {
		if !c.output.OutGiven() {
			fmt.Fprint(c.stdout, strings.ReplaceAll(name+":\n"+docs[name]+"\n\n", "\x1b", "?"))
		} else if err := c.printer.Print(value.NewMap(name, docs[name]), "", 0); err != nil {
			return 0, err
		}
	}
	return 0, nil
}
