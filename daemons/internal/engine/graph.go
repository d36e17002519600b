package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

// requisite is a kind of edge. Where a step has dependents of several kinds,
// the later kinds have more say in its order.
type requisite uint8

const (
	onfail requisite = iota
	onfailAny
	onfailAll
	require
	requireAny
	onchanges
	onchangesAny
	watch
	watchAny
	prereq
	requisiteKinds
)

func (r requisite) String() string {
	return [...]string{"onfail", "onfail_any", "onfail_all", "require", "require_any", "onchanges", "onchanges_any", "watch", "watch_any", "prereq"}[r]
}

// isRequisite reports whether an argument holds a list of references to states.
func isRequisite(key string) bool {
	for r := range requisiteKinds {
		if key == r.String() {
			return true
		}
	}
	return key == "listen" || key == "prerequired" || key == "onfail_stop"
}

// step is a chunk's place in the graph. The target of a prereq has two: a
// rehearsal, which is a test run, and later the real one.
type step struct {
	low       *value.Map
	tag       string
	rehearsal *step // of a real step, if it has one
	real      *step // of a rehearsal
	in, out   []*edge
	position  int // in the sorted graph
	progress
}

// edge says that to depends on from.
type edge struct {
	from, to *step
	kinds    []requisite
}

type graph struct {
	steps   []*step
	byTag   map[string]*step
	edges   map[[2]*step]*edge
	byRef   map[ref][]*step
	names   map[string][]string // those in byRef, by kind
	matches map[ref][]*step     // of the globs seen so far
}

func newGraph() *graph {
	return &graph{
		byTag: map[string]*step{}, edges: map[[2]*step]*edge{},
		byRef: map[ref][]*step{}, names: map[string][]string{}, matches: map[ref][]*step{},
	}
}

// add takes over a chunk. It replaces an earlier one with the same tag.
func (g *graph) add(low *value.Map) {
	tag := tagOf(low)
	if s := g.byTag[tag]; s != nil {
		s.low = low
		return
	}
	s := &step{low: low, tag: tag}
	g.steps, g.byTag[tag] = append(g.steps, s), s
	for _, kind := range []string{low.Text("state"), "id"} {
		g.file(s, kind, low.Get("name"))
		g.file(s, kind, low.Get("__id__"))
	}
	g.file(s, "sls", low.Get("__sls__"))
	for _, sls := range low.List("__sls_included_from__") {
		g.file(s, "sls", sls)
	}
}

func (g *graph) file(s *step, kind string, name any) {
	text, ok := name.(string)
	if !ok {
		return
	}
	filed := g.byRef[ref{kind, text}]
	if len(filed) == 0 {
		g.names[kind] = append(g.names[kind], text)
	} else if filed[len(filed)-1] == s {
		return
	}
	g.byRef[ref{kind, text}] = append(filed, s)
}

func isGlob(name string) bool { return strings.ContainsAny(name, "*?[]") }

// find returns the steps that r names. A glob that matches nothing is taken as it stands.
func (g *graph) find(r ref) []*step {
	if !isGlob(r.name) {
		return g.byRef[r]
	}
	found, known := g.matches[r]
	if !known {
		for _, name := range g.names[r.kind] {
			if pyre.Glob(r.name, name) {
				found = append(found, g.byRef[ref{r.kind, name}]...)
			}
		}
		if found == nil {
			found = g.byRef[r]
		}
		g.matches[r] = found
	}
	return found
}

func (g *graph) connect(from, to *step, kind requisite) {
	e := g.edges[[2]*step{from, to}]
	if e == nil {
		e = &edge{from: from, to: to}
		g.edges[[2]*step{from, to}] = e
		from.out, to.in = append(from.out, e), append(to.in, e)
	}
	if !slices.Contains(e.kinds, kind) {
		e.kinds = append(e.kinds, kind)
	}
}

// depend records one requisite of s.
func (g *graph) depend(s *step, kind requisite, target *step) {
	if kind != prereq {
		if s.rehearsal != nil {
			g.connect(target, s.rehearsal, kind)
		}
		g.connect(target, s, kind)
		return
	}
	s.low.Set("__prerequiring__", true)
	g.rehearse(target)
	g.connect(target.rehearsal, s, prereq)
	g.connect(s, target, require)
	if s.rehearsal != nil {
		g.connect(target.rehearsal, s.rehearsal, prereq)
	}
}

// rehearse gives s a rehearsal, which needs what s needs.
func (g *graph) rehearse(s *step) {
	if s.rehearsal != nil {
		return
	}
	s.low.Set("__prereq__", true)
	s.rehearsal = &step{low: s.low, tag: s.tag + "_|-__prereq_test__", real: s}
	g.steps = append(g.steps, s.rehearsal)
	for _, e := range s.in {
		for _, kind := range e.kinds {
			if kind != prereq {
				g.connect(e.from, s.rehearsal, kind)
			}
		}
	}
}

// link adds the edges of every chunk, and reports the first fault of each.
func (c compiler) link(g *graph) (errs []string) {
	for _, s := range g.steps { // not the rehearsals, which are added meanwhile
		if !c.watches(s.low.Text("state")) {
			rename(s.low, watch, require)
			rename(s.low, watchAny, requireAny)
		}
		if fault := c.linkStep(g, s); fault != "" {
			errs = append(errs, fault)
		}
	}
	return errs
}

func rename(low *value.Map, from, to requisite) {
	if refs, ok := low.Delete(from.String()); ok {
		low.Set(to.String(), joined(low.Get(to.String()), refs))
	}
}

func (c compiler) linkStep(g *graph, s *step) (fault string) {
	where := func() string {
		return fmt.Sprintf("in state [%s] in SLS [%s]", value.Str(s.low.Get("name")), value.Str(s.low.Get("__sls__")))
	}
	for _, kind := range [...]requisite{require, requireAny, watch, watchAny, prereq, onfail, onfailAny, onfailAll, onchanges, onchangesAny} {
		items := listOf(s.low.Get(kind.String()))
		if len(items) == 0 || c.disabled(kind.String()) {
			continue
		}
		for _, item := range items {
			r, name := refOf(item)
			if name == nil {
				continue
			}
			if _, isText := name.(string); !isText {
				return fmt.Sprintf("Requisite [%s: %s] %s must have a string as the value", kind, r.kind, where())
			}
			targets := g.find(r)
			if len(targets) == 0 && (r.kind != "sls" || !isGlob(r.name)) {
				return fmt.Sprintf("Referenced state does not exist for requisite [%s: (%s: %s)] %s", kind, r.kind, r.name, where())
			}
			for _, target := range targets {
				g.depend(s, kind, target)
			}
		}
	}
	return ""
}

// refOf reads one item of a requisite's list. It also returns the name as written.
func refOf(item any) (ref, any) {
	kind, name, ok := entry(item)
	if !ok {
		kind, name = "id", item
	}
	kind, _, _ = strings.Cut(kind, ".")
	return ref{kind, value.Str(name)}, name
}
