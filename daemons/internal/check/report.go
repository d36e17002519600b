package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/jinja"
)

// Role is the daemon that a finding is about.
type Role string

// The roles.
const (
	Master Role = "master"
	Minion Role = "minion"
	API    Role = "api"
)

var roles = []Role{Master, Minion, API}

// Support says how Brine deals with something that a site uses.
type Support string

// The kinds of support.
const (
	Unsupported Support = "unsupported"
	PythonSalt  Support = "python-salt" // runs through an installed Python Salt
	Python      Support = "python3"     // runs through plain Python
	Unread      Support = "unread"      // the site has it, and the check did not see it
	Undecided   Support = "undecided"   // only a run can tell
	Note        Support = "note"
	Native      Support = "native"
)

// supports lists them in the order of a report, the gravest first.
var supports = []Support{Unsupported, PythonSalt, Python, Unread, Undecided, Note, Native}

// Place is where something is written. Line is 0 for a whole file.
type Place struct {
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
}

// Finding is one thing that a site uses, with every place that uses it.
type Finding struct {
	Role    Role    `json:"role"`
	Support Support `json:"support"`
	Kind    string  `json:"kind"`
	Name    string  `json:"name"`
	Detail  string  `json:"detail,omitempty"`
	Places  []Place `json:"places"`
}

// Report is the result of a check.
type Report struct {
	// Verdict is the most that the site needs: native, python3, python-salt or unsupported.
	Verdict Support `json:"verdict"`
	// Needs is the verdict for each role that was checked.
	Needs map[Role]Support `json:"needs"`
	// Complete says that no finding is unread. Otherwise the verdicts hold only for what was read.
	Complete bool `json:"complete"`
	// Python and PythonSalt are what was found on this host, or empty.
	Python     string `json:"python"`
	PythonSalt string `json:"python_salt"`
	// Files counts those read in the trees.
	Files int `json:"files"`
	// Summary counts the findings of each role that was checked.
	Summary  map[Role]map[Support]int `json:"summary"`
	Findings []Finding                `json:"findings"`
}

// subject is a finding without its places.
type subject struct {
	role               Role
	support            Support
	kind, name, detail string
}

// ledger gathers findings, each place once.
type ledger map[subject]map[Place]bool

func (l ledger) add(s subject, at Place) {
	s.name = strings.ReplaceAll(s.name, jinja.Unknown, "{{…}}")
	if l[s] == nil {
		l[s] = map[Place]bool{}
	}
	if at.File != "" {
		l[s][at] = true
	}
}

func (l ledger) merge(other ledger) {
	for s, places := range other {
		l.add(s, Place{})
		for at := range places {
			l.add(s, at)
		}
	}
}

func (l ledger) report(checked []Role) *Report {
	r := &Report{Verdict: Native, Needs: map[Role]Support{}, Complete: true, Summary: map[Role]map[Support]int{}, Findings: []Finding{}}
	count := func(role Role) map[Support]int {
		if r.Summary[role] == nil {
			r.Summary[role], r.Needs[role] = map[Support]int{}, Native
			for _, s := range supports {
				r.Summary[role][s] = 0
			}
		}
		return r.Summary[role]
	}
	for _, role := range checked {
		count(role)
	}
	for s, places := range l {
		f := Finding{s.role, s.support, s.kind, s.name, s.detail, []Place{}}
		for at := range places {
			f.Places = append(f.Places, at)
		}
		slices.SortFunc(f.Places, func(a, b Place) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
		r.Findings = append(r.Findings, f)
		count(s.role)[s.support]++
		switch s.support {
		case Unread:
			r.Complete = false
		case Undecided, Note:
		default:
			r.Verdict, r.Needs[s.role] = graver(r.Verdict, s.support), graver(r.Needs[s.role], s.support)
		}
	}
	slices.SortFunc(r.Findings, func(a, b Finding) int {
		return cmp.Or(slices.Index(roles, a.Role)-slices.Index(roles, b.Role), slices.Index(supports, a.Support)-slices.Index(supports, b.Support),
			cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Detail, b.Detail))
	})
	return r
}

func graver(a, b Support) Support {
	return supports[min(slices.Index(supports, a), slices.Index(supports, b))]
}
