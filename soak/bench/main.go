// Command bench measures Brine and Python Salt side by side, from outside, and
// fails on a wrong answer or a missed target. docs/performance.md has the
// method. The environment configures it:
//
//	BENCHES    names, separated by commas or spaces; all of them
//	ROUNDS     measurements of each figure; 5
//	TRANSPORT  zeromq or tcp; zeromq
//	MINIONS    the larger simulated fleet; 9000
//	ALONE      1 leaves Python Salt out
//	PROFILE    1 saves CPU and heap profiles of Brine's daemons
//	SMOKE      1 runs Brine alone on tiny counts, and judges answers but no target
//	RESULTS    the folder for the JSON file and the profiles; soak/results
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/sim"
)

// A bench is one kind of work, done on daemons of its own.
type bench struct {
	name, about string
	run         func(context.Context, *rig) error
}

var benches = []bench{
	eventsBench,
	returnsBench,
	pillarBench,
	filesBench,
	signInsBench,
	pingBench,
	highstateBench,
	apiBench,
	fleetBench,
	statesGrowth,
	filesGrowth,
	pillarGrowth,
}

func main() {
	sim.Main()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, os.Getenv, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, getenv func(string) string, out io.Writer) error {
	opts, err := readOptions(getenv)
	if err != nil {
		return err
	}
	base := rig{options: opts, out: out}
	if base.brine, err = fleet.Brine(); err != nil {
		return err
	}
	base.impls = []fleet.Impl{base.brine}
	if !opts.alone {
		python, err := fleet.Python3008()
		if err != nil {
			return fmt.Errorf("%w; ALONE=1 does without it", err)
		}
		base.impls = append(base.impls, python)
	}
	all := newReport(ctx, opts)
	base.stem = filepath.Join(opts.results, fmt.Sprintf("bench-%s-%d", all.Began.Format("20060102-150405"), os.Getpid()))
	if err := os.MkdirAll(opts.results, 0o755); err != nil {
		return err
	}
	fmt.Fprintf(out, "Brine %s on %s, over %s. Each figure is a median, with its lowest and highest round.\n\n", all.Version, all.Machine, all.Transport)
	for i, b := range opts.benches {
		fmt.Fprintf(out, "[%d/%d] %s: %s\n", i+1, len(opts.benches), b.name, b.about)
		o := play(ctx, b, base)
		if ctx.Err() != nil {
			fmt.Fprintln(out)
			return errors.New("interrupted, so there is no verdict")
		}
		o.print(out)
		all.Benches = append(all.Benches, o)
	}
	all.printSizing(out)
	if err := all.save(base.stem + ".json"); err != nil {
		return err
	}
	fmt.Fprintf(out, "The run took %v. Its figures are in %s.json.\n", time.Since(all.Began).Round(time.Second), base.stem)
	return all.verdict(out)
}

// play runs one bench in a fleet of its own.
func play(ctx context.Context, b bench, r rig) outcome {
	o := outcome{Name: b.name, About: b.about}
	r.stem += "-" + b.name
	var err error
	if r.fleet, err = fleet.New(); err == nil {
		if r.profile {
			r.fleet.Monitor()
		}
		if err = b.run(ctx, &r); err != nil && ctx.Err() == nil {
			fmt.Fprintf(r.out, "\n%s", r.fleet.Logs(10))
		}
		err = errors.Join(err, r.fleet.Close())
	}
	if err != nil {
		o.Error = err.Error()
	}
	for _, f := range r.figures {
		f.summarise(!r.smoke && err == nil)
	}
	o.Figures = r.figures
	return o
}
