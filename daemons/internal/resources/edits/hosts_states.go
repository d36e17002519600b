package edits

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

func hostStates() state.Module {
	return state.NewModule("host",
		state.Func("present", "Ensure that the hosts file gives a name these addresses.", planHostPresent),
		state.Func("absent", "Ensure that the hosts file does not give a name these addresses.", planHostAbsent),
		state.Func("only", "Ensure that an address has these names in the hosts file, and no others.", planHostOnly),
	)
}

type hostArgs struct {
	Name string   `salt:"name,required" doc:"The host's name."`
	IP   []string `salt:"ip,required" doc:"An address, or a list of them."`
}

// hostsEdit is a series of changes to the hosts file, each told in two tenses.
type hostsEdit struct {
	text           string
	foreseen, done []string
	changes        *value.Map
}

func (e *hostsEdit) tell(foreseen, done string, a ...any) {
	e.foreseen, e.done = append(e.foreseen, fmt.Sprintf(foreseen, a...)), append(e.done, fmt.Sprintf(done, a...))
}

func (e *hostsEdit) record(kind, addr, what string) {
	within(e.changes, kind).Set(addr, []string{what})
}

func (e *hostsEdit) plan(d *document, foreseenChanges *value.Map) (state.Plan, error) {
	done := strings.Join(e.done, "\n")
	if e.changes.Len() == 0 {
		return state.Done(done)
	}
	return d.plan(e.text, "", said(strings.Join(e.foreseen, "\n"), foreseenChanges), said(done, e.changes))
}

type hostPresentArgs struct {
	hostArgs
	Comment string `salt:"comment" default:"" doc:"A comment for the lines of these addresses."`
	Clean   bool   `salt:"clean" default:"false" doc:"Take the name from every other address."`
}

func planHostPresent(ctx context.Context, c *state.Call, a hostPresentArgs) (state.Plan, error) {
	a.Comment = strings.TrimSpace(a.Comment)
	for _, addr := range a.IP {
		if err := (hostEntry{addr, []string{a.Name}, a.Comment}).check(); err != nil {
			return state.Plan{}, err
		}
	}
	d, err := readHosts(ctx, c.Env)
	if err != nil {
		return state.Plan{}, err
	}
	e, table := &hostsEdit{text: d.text, changes: value.NewMap()}, parseHosts(d.text)
	others := a.add(e, table)
	var warnings []string
	for _, addr := range others {
		if a.Clean {
			e.text = removeHost(e.text, addr, a.Name)
			e.tell("Host %s (%s) would be removed", "Removed host %s (%s)", a.Name, addr)
			e.record("removed", addr, a.Name)
		} else {
			warnings = append(warnings, fmt.Sprintf("Host %[1]s present for IP address %[2]s. To get rid of this warning, either run this "+
				"state with 'clean' set to True to remove %[1]s from %[2]s, or add %[2]s to the 'ip' argument.", a.Name, addr))
		}
	}
	plan, err := e.plan(d, e.changes)
	plan.Warnings = warnings
	return plan, err
}

// add adds what the table lacks, and returns the other addresses that have the name.
func (a hostPresentArgs) add(e *hostsEdit, table hostTable) (others []string) {
	commented := func(addr string) bool { return a.Comment == "" || table.entry(addr).comment == a.Comment }
	for _, entry := range table {
		switch {
		case !slices.Contains(entry.names, a.Name):
		case !slices.Contains(a.IP, entry.addr):
			others = append(others, entry.addr)
		case commented(entry.addr):
			e.tell("Host %s (%s) already present", "Host %s (%s) already present", a.Name, entry.addr)
		}
	}
	for _, addr := range a.IP {
		if !table.has(addr, a.Name) {
			e.text = addHost(e.text, addr, a.Name)
			e.tell("Host %s (%s) would be added", "Added host %s (%s)", a.Name, addr)
			e.record("added", addr, a.Name)
		}
	}
	for _, addr := range a.IP {
		if !commented(addr) {
			e.text = commentHost(e.text, addr, a.Comment)
			e.tell("Comment for %s (%s) would be added", "Set comment for host %s (%s)", addr, a.Comment)
			e.record("comment_added", addr, a.Comment)
		}
	}
	return others
}

func planHostAbsent(ctx context.Context, c *state.Call, a hostArgs) (state.Plan, error) {
	d, err := readHosts(ctx, c.Env)
	if err != nil {
		return state.Plan{}, err
	}
	e := &hostsEdit{text: d.text, changes: value.NewMap()}
	for _, addr := range a.IP {
		if text := removeHost(e.text, addr, a.Name); text != e.text {
			e.text = text
			e.tell("Host %s (%s) needs to be removed", "Removed host %s (%s)", a.Name, addr)
			e.changes.Set("host", a.Name)
		} else {
			e.tell("Host %s (%s) already absent", "Host %s (%s) already absent", a.Name, addr)
		}
	}
	return e.plan(d, nil)
}

func planHostOnly(ctx context.Context, c *state.Call, a struct {
	Name      string   `salt:"name,required" doc:"The address."`
	Hostnames []string `salt:"hostnames,required" doc:"A name, or a list of them; none removes the address."`
}) (state.Plan, error) {
	entry := hostEntry{addr: a.Name, names: strings.Fields(strings.Join(a.Hostnames, " "))}
	if err := entry.check(); err != nil {
		return state.Plan{}, err
	}
	d, err := readHosts(ctx, c.Env)
	if err != nil {
		return state.Plan{}, err
	}
	old, wanted := strings.Join(parseHosts(d.text).entry(a.Name).names, " "), strings.Join(entry.names, " ")
	if old == wanted {
		return state.Done(fmt.Sprintf(`IP address %s already set to "%s"`, a.Name, wanted))
	}
	change := fmt.Sprintf(`%s from "%s" to "%s"`, a.Name, old, wanted)
	changes := value.NewMap(a.Name, value.NewMap("old", old, "new", wanted))
	return d.plan(setHost(d.text, entry), "", said("Would change "+change, nil), said("successfully changed "+change, changes))
}
