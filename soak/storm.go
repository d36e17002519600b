package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
	"github.com/brine/brine/soak/internal/sim"
	"github.com/brine/brine/soak/internal/verdict"
)

const (
	stormMinions = 3000
	// mostStormMinions have their two connections each within 20,000 descriptors.
	mostStormMinions = 9000
	// stormSignIns is how many sign-ins the master may answer for each minion, and
	// stormTries how many may be sent: a minion that has waited 35 s asks again.
	stormSignIns = 1.25
	stormTries   = 2
	// stormBytes is the memory that each minion may add during a storm.
	stormBytes = 20_000
	// commandPatience is how long a command may take during one.
	commandPatience = 10 * time.Second
)

var signInStorm = scenario{
	name: "sign-in-storm",
	about: `The master of 3,000 minions, at full length, restarts. Then a key is deleted. Each
time all must answer a ping after about one sign-in each, while commands keep
working, and the deleted minion must get no job.`,
	run: runStorm,
}

// A storm is a fleet that is made to sign in again.
type storm struct {
	master                     *fleet.Master
	minions                    *sim.Fleet
	answers, signIns, commands *load.Tally
}

func runStorm(ctx context.Context, r *rig) error {
	count := min(max(r.scale(stormMinions), 20), mostStormMinions)
	ids := append(sim.IDs("sim", count), "deleted")
	master, fleets, err := r.simulate(ctx, fleet.Config{"auto_accept": false}, ids, ids[:count], ids[count:])
	defer fleets.close()
	if err != nil {
		return err
	}
	s := storm{master, fleets[0], r.tally("minions that answered"), r.tally("storms of about one sign-in each"), r.tally("commands during the storms")}
	deleted, shutOut := fleets[1], r.tally("deleted minions that were shut out")

	// A watch cannot span a restart, so this storm comes before it.
	before, err := s.minions.Counts(ctx)
	if err == nil {
		err = errors.Join(master.Restart(ctx), master.WaitReady(ctx))
	}
	if err != nil {
		return err
	}
	s.weather(ctx, before, func(id string, c sim.Counts) bool { return c.Ready && c.SignIns > before[id].SignIns })
	if err := deleted.Wait(ctx, "back", func(_ string, c sim.Counts) bool { return c.Ready && c.SignIns > 1 }); err != nil {
		return err
	}

	r.watch("master", master.Daemon, verdict.Limits{Peak: masterLimits.Peak + int64(count)*stormBytes, Files: storeFiles})
	return r.measure(ctx, func(ctx context.Context, _ time.Time) {
		before, err := s.minions.Counts(ctx)
		if err == nil {
			_, err = succeed(ctx, master, "salt-key", "-y", "-d", deleted.IDs[0])
		}
		if shutOut.Fault(err); err != nil {
			return
		}
		s.weather(ctx, before, func(string, sim.Counts) bool { return true })
		// Those pings left it out by name, and this one does not.
		_, err = succeed(ctx, master, "salt", "--async", "*", "test.ping")
		shutOut.Count(errors.Join(err, deleted.Wait(ctx, "refused, and without a job", func(_ string, c sim.Counts) bool { return c.Refused && c.Jobs == 0 })))
	})
}

// weather pings the minions once all are ready, keeps commands going until they
// have answered, and counts their sign-ins since before.
func (s storm) weather(ctx context.Context, before map[string]sim.Counts, ready func(string, sim.Counts) bool) {
	raging, calm := context.WithCancel(ctx)
	var operator sync.WaitGroup
	operator.Go(func() {
		for began := time.Now(); ; began = time.Now() {
			s.commands.Count(s.command(ctx, "salt-key", "-L"))
			s.commands.Count(s.command(ctx, "salt-run", "test.arg", "1"))
			s.commands.Count(s.command(ctx, "salt", "--async", s.minions.IDs[0], "test.ping"))
			if load.SleepUntil(raging, began.Add(2*time.Second)); raging.Err() != nil {
				return
			}
		}
	})
	err := s.minions.Wait(ctx, "back", ready)
	if s.answers.Fault(err); err == nil {
		s.ping(ctx)
	}
	calm()
	operator.Wait()
	after, err := s.minions.Counts(ctx)
	s.signIns.Count(errors.Join(err, checkSignIns(before, after)))
}

func (s storm) command(ctx context.Context, program string, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, commandPatience)
	defer cancel()
	_, err := succeed(ctx, s.master, program, args...)
	return err
}

func (s storm) ping(ctx context.Context) {
	answers := map[string]any{}
	result, err := succeed(ctx, s.master, "salt", "--out=json", "-t", "120", "sim-*", "test.ping")
	s.answers.Fault(errors.Join(err, result.JSON(&answers)))
	for _, id := range s.minions.IDs {
		if answers[id] == true {
			s.answers.Count(nil)
		} else {
			s.answers.Count(fmt.Errorf("%s answered %.200v", id, answers[id]))
		}
	}
}

// checkSignIns fails unless each minion signed in, and few did so more than once.
func checkSignIns(before, after map[string]sim.Counts) error {
	sent, answered := 0, 0
	for id, was := range before {
		tries := after[id].SignIns - was.SignIns
		n := tries - (after[id].GivenUp - was.GivenUp)
		if n < 1 {
			return fmt.Errorf("%s did not sign in again", id)
		}
		sent, answered = sent+tries, answered+n
	}
	if float64(answered) > stormSignIns*float64(len(before)) || sent > stormTries*len(before) {
		return fmt.Errorf("%d minions sent %d sign-ins, of which %d were answered", len(before), sent, answered)
	}
	return nil
}

// succeed runs one of the master's commands, which must exit with zero.
func succeed(ctx context.Context, master *fleet.Master, program string, args ...string) (fleet.Result, error) {
	result, err := master.Run(ctx, program, args...)
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("%s %s: exit code %d: %.300s", program, strings.Join(args, " "), result.Code, result.Stderr)
	}
	return result, err
}
