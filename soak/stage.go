package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/brine/brine/soak/internal/verdict"
)

// stages groups the scenarios that run at once: those that mostly wait share the
// place of the first of them, and each of the others has the machine to itself.
func stages(all []scenario) (groups [][]scenario) {
	for _, s := range all {
		if i := slices.IndexFunc(groups, func(g []scenario) bool { return s.waits && g[0].waits }); i >= 0 {
			groups[i] = append(groups[i], s)
		} else {
			groups = append(groups, []scenario{s})
		}
	}
	return groups
}

type outcome struct {
	checks []verdict.Check
	passed bool
}

// playStage runs scenarios side by side, each on a copy of a rig. The first prints
// as it goes, and what the others print follows when all have ended.
func playStage(ctx context.Context, stage []scenario, blank rig) []outcome {
	if len(stage) > 1 {
		fmt.Fprintf(blank.out, "The next %d scenarios run side by side.\n\n", len(stage))
	}
	outcomes, held := make([]outcome, len(stage)), make([]bytes.Buffer, len(stage))
	var playing sync.WaitGroup
	for i, s := range stage {
		r := blank
		if i > 0 {
			r.out = &held[i]
		}
		playing.Go(func() {
			fmt.Fprintf(r.out, "== %s, over %s\n%s\n\n", s.name, r.transport, s.about)
			checks, err := s.play(ctx, &r)
			if err != nil && ctx.Err() == nil {
				fmt.Fprintf(r.out, "FAILED: %v\n\n", err)
			}
			outcomes[i] = outcome{checks, err == nil && verdict.Pass(checks)}
		})
	}
	playing.Wait()
	for i := range held {
		fmt.Fprint(blank.out, &held[i])
	}
	return outcomes
}
