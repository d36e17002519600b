package keycmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/daemons/internal/wheel"
)

var stateWords = map[pki.State]string{pki.Pending: "unaccepted", pki.Accepted: "accepted", pki.Rejected: "rejected", pki.Denied: "denied"}

// change accepts, rejects or deletes exactly the keys that it has shown.
func (c *command) change(ctx context.Context) error {
	keys, err := c.keys.Match(c.globs())
	if err != nil {
		return err
	}
	states := c.includedStates()
	if c.action != "delete" {
		keys = keys.Only(states...)
	}
	if len(keys) == 0 {
		c.tell("The key glob '%s' does not match any %s keys.", c.word, inWords(states))
		return nil
	}
	past := strings.TrimSuffix(c.action, "e") + "ed"
	if !c.quiet || !c.yes {
		fmt.Fprintf(c.stdout, "The following keys are going to be %s:\n", past)
		if err := c.show(wheel.Report(keys), nil); err != nil {
			return err
		}
	}
	if ok, err := c.confirm(ctx); !ok {
		return err
	}
	apply := c.keys.Delete
	switch c.action {
	case "accept":
		apply = c.keys.Accept
	case "reject":
		apply = c.keys.Reject
	}
	disconnect := c.connect(ctx)
	done, err := apply(ctx, keys)
	for _, state := range wheel.Report(done).Keys() {
		for _, id := range done[pki.State(state.(string))] {
			c.tell("Key for minion %s %s.", id, past)
		}
	}
	return errors.Join(err, disconnect())
}

func (c *command) includedStates() []pki.State {
	states := []pki.State{pki.Pending}
	if c.action == "reject" && (c.includeAccepted || c.includeAll) {
		states = append(states, pki.Accepted)
	}
	if c.action == "accept" && (c.includeRejected || c.includeAll) {
		states = append(states, pki.Rejected)
	}
	if c.includeDenied {
		states = append(states, pki.Denied)
	}
	return states
}

func inWords(states []pki.State) string {
	var words []string
	for _, state := range states {
		words = append(words, stateWords[state])
	}
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}

// confirm asks whether to go on. An empty line means yes, except for deleting;
// the end of the input never does.
func (c *command) confirm(ctx context.Context) (bool, error) {
	if c.yes {
		return true, nil
	}
	choices, byDefault := "n/Y", "y"
	if c.action == "delete" {
		choices, byDefault = "N/y", "n"
	}
	fmt.Fprintf(c.stdout, "Proceed? [%s] ", choices)
	answer, err := readLine(ctx, c.stdin)
	if errors.Is(err, io.EOF) {
		err = errors.New("no answer was given, so nothing was changed; use --yes in scripts")
	}
	if err != nil {
		fmt.Fprintln(c.stdout)
		return false, err
	}
	return strings.ToLower(answer + byDefault)[0] == 'y', nil
}
