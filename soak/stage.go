package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/brine/brine/soak/internal/result"
)

// sideBySide is how many paced scenarios two processors carry with time to spare.
const sideBySide = 10

// A stage is the scenarios that run at once.
type stage struct {
	options
	reference bool // it is played only for comparison
}

// plan orders the run. Scenarios that mostly wait share a stage, unless Python
// Salt plays a role, and each of the others has the machine to itself.
func plan(o options) (all []stage) {
	add := func(s scenario, on impls, reference bool) {
		alone := stage{o, reference}
		alone.scenarios, alone.impls = []scenario{s}, on
		all = append(all, alone)
	}
	for _, s := range o.scenarios {
		s.waits = s.waits || s.paced && o.judgesGrowth()
		i := slices.IndexFunc(all, func(other stage) bool {
			// A short run has no pace to keep, and is over soonest if all wait at once.
			return other.scenarios[0].waits && (len(other.scenarios) < sideBySide || !o.judgesGrowth())
		})
		if s.waits && i >= 0 && len(o.pythonRoles()) == 0 {
			all[i].scenarios = append(all[i].scenarios, s)
		} else {
			add(s, o.impls, false)
		}
	}
	if python := o.compare; python != nil {
		for _, s := range o.scenarios {
			if !s.brineOnly {
				add(s, impls{*python, *python, *python}, true)
			}
		}
	}
	return all
}

func (s stage) String() string {
	var names []string
	for _, each := range s.scenarios {
		names = append(names, each.name)
	}
	text := strings.Join(names, ", ")
	if roles := s.pythonRoles(); len(roles) > 0 {
		text += ", with Python Salt as " + strings.Join(roles, " and ")
	}
	return text
}

// play runs the scenarios side by side. The first prints as it goes, and what the
// others print follows when all have ended.
func (s stage) play(ctx context.Context, out io.Writer) []result.Scenario {
	played, held := make([]result.Scenario, len(s.scenarios)), make([]bytes.Buffer, len(s.scenarios))
	var playing sync.WaitGroup
	for i, each := range s.scenarios {
		r := &rig{options: s.options, out: out}
		if i > 0 {
			r.out = &held[i]
		}
		playing.Go(func() {
			played[i] = each.play(ctx, r)
			played[i].Reference = s.reference
		})
	}
	playing.Wait()
	for i := range held {
		fmt.Fprint(out, &held[i])
	}
	return played
}
