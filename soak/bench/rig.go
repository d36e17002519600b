package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/brine/brine/conformance/fleet"
)

// patience bounds one round.
const patience = 10 * time.Minute

// A rig is what one bench runs on, and collects its figures.
type rig struct {
	options
	brine fleet.Impl
	impls []fleet.Impl // Brine, and then Python Salt unless that is left out
	fleet *fleet.Fleet
	out   io.Writer
	stem  string // how the names of its files begin

	figures []*figure
}

// A note takes one measurement.
type note func(*measure, float64)

// A side is one of the things that a bench compares.
type side struct {
	name    string
	round   func(context.Context, note) error
	daemons []*fleet.Daemon // to profile
}

// compare prepares a side for each implementation, and alternates them and any others.
func (r *rig) compare(ctx context.Context, prepare func(context.Context, fleet.Impl) (side, error), others ...side) error {
	var sides []side
	for _, impl := range r.impls {
		name := brineSide
		if impl.IsPython() {
			name = pythonSide
		}
		s, err := prepare(ctx, impl)
		if err != nil {
			return fmt.Errorf("preparing %s: %w", name, err)
		}
		s.name = name
		sides = append(sides, s)
	}
	return r.alternate(ctx, append(sides, others...)...)
}

// alternate gives the sides a round each to warm up, and then the measured
// rounds. Their order is reversed each time, so that a drift favours none.
func (r *rig) alternate(ctx context.Context, sides ...side) error {
	fmt.Fprint(r.out, "  warm-up")
	order := slices.Clone(sides)
	for round := 0; round <= r.rounds; round++ {
		if round > 0 {
			fmt.Fprintf(r.out, " %d", round)
		}
		if round > 1 {
			slices.Reverse(order)
		}
		for _, s := range order {
			take := r.noteFor(s.name)
			if round == 0 {
				take = discard
			}
			if err := s.play(ctx, take); err != nil {
				return err
			}
		}
	}
	fmt.Fprintln(r.out)
	for _, s := range sides {
		if err := r.saveProfiles(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func discard(*measure, float64) {}

func (s side) play(ctx context.Context, take note) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := s.round(ctx, take); err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	return nil
}

func (r *rig) noteFor(side string) note {
	return func(m *measure, v float64) {
		i := slices.IndexFunc(r.figures, func(f *figure) bool { return f.measure == m })
		if i < 0 {
			i, r.figures = len(r.figures), append(r.figures, &figure{measure: m})
		}
		r.figures[i].add(side, v)
	}
}
