// Command monitoring runs a real Prometheus on a soak, and fails unless every
// query of the dashboard and the alerts in this folder finds its series.
//
//	monitoring SOAK-PROGRAM
//
// The soak plays its main scenario, and is interrupted once the queries have
// their answers. With STAY=1 nothing is asked: the soak that the environment
// describes runs to its end, and Prometheus until Ctrl-C.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/brine/brine/conformance/fleet"
)

// askInterval is the pause between rounds of queries.
const askInterval = 500 * time.Millisecond

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "Usage: monitoring SOAK-PROGRAM")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, os.Args[1], os.Getenv("STAY") == "1")
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "monitoring:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, program string, stay bool) (err error) {
	f, err := fleet.New()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	p, err := startPrometheus(ctx, f)
	if err != nil {
		return err
	}
	fmt.Println("Prometheus is at", p.url)

	soaking, interrupt := context.WithCancel(ctx)
	defer interrupt()
	soak := soakCommand(soaking, program, p.targets)
	if stay {
		soak.Stdout, soak.Stderr = os.Stdout, os.Stderr
		err := soak.Run()
		if ctx.Err() == nil {
			fmt.Printf("The soak has ended. Prometheus stays at %s until Ctrl-C.\n", p.url)
			<-ctx.Done()
		}
		return err
	}

	soak.Env = append(soak.Env, "SCENARIOS=flood", "DURATION=30s", "RESULTS="+filepath.Join(f.Root, "results"))
	var output strings.Builder
	soak.Stdout, soak.Stderr = &output, &output
	if err := soak.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = soak.Wait() // it is interrupted, and has no verdict
	}()
	err = check(ctx, p, ended)
	interrupt()
	<-ended
	if err != nil && ctx.Err() == nil {
		log, _ := os.ReadFile(p.log) // only to explain err
		fmt.Printf("--- the soak\n%s--- Prometheus\n%s", &output, log)
	}
	return err
}

// soakCommand returns a soak that cleans up after itself when ctx or this program ends.
func soakCommand(ctx context.Context, program, targets string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program)
	cmd.Env = append(cmd.Environ(), fleet.TargetsVariable+"="+targets)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = fleet.Patience
	return cmd
}

// check asks each query until it is answered, or the soak has ended.
func check(ctx context.Context, p *prometheus, ended <-chan struct{}) error {
	queries, dashboardErr := dashboardQueries()
	alerts, err := readAlerts()
	if err := errors.Join(dashboardErr, err); err != nil {
		return err
	}
	inDashboard := len(queries)
	for _, a := range alerts {
		queries = append(queries, a.queries()...)
	}
	inSelectors := len(queries) - inDashboard - len(alerts)
	for {
		var faults []error
		queries = slices.DeleteFunc(queries, func(q query) bool {
			err := p.answer(ctx, q)
			if err != nil {
				faults = append(faults, fmt.Errorf("%s: %s: %w", q.source, q.expr, err))
			}
			// An alert is asked until the last round, in which it has real series to work on.
			return err == nil && !q.mayBeEmpty
		})
		if faults == nil {
			fmt.Printf("ok: %d queries of the dashboard, and %d alerts with %d selectors\n", inDashboard, len(alerts), inSelectors)
			return nil
		}
		if !p.process.Running() {
			return errors.New("the Prometheus server has ended")
		}
		select {
		case <-ctx.Done():
			return errors.New("interrupted")
		case <-ended:
			return fmt.Errorf("the soak ended with %d queries unanswered:\n%w", len(faults), errors.Join(faults...))
		case <-time.After(askInterval):
		}
	}
}
