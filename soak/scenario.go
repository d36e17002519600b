package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
	"github.com/brine/brine/soak/internal/result"
	"github.com/brine/brine/soak/internal/verdict"
	"github.com/brine/brine/soak/internal/watch"
)

const (
	// restPatience is how long daemons have to get back to their baselines.
	restPatience = time.Minute
	// silenceLimit is how long a master takes to find a silent peer dead.
	silenceLimit = 45 * time.Second
	// storeFiles is what the master's store may add: a database and a log for
	// each of four readers.
	storeFiles = 8
)

var (
	minionLimits = verdict.Limits{Peak: 20 * verdict.MB, Growth: 2 * verdict.MB}
	masterLimits = verdict.Limits{Peak: 60 * verdict.MB, Growth: 4 * verdict.MB, Files: storeFiles}
)

// spareThreads lets every processor be busy while some threads are in system calls.
var spareThreads = runtime.NumCPU() + 8

// A scenario is a named load on a fleet of its own.
type scenario struct {
	name, about string
	// A scenario that mostly waits runs side by side with the others that do. A paced
	// one does so only in a run that is long enough to spread its load.
	waits, paced bool
	// brineOnly says that the master cannot be Python's, so there is nothing to compare.
	brineOnly bool
	// run starts daemons, tells the rig to watch them, and calls measure once;
	// or, with no daemon to watch, only tallies its work.
	run func(context.Context, *rig) error
}

// A rig is one run of a scenario.
type rig struct {
	options
	out   io.Writer
	fleet *fleet.Fleet

	subjects []watch.Subject
	tallies  []*load.Tally // the first is shown as progress
	series   []verdict.Series
	lingers  time.Duration // for how long the load's effects outlast it
}

// play runs the scenario, and prints its results.
func (s scenario) play(ctx context.Context, r *rig) result.Scenario {
	played := result.Scenario{
		Name: s.name, About: strings.ReplaceAll(s.about, "\n", " "),
		Master: r.masterImpl.Name, Minion: r.minionImpl.Name, API: r.apiImpl.Name,
	}
	fmt.Fprintf(r.out, "== %s, over %s\n%s\n\n", s.name, r.transport, s.about)
	err := s.onFleet(ctx, r, &played)
	switch {
	case ctx.Err() != nil:
		played.Error, played.Checks = result.Interrupted, nil
	case err != nil:
		played.Error = err.Error()
		fmt.Fprintf(r.out, "  FAILED: %v\n\n", err)
	}
	return played
}

// onFleet runs the scenario on a new fleet, judges it unless it ended early, and
// removes the fleet.
func (s scenario) onFleet(ctx context.Context, r *rig, played *result.Scenario) (err error) {
	if r.fleet, err = fleet.New(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.fleet.Close()) }()
	r.fleet.MonitorAs(s.name)
	err = s.run(ctx, r)
	played.Series = r.series
	for _, t := range r.tallies {
		played.Work = append(played.Work, t.Work())
	}
	if err == nil && ctx.Err() == nil {
		played.Checks = report(r.out, played.Series, played.Work)
	}
	if ctx.Err() == nil && !verdict.Pass(played.Checks) {
		fmt.Fprintln(r.out, r.fleet.Logs(10))
	}
	return err
}

// pair configures a master and one minion, and starts neither.
func (r *rig) pair(settings fleet.Config) (*fleet.Master, *fleet.Minion, error) {
	master, err := r.fleet.Master(r.masterImpl, r.transport, nil)
	if err != nil {
		return nil, nil, err
	}
	minion, err := master.Minion(r.minionImpl, "minion", settings)
	return master, minion, err
}

func (r *rig) watch(name string, d *fleet.Daemon, limits verdict.Limits) {
	limits.Threads = spareThreads
	r.subjects = append(r.subjects, watch.Subject{Name: name, Role: d.Role(), Impl: d.Impl().Name, Limits: limits, Probe: d.Probe()})
}

// tally returns a count of work that the verdict will check.
func (r *rig) tally(name string) *load.Tally {
	t := load.NewTally(name)
	r.tallies = append(r.tallies, t)
	return t
}

// A driver puts load on the fleet, and tallies it. A timed one stops at until.
type driver func(ctx context.Context, until time.Time)

// measure samples the watched daemons when idle, while the drivers run side by
// side, and when they have stopped.
func (r *rig) measure(ctx context.Context, drivers ...driver) error {
	w, err := watch.Idle(ctx, r.subjects...)
	if err != nil {
		return err
	}
	defer func() { r.series = w.Series }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	until, done := time.Now().Add(r.duration), make(chan struct{})
	go func() {
		defer close(done)
		var running sync.WaitGroup
		for _, drive := range drivers {
			running.Go(func() { drive(ctx, until) })
		}
		running.Wait()
	}()
	every := min(max(r.duration/12, 5*time.Second), time.Minute)
	next := every
	err = w.During(ctx, r.duration, done, func(elapsed time.Duration) {
		if elapsed >= next {
			next += every
			r.progress(elapsed, w.Series[0])
		}
	})
	if err != nil {
		cancel()
		<-done
		return err
	}
	fmt.Fprintf(r.out, "  The load ran for %.1f s.", w.Series[0].Length.Seconds())
	took, err := w.Rest(ctx, r.lingers+restPatience)
	fmt.Fprintf(r.out, " The figures at rest are from %.1f s later.\n\n", took.Seconds())
	return err
}

func (r *rig) progress(elapsed time.Duration, s verdict.Series) {
	now, work := s.Load[len(s.Load)-1], r.tallies[0].Work()
	fmt.Fprintf(r.out, "  %6v  %s %s, %d descriptors;  %s: %d", elapsed.Truncate(time.Second),
		s.Name, verdict.Megabytes(now.RSS), now.Descriptors, work.Name, work.Done)
	for _, t := range r.tallies {
		if work := t.Work(); work.Fault != "" {
			fmt.Fprintf(r.out, ";  FAULT in %s: %.100q", work.Name, work.Fault)
		}
	}
	fmt.Fprintln(r.out)
}

// atDesk returns a driver that has a desk at the master while it runs.
func atDesk(master *fleet.Master, faults *load.Tally, drive func(context.Context, *load.Desk)) driver {
	return func(ctx context.Context, _ time.Time) {
		desk, err := load.OpenDesk(ctx, master)
		if faults.Fault(err); err == nil {
			defer desk.Close()
			drive(ctx, desk)
		}
	}
}

// then returns a driver that calls last once d has ended.
func (d driver) then(last func()) driver {
	return func(ctx context.Context, until time.Time) {
		defer last()
		d(ctx, until)
	}
}
