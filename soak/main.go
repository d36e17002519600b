// Command soak puts Brine's real programs under load on loopback, and fails if a
// daemon grows or any work is lost. The environment configures it:
//
//	DURATION   how long each timed scenario keeps up its load, and what scales the counts; 2m
//	SCENARIOS  names, separated by commas or spaces; all of them
//	TRANSPORT  zeromq or tcp; zeromq
//	BRINE_BIN  the folder of the programs; they are built if it is unset
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/result"
	"github.com/brine/brine/soak/internal/verdict"
)

// minDuration leaves time for a stall and for a few commits.
const minDuration = 15 * time.Second

type options struct {
	duration  time.Duration
	scenarios []scenario
	transport fleet.Transport
}

// fullDuration is the DURATION at which the scenarios have their full counts.
const fullDuration = 2 * time.Minute

// scale returns a full count in proportion to the duration. A run too short to
// show growth is a quick check, and gets a third of that.
func (o options) scale(full int) int {
	n := int(float64(full) * o.duration.Seconds() / fullDuration.Seconds())
	if !o.judgesGrowth() {
		return n / 3
	}
	return n
}

// pace returns the time for each of n steps: they are spread over a run that is
// long enough to show growth, and otherwise follow each other at once.
func (o options) pace(n int) time.Duration {
	if !o.judgesGrowth() {
		return 0
	}
	return o.duration / time.Duration(n)
}

// shorten returns a wait in proportion to the duration, and at most in full.
func (o options) shorten(full time.Duration) time.Duration {
	return min(full, time.Duration(float64(full)*o.duration.Seconds()/fullDuration.Seconds()))
}

// judgesGrowth says whether it is worth keeping a counted load up for the whole duration.
func (o options) judgesGrowth() bool { return o.duration >= verdict.MinLoad }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	var err error
	if len(os.Args) > 1 && os.Args[1] == silentResolverMode {
		err = timeWithSilentResolver(ctx, os.Args[2:], os.Stdout)
	} else {
		err = soak(ctx, os.Getenv, os.Stdout)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

func soak(ctx context.Context, getenv func(string) string, out io.Writer) error {
	opts, err := readOptions(getenv)
	if err != nil {
		return err
	}
	brine, err := fleet.Brine()
	if err != nil {
		return err
	}
	var all []verdict.Check
	var failed []string
	for _, stage := range stages(opts.scenarios) {
		outcomes := playStage(ctx, stage, rig{options: opts, brine: brine, impls: impls{brine, brine, brine}, out: out})
		if ctx.Err() != nil {
			return errors.New("interrupted, so there is no verdict")
		}
		for i, o := range outcomes {
			if !o.passed {
				failed = append(failed, stage[i].name)
			}
			all = append(all, o.checks...)
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("failed: %s", strings.Join(failed, ", "))
	}
	fmt.Fprintf(out, "The soak passed: %s.\n", result.Count(all))
	return nil
}

func readOptions(getenv func(string) string) (o options, err error) {
	text := cmp.Or(getenv("DURATION"), "2m")
	if o.duration, err = time.ParseDuration(text); err != nil || o.duration < minDuration {
		return o, fmt.Errorf("DURATION is %q; give a time of at least %v, such as 30s, 2m or 1h", text, minDuration)
	}
	o.transport = cmp.Or(fleet.Transport(getenv("TRANSPORT")), fleet.ZeroMQ)
	if o.transport != fleet.ZeroMQ && o.transport != fleet.TCP {
		return o, fmt.Errorf("TRANSPORT is %q; give zeromq or tcp", o.transport)
	}
	var known []string
	for _, s := range scenarios {
		known = append(known, s.name)
	}
	for _, name := range strings.Fields(strings.ReplaceAll(getenv("SCENARIOS"), ",", " ")) {
		i := slices.Index(known, name)
		if i < 0 {
			return o, fmt.Errorf("SCENARIOS names %q; choose from %s", name, strings.Join(known, ", "))
		}
		o.scenarios = append(o.scenarios, scenarios[i])
	}
	if len(o.scenarios) == 0 {
		o.scenarios = scenarios
	}
	return o, nil
}
