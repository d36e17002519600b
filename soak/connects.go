package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
	"github.com/brine/brine/soak/internal/verdict"
)

var failedConnects = scenario{
	name: "failed-connects", waits: true,
	about: `A minion that may open 256 files has no master: its connections are refused, or
reset or dropped in sign-in, 1,000 times at full length. Then the master
starts, and the minion must answer unaided. Its waits between tries are cut short.`,
	run: runFailedConnects,
}

const (
	// mostRestarts bounds the dead connections, which the proxies must all keep open.
	mostRestarts = 500
	// pythonStart is the time allowed for each start of a Python minion.
	pythonStart = 5 * time.Second
)

var deadConnections = scenario{
	name: "dead-connections", waits: true,
	about: `A minion's link goes silent and the minion is killed and started again, up to 500
times. The master never sees those connections close, and must find them dead.
On TCP, where a proxy cannot play a vanished host, they close with the minion.`,
	run: runDeadConnections,
}

func runFailedConnects(ctx context.Context, r *rig) error {
	const longestWait, authTimeout, batch = 50 * time.Millisecond, 100 * time.Millisecond, 14
	master, minion, err := r.pair(fleet.Config{"recon_default": longestWait.Milliseconds(), "recon_max": longestWait.Milliseconds(), "auth_timeout": authTimeout.Seconds(), "auth_tries": 1})
	if err != nil {
		return err
	}
	minion.Wrap("prlimit", "--nofile=256", "--")
	if err := minion.Start(); err != nil {
		return err
	}
	outage, rounds := load.Outage{Master: master}, max(r.scale(24), 1) // each has three batches
	if err := waitRefused(ctx, minion, outage); err != nil {
		return err
	}
	r.watch("minion", minion.Daemon, minionLimits)
	reset, dropped := r.tally("sign-ins reset"), r.tally("sign-ins dropped")
	back := r.tally("minions that answered the master")
	return r.measure(ctx, func(ctx context.Context, _ time.Time) {
		load.Times(ctx, rounds, time.Now(), r.pace(rounds), func(ctx context.Context, _ int) {
			// Nothing outside the minion sees a refusal, so those get their time instead of a count.
			load.SleepUntil(ctx, time.Now().Add(batch*longestWait))
			reset.CountMany(batch, outage.Reset(ctx, batch))
			// A minion waits twice as long after each timeout, so every other silence outlasts its wait.
			dropped.CountMany(batch, outage.Drop(ctx, batch, authTimeout*3/2))
		})
		back.Count(errors.Join(load.Launch(ctx, master), master.WaitPing(ctx, minion)))
		// The baseline is that of a minion without a master.
		back.Fault(master.Stop(ctx))
	})
}

// waitRefused waits until a minion is trying to reach a master that is not there.
func waitRefused(ctx context.Context, minion *fleet.Minion, outage load.Outage) error {
	if !minion.Impl().IsPython() {
		return minion.WaitLog(ctx, "refused")
	}
	// Python's logs no refusal, so one of its tries is taken instead.
	ctx, cancel := context.WithTimeout(ctx, fleet.Patience)
	defer cancel()
	return outage.Reset(ctx, 1)
}

func runDeadConnections(ctx context.Context, r *rig) error {
	master, minion, err := r.pair(nil)
	if err != nil {
		return err
	}
	publish, requests, err := minion.Via(master)
	if err == nil {
		err = load.Launch(ctx, master, minion)
	}
	if err != nil {
		return err
	}
	r.watch("master", master.Daemon, verdict.Limits{Peak: masterLimits.Peak, Files: storeFiles})
	r.lingers = silenceLimit
	restarts := r.tally("restarts that were answered")
	count := r.fewerIfPython(r.minionImpl, "restarts", min(r.scale(mostRestarts), mostRestarts), int(r.duration/pythonStart))
	return r.measure(ctx, atDesk(master, restarts, func(ctx context.Context, desk *load.Desk) {
		load.Times(ctx, count, time.Now(), 0, func(ctx context.Context, _ int) {
			// On TCP the master judges a peer by keepalives alone, and a proxy's kernel answers those.
			if r.transport == fleet.ZeroMQ {
				publish.Strand()
				requests.Strand()
			}
			restarts.Count(restart(ctx, desk, minion))
		})
	}))
}

func restart(ctx context.Context, desk *load.Desk, minion *fleet.Minion) error {
	if err := errors.Join(minion.Kill(ctx), minion.Start()); err != nil {
		return err
	}
	if _, err := desk.Await(ctx, load.StartTag(minion)); err != nil {
		return fmt.Errorf("after a restart: %w", err)
	}
	return desk.Expect(ctx, true, minion.ID, "test.ping")
}
