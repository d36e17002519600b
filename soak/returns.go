package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
	"github.com/brine/brine/soak/internal/verdict"
)

const (
	crowd       = 200
	returnSize  = 1_000_000
	pythonCrowd = 10
	// A few returns are each held as sent, decoded and packed again, and the heap
	// doubles between collections. Many are held to the default request_buffer_size.
	returnCopies  = 8
	requestBuffer = 256 << 20
	busBacklog    = 32 << 20 // ipc_write_buffer, for what salt has yet to read
)

var falseNoReturn = scenario{
	name: "no-return", waits: true,
	about: `Up to 200 minions run a state of up to a minute with a return of 1 MB, and one is
killed meanwhile. With its default timeouts, salt must print every other result,
name that one alone as missing, and not exit with 0. Each must have run once.`,
	run: runNoReturn,
}

var lostResult = scenario{
	name: "lost-result", waits: true,
	about: `The master is killed during a job of up to 20 s, and returns up to a minute later.
The job must have run once, and its result must reach the job cache.`,
	run: runLostResult,
}

// slowState notes each of its runs in the minion's root_dir, waits, and prints size bytes.
func slowState(wait time.Duration, size int) map[string]string {
	return map[string]string{"slow.sls": fmt.Sprintf(`slow:
  cmd.run:
    - name: echo ran >>runs; sleep %.1f; head -c %d /dev/zero | tr '\0' x
    - cwd: {{ opts['root_dir'] }}
`, wait.Seconds(), size)}
}

// checkSlowState checks a minion's return, and that it has run the state once.
func checkSlowState(n *fleet.Minion, ret any, size int) error {
	changes, err := load.Changes(ret, 1)
	if err == nil && changes["slow"]["stdout"] != strings.Repeat("x", size) {
		err = fmt.Errorf("the output is %.200s", fmt.Sprint(changes))
	}
	return errors.Join(err, ranOnce(n))
}

func runsOf(n *fleet.Minion) string { return filepath.Join(n.Dir, "runs") }

func ranOnce(n *fleet.Minion) error { return load.CheckFile(runsOf(n), "ran\n") }

func untilBegun(ctx context.Context, n *fleet.Minion) error {
	return n.Wait(ctx, "the state to begin", func(context.Context) error { return ranOnce(n) })
}

// startCrowd starts minions that share a key, since making one takes longer than the rest of a start.
func (r *rig) startCrowd(ctx context.Context, count int) (*fleet.Master, []*fleet.Minion, error) {
	master, first, err := r.pair(nil)
	if err == nil {
		err = load.Launch(ctx, master, first)
	}
	if err != nil {
		return nil, nil, err
	}
	minions := []*fleet.Minion{first}
	for len(minions) < count {
		n, err := master.Minion(r.minionImpl, fmt.Sprint("minion", len(minions)), nil)
		if err == nil {
			err = n.CopyKey(first.Daemon)
		}
		if err != nil {
			return nil, nil, err
		}
		minions = append(minions, n)
	}
	return master, minions, load.Join(ctx, master, minions[1:]...)
}

func runNoReturn(ctx context.Context, r *rig) error {
	master, minions, err := r.startCrowd(ctx, r.fewerIfPython(r.minionImpl, "minions", min(r.scale(crowd), crowd), pythonCrowd))
	if err != nil {
		return err
	}
	wait := r.shorten(time.Minute)
	if err := load.WriteTree(master.FileRoot, slowState(wait, returnSize)); err != nil {
		return err
	}
	fmt.Fprintf(r.out, "  %d minions run a state of %v.\n", len(minions), wait)
	victim, survivors := minions[0], minions[1:]
	r.watch("master", master.Daemon, verdict.Limits{Peak: min(20*verdict.MB+int64(len(minions))*returnCopies*returnSize, requestBuffer+busBacklog), Files: storeFiles})
	r.watch(survivors[0].ID, survivors[0].Daemon, verdict.Limits{Peak: minionLimits.Peak})
	results, missing := r.tally("results of states run once"), r.tally("killed minions reported missing")
	return r.measure(ctx, func(ctx context.Context, _ time.Time) {
		missing.Fault(errors.Join(untilBegun(ctx, victim), victim.Kill(ctx)))
	}, func(ctx context.Context, _ time.Time) {
		var returns map[string]any
		printed, err := master.Run(ctx, "salt", "--out=json", "*", "state.apply", "slow")
		if err == nil {
			err = printed.JSON(&returns)
		}
		if err != nil {
			results.Fault(fmt.Errorf("%.1000s", err.Error()))
			return
		}
		for _, n := range survivors {
			results.Count(checkSlowState(n, returns[n.ID], returnSize))
		}
		if said := fmt.Sprint(returns[victim.ID]); printed.Code == 0 || !strings.Contains(said, "did not return") {
			err = fmt.Errorf("salt exited with %d, and said of it: %.200s", printed.Code, said)
		}
		missing.Count(err)
	})
}

func runLostResult(ctx context.Context, r *rig) error {
	master, minion, err := r.pair(fleet.DefaultRetries())
	if err != nil {
		return err
	}
	const size = 100
	if err := errors.Join(load.WriteTree(master.FileRoot, slowState(r.shorten(20*time.Second), size)), load.Launch(ctx, master, minion)); err != nil {
		return err
	}
	r.watch("minion", minion.Daemon, verdict.Limits{Peak: minionLimits.Peak})
	stored, jobs := r.tally("results stored after an outage"), load.Jobs{Master: master}
	outlive := func(ctx context.Context) error {
		jid, err := beginSlowState(ctx, master, minion)
		if err != nil {
			return err
		}
		if err := master.Kill(ctx); err != nil {
			return err
		}
		load.SleepUntil(ctx, time.Now().Add(r.shorten(time.Minute)))
		if err := load.Launch(ctx, master); err != nil {
			return err
		}
		return master.Wait(ctx, "the result", func(ctx context.Context) error {
			returns, err := jobs.Stored(ctx, jid)
			return errors.Join(err, checkSlowState(minion, returns[minion.ID], size))
		})
	}
	return r.measure(ctx, func(ctx context.Context, _ time.Time) {
		for range max(r.scale(1), 1) {
			stored.Count(outlive(ctx))
		}
	})
}

func beginSlowState(ctx context.Context, master *fleet.Master, minion *fleet.Minion) (jid string, err error) {
	if err := os.RemoveAll(runsOf(minion)); err != nil {
		return "", err
	}
	desk, err := load.OpenDesk(ctx, master)
	if err != nil {
		return "", err
	}
	defer desk.Close()
	job, err := desk.Publish(ctx, minion.ID, "state.apply", "slow")
	if err != nil {
		return "", err
	}
	return job.JID, untilBegun(ctx, minion)
}
