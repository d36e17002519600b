// Command soak puts real masters, minions and APIs under load on loopback, and
// fails if a daemon grows or any work is lost. The environment configures it:
//
//	DURATION   how long each scenario keeps up its load, and what scales its counts; 2m
//	SCENARIOS  names, separated by commas or spaces; all of them
//	TRANSPORT  zeromq or tcp; zeromq
//	MASTER, MINION, API
//	           brine, or 3008 or 3006 for that release of Python Salt; brine
//	COMPARE    3008 or 3006, to play each scenario again on Python Salt alone
//	SEED       a number that chooses the moments of the kills; 1
//	RESULTS    the folder for the reports; soak/results
//	BRINE_BIN  the folder of Brine's programs; they are built if it is unset
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/brine/brine/soak/internal/result"
	"github.com/brine/brine/soak/internal/sim"
	"github.com/brine/brine/soak/internal/verdict"
)

func main() {
	sim.Main()
	// The daemons serve profiles only to be asked for a collection, which needs no samples.
	if settings := os.Getenv("GODEBUG"); !strings.Contains(settings, "memprofilerate=") {
		_ = os.Setenv("GODEBUG", strings.TrimPrefix(settings+",memprofilerate=0", ",")) // fails only on a bad name
	}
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
	// An hour's figures must not be lost to a folder that cannot be written.
	if err := os.MkdirAll(opts.results, 0o755); err != nil {
		return fmt.Errorf("RESULTS: %w", err)
	}
	run := result.Run{Began: time.Now(), Duration: opts.duration, Transport: string(opts.transport), Version: result.Version(ctx), Machine: result.Machine()}
	var data, page string
	all := plan(opts)
	for i, s := range all {
		fmt.Fprintf(out, "Stage %d of %d, after %v: %s.\n\n", i+1, len(all), time.Since(run.Began).Truncate(time.Second), s)
		run.Scenarios = append(run.Scenarios, s.play(ctx, out)...)
		run.Unfinished = i+1 < len(all) || ctx.Err() != nil
		if data, page, err = run.Save(opts.results); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return fmt.Errorf("interrupted, so there is no verdict; what was measured is in %s", page)
		}
	}
	run.Summary(out)
	fmt.Fprintf(out, "\nThe report is %s, and its figures are in %s.\n", page, data)
	return conclude(run.Scenarios)
}

// conclude fails unless every scenario passed, apart from those played for comparison.
func conclude(played []result.Scenario) error {
	var failed []string
	for _, s := range played {
		if !s.Reference && (s.Error != "" || !verdict.Pass(s.Checks)) {
			failed = append(failed, s.Name)
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("failed: %s", strings.Join(failed, ", "))
	}
	return nil
}
