package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/brine/brine/framing/value"
	"github.com/brine/brine/soak/internal/load"
)

var timedOutCommands = scenario{
	name: "timeouts", waits: true,
	about: `cmd.run timeout=1 runs a shell with two children in the background, again and
again. None may outlive its job, as an orphan or as a zombie.`,
	run: runTimeouts,
}

var jobEvents = scenario{
	name: "job-events", waits: true,
	about: `Jobs call event.fire_master and mine.send, or fail: by an exception, a missing
function or a failed state. Every event, mine entry and error must arrive.`,
	run: runJobEvents,
}

func runTimeouts(ctx context.Context, r *rig) error {
	master, minion, err := r.pair(nil)
	if err == nil {
		err = load.Launch(ctx, master, minion)
	}
	if err != nil {
		return err
	}
	r.watch("minion", minion.Daemon, minionLimits)
	jobs, ended := load.Jobs{Master: master, Minions: []string{minion.ID}, Python: r.minionImpl.IsPython()}, r.tally("timeouts that left no process")
	count := max(r.scale(60), 5)
	return r.measure(ctx, func(ctx context.Context, _ time.Time) {
		load.Times(ctx, count, time.Now(), r.pace(count), func(ctx context.Context, _ int) { ended.Count(jobs.TimeOut(ctx)) })
	})
}

func runJobEvents(ctx context.Context, r *rig) error {
	master, minion, err := r.pair(nil)
	if err == nil {
		err = load.Launch(ctx, master, minion)
	}
	if err != nil {
		return err
	}
	r.watch("minion", minion.Daemon, minionLimits)
	r.watch("master", master.Daemon, masterLimits)
	events, entries, failures := r.tally("events fired and heard"), r.tally("mine entries sent and read"), r.tally("failures reported")
	count := r.scale(1000)
	return r.measure(ctx, atDesk(master, events, func(ctx context.Context, desk *load.Desk) {
		load.Times(ctx, count, time.Now(), r.pace(count), func(ctx context.Context, i int) {
			events.Count(fireMaster(ctx, desk, minion.ID, i))
			entries.Count(sendMine(ctx, desk, minion.ID, i))
			failures.Count(failJob(ctx, desk, minion.ID, i))
		})
	}))
}

func fireMaster(ctx context.Context, desk *load.Desk, id string, turn int) error {
	tag := fmt.Sprint("soak/fired/", turn)
	job, err := desk.Publish(ctx, id, "event.fire_master", value.NewMap("turn", turn), tag)
	if err != nil {
		return err
	}
	events, err := desk.Await(ctx, tag, job.ReturnTag(id))
	if err == nil && (events[tag].Map("data").Int("turn") != int64(turn) || events[job.ReturnTag(id)].Get("return") != true) {
		err = fmt.Errorf("the event and the return are %v", events)
	}
	return err
}

func sendMine(ctx context.Context, desk *load.Desk, id string, turn int) error {
	entry := fmt.Sprint("turn", turn)
	if err := desk.Expect(ctx, true, id, "mine.send", "turn", load.Keywords("mine_function", "test.echo", "text", entry)); err != nil {
		return err
	}
	return desk.Expect(ctx, value.NewMap(id, entry), id, "mine.get", id, "turn")
}

// failJob fails in one of three ways, each of which must name the cause.
func failJob(ctx context.Context, desk *load.Desk, id string, turn int) error {
	cause := fmt.Sprint("cause", turn)
	fun, args := "test.exception", []any{cause}
	switch turn % 3 {
	case 1:
		fun, args = "missing."+cause, nil
	case 2:
		fun, args = "state.single", []any{"test.fail_without_changes", cause}
	}
	ret, err := desk.Run(ctx, id, fun, args...)
	if err == nil && (ret.Int("retcode") == 0 || !strings.Contains(value.Repr(ret.Get("return")), cause)) {
		err = fmt.Errorf("%s returned %.500s", fun, ret)
	}
	return err
}
