package check

import (
	"regexp"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

var (
	namePattern = regexp.MustCompile(`^[\w.` + jinja.Unknown + `]+$`)
	slotPattern = regexp.MustCompile(`__slot__:salt:([\w.` + jinja.Unknown + `]+)\(`)

	reactionKinds = []string{"local", "cmd", "runner", "wheel", "caller"}
	// openEnded are the state modules and functions that make use of any keyword.
	openEnded = strings.Fields("beacon cron.file event module pkgrepo salt.runner salt.wheel schedule test x509")
)

// A declaration is one function under one ID.
type declaration struct {
	fun  string // without a dot if it extends a state and names no function
	id   *node
	body *node
}

// declarations returns those under some IDs, and the lines that are not understood.
func declarations(ids []*node) (found []declaration, unread []*node) {
	for _, id := range ids {
		switch {
		case id.keyed && (id.key == "include" || id.key == "exclude"):
		case id.keyed && id.key == "extend":
			more, others := declarations(id.children)
			found, unread = append(found, more...), append(unread, others...)
		case id.keyed && namePattern.MatchString(unquote(id.text)):
			found = append(found, declaration{unquote(id.text), id, &node{at: id.at}})
		case id.item || id.text != "" || !id.keyed:
			unread = append(unread, id)
		default:
			for _, body := range id.children {
				// An argument may seem to lie here too, if a branch leaves out its function.
				if body.item && len(body.parents) == 1 || !body.item && (body.text != "" || !namePattern.MatchString(body.key)) {
					unread = append(unread, body)
				}
				if !body.item && namePattern.MatchString(body.key) {
					for _, fun := range functionsOf(body) {
						found = append(found, declaration{fun, id, body})
					}
				}
			}
		}
	}
	return found, unread
}

// functionsOf reads module.function, or module with the function among its arguments.
func functionsOf(body *node) (funs []string) {
	if !strings.Contains(body.key, ".") {
		for _, arg := range body.children {
			if arg.item && !arg.keyed && namePattern.MatchString(arg.key) {
				funs = append(funs, body.key+"."+arg.key)
			}
		}
	}
	if funs == nil {
		return []string{body.key}
	}
	return funs
}

func (d declaration) module() string { name, _, _ := strings.Cut(d.fun, "."); return name }

func (d declaration) isReaction() bool {
	return slices.Contains(reactionKinds, d.module()) && strings.Count(d.fun, ".") == 2
}

// names returns nodes whose values are what the state is called.
func (d declaration) names() []*node {
	if given := d.body.called("name", "names"); given != nil {
		return given
	}
	return []*node{{at: d.id.at, text: d.id.key}}
}

// runsOnMaster reports whether a file of these is a reaction or an orchestration.
func runsOnMaster(all []declaration) bool {
	return slices.ContainsFunc(all, func(d declaration) bool {
		return d.isReaction() || d.module() == "salt" && strings.Contains(d.fun, ".")
	})
}

func (r *reader) states(all []declaration, unread []*node) {
	for _, n := range unread {
		r.add(Undecided, "states", "", "a line is computed, or in a form that the check does not read", n.at)
	}
	for _, d := range all {
		switch {
		case d.isReaction():
			r.reaction(d)
		case strings.Contains(d.fun, ".") || computed(d.fun):
			r.state(d, all)
		}
		for _, arg := range d.body.children {
			if !d.isReaction() {
				r.globalArgument(arg)
			}
		}
	}
}

func (r *reader) state(d declaration, all []declaration) {
	if !r.function(stateKind, d.fun, d.body.at) {
		r.templates(d)
		return
	}
	f, _ := r.stateTable.Lookup(d.fun)
	for _, arg := range d.body.children {
		switch {
		case computed(arg.key) || strings.HasPrefix(arg.key, "*") || arg.key == "<<":
			r.add(Undecided, "arguments", "", "their names are computed", arg.at)
		case arg.item && arg.keyed:
			r.stateArgument(d, f, arg, all)
		}
	}
	r.templates(d)
	r.callsOf(d)
	if d.module() == "pkg" {
		r.add(Note, "state", "pkg", "works with apt, dnf and yum, and no other package manager", d.body.at)
	}
}

func (r *reader) stateArgument(d declaration, f *state.Function, arg *node, all []declaration) {
	name := d.fun + "(" + arg.key + ")"
	if p := parameter(&f.Signature, arg.key); p != nil {
		r.argument(d.fun, p, arg.value(), arg.at)
		return
	}
	if state.ForEngine(arg.key) || arg.key == "name" || arg.key == "names" || r.takenByAnother(d, arg, all) {
		return
	}
	switch {
	case f.KwArgs == "":
		r.add(Unsupported, "argument", name, "the state does not take it", arg.at)
	case !slices.Contains(openEnded, d.module()) && !slices.Contains(openEnded, d.fun):
		r.add(Note, "argument", name, "has no effect", arg.at)
	}
}

// takenByAnother reports whether branches put an argument under several
// functions, of which another may be the one that it is meant for.
func (r *reader) takenByAnother(d declaration, arg *node, all []declaration) bool {
	return slices.ContainsFunc(all, func(other declaration) bool {
		if other.fun == d.fun || !slices.Contains(arg.parents, other.body) {
			return false
		}
		f, ok := r.stateTable.Lookup(other.fun)
		return !ok || parameter(&f.Signature, arg.key) != nil
	})
}

func parameter(sig *module.Signature, name string) *module.Param {
	if i := slices.IndexFunc(sig.Params, func(p module.Param) bool { return p.Name == name }); i >= 0 {
		return &sig.Params[i]
	}
	return nil
}

// globalArgument reads what the engine acts on in any state.
func (r *reader) globalArgument(arg *node) {
	r.slots(arg)
	if !arg.keyed || !state.ForEngine(arg.key) {
		return
	}
	switch arg.key {
	case "aggregate":
		if value.Truthy(arg.value()) {
			r.add(Note, "global argument", arg.key, "has no effect, so the state runs on its own", arg.at)
		}
		return
	case "onlyif", "unless":
		for _, n := range append([]*node{arg}, arg.children...) {
			r.namedBy(n.called("fun"), functionKind)
		}
	}
	r.add(Native, "global argument", arg.key, "", arg.at)
}

func (r *reader) slots(n *node) {
	for _, m := range slotPattern.FindAllStringSubmatch(n.key+" "+n.text, -1) {
		r.function(functionKind, m[1], n.at)
	}
	for _, c := range n.children {
		if c.parents[0] == n {
			r.slots(c)
		}
	}
}

// namedBy judges the functions that are the values of some nodes.
func (r *reader) namedBy(nodes []*node, kind *codeKind) {
	for _, n := range nodes {
		for _, name := range n.scalars() {
			r.function(kind, name, n.at)
		}
	}
}

// callsOf judges what a state calls in its turn.
func (r *reader) callsOf(d declaration) {
	switch d.fun {
	case "module.run", "module.wait", "module.watch":
		calls := slices.DeleteFunc(slices.Clone(d.body.children), func(n *node) bool { return !strings.Contains(n.key, ".") })
		for _, call := range calls {
			fun, _, _ := strings.Cut(call.key, ":")
			r.call(functionKind, fun, keywordsOf(call), call.at)
		}
		if len(calls) == 0 {
			r.namedBy(d.names(), functionKind)
		}
	case "salt.function":
		r.as(Minion).namedBy(d.names(), functionKind)
	case "salt.runner":
		r.namedBy(d.names(), runnerKind)
	case "salt.wheel":
		r.namedBy(d.names(), wheelKind)
	case "schedule.present":
		r.namedBy(d.body.called("function"), functionKind)
		r.returners(d.body.called("returner"))
	case "beacon.present":
		r.beacon(d.body, d.names())
	}
}

func keywordsOf(call *node) jinja.Args {
	args := jinja.Args{Named: value.NewMap()}
	for _, arg := range call.children {
		if arg.keyed && !computed(arg.key) {
			args.Named.Set(arg.key, arg.value())
		}
	}
	return args
}

func (r *reader) reaction(d declaration) {
	kind, fun, _ := strings.Cut(d.fun, ".")
	switch kind {
	case "runner":
		r.function(runnerKind, fun, d.body.at)
	case "wheel":
		r.function(wheelKind, fun, d.body.at)
	case "caller":
		r.add(Unsupported, "reaction", d.fun, "use local or runner.salt.cmd", d.body.at)
	default:
		r.add(Native, "reaction", "local", "", d.body.at)
		r.as(Minion).function(functionKind, fun, d.body.at)
	}
	for _, n := range d.body.called("names") {
		r.add(Unsupported, "reaction", "names", "use a Jinja loop", n.at)
	}
}
