package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
	"github.com/brine/brine/soak/internal/sim"
)

// heartbeatPeriod is how long an idle master takes to do all its routine work once.
const heartbeatPeriod = 26 * time.Second

var (
	fleetBench = bench{"fleet", "Brine's master with a simulated fleet, and with one ten times as large", runFleet}

	fullSide = fleetName(fullFleet)

	fleetIdle      = newMeasure("Master's share of a core when idle", coreShare, atMost(fullSide, 0.05))
	fleetRSS       = newMeasure("Master's RSS", octets, atMost(fullSide, 250e6), inProportion)
	fleetPeak      = newMeasure("Master's peak RSS, sign-in storms included", octets, atMost(fullSide, 250e6), inProportion)
	minionRSS      = newMeasure("Master's RSS for each minion, above an empty master's", octets)
	minionIdle     = newMeasure("Master's CPU for each minion in an idle second", seconds)
	pingAllTime    = newMeasure("salt '*' test.ping", seconds, atMost(fullSide, 5), inProportion)
	pingAllCPU     = newMeasure("Master's CPU for each minion in that ping", seconds)
	keyListTime    = newMeasure("salt-key -L", seconds, atMost(fullSide, 0.2), inProportion)
	grainMatchTime = newMeasure("Resolving a grain target", seconds, atMost(fullSide, 0.2), inProportion)
	grainJobTime   = newMeasure("Resolving it and writing a job to every minion", seconds, inProportion)
)

func fleetName(minions int) string { return fmt.Sprint(minions, " minions") }

// A crowd is Brine's master with a simulated fleet.
type crowd struct {
	*rig
	master   *fleet.Master
	minions  *sim.Fleet
	emptyRSS int64
}

// runFleet runs its fleets one after the other, so that neither's heartbeats slow the other.
func runFleet(ctx context.Context, r *rig) error {
	for _, size := range []int{r.minions / 10, r.minions} {
		if err := measureCrowd(ctx, r, size); err != nil {
			return err
		}
	}
	return nil
}

func measureCrowd(ctx context.Context, r *rig, size int) (err error) {
	name, ids, c := fleetName(size), sim.IDs("sim", size), crowd{rig: r}
	take := r.noteFor(name)
	fmt.Fprintf(r.out, "  %s sign in\n", name)
	if c.master, err = r.newMaster(r.brine); err != nil {
		return err
	}
	if err := errors.Join(c.master.Configure(fleet.Config{"auto_accept": false}), load.Launch(ctx, c.master)); err != nil {
		return err
	}
	empty, err := c.master.Sample()
	if err := errors.Join(err, sim.Accept(c.master, ids)); err != nil {
		return err
	}
	c.emptyRSS = empty.RSS
	if c.minions, err = sim.Start(ctx, r.fleet, c.master, ids); err != nil {
		return err
	}
	defer c.minions.Close()
	if err := c.minions.WaitReady(ctx); err != nil {
		return err
	}
	load.SleepUntil(ctx, time.Now().Add(r.pause(2*time.Second)))
	idle, err := cores(ctx, c.master.Process(), r.pause(heartbeatPeriod))
	if err != nil {
		return err
	}
	take(fleetIdle, idle)
	take(minionIdle, idle/float64(size))
	m := &meter{process: c.master.Process(), glance: r.pause(glance), idle: idle}
	round := func(ctx context.Context, take note) error { return c.round(ctx, m, take) }
	if err := r.alternate(ctx, side{name, round, []*fleet.Daemon{c.master.Daemon}}); err != nil {
		return err
	}
	if err := c.storms(ctx, take); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	c.minions.Close()
	return c.master.Stop(ctx)
}

func (c crowd) round(ctx context.Context, m *meter, take note) error {
	size := float64(len(c.minions.IDs))
	var took float64
	_, cpu, err := m.cost(ctx, func() (err error) {
		took, err = c.pingAll(ctx)
		return err
	})
	if err != nil {
		return err
	}
	take(pingAllTime, took)
	take(pingAllCPU, cpu/size)
	if took, err = c.listKeys(ctx); err != nil {
		return err
	}
	take(keyListTime, took)
	role := sim.Role(c.minions.IDs[0])
	want := slices.DeleteFunc(slices.Clone(c.minions.IDs), func(id string) bool { return sim.Role(id) != role })
	if took, err = c.matchGrain(ctx, role, want); err != nil {
		return err
	}
	take(grainMatchTime, took)
	if took, err = c.publishToGrain(ctx, role, want); err != nil {
		return err
	}
	take(grainJobTime, took)
	usage, err := c.master.Sample()
	if err != nil {
		return err
	}
	take(fleetRSS, float64(usage.RSS))
	take(minionRSS, float64(usage.RSS-c.emptyRSS)/size)
	return nil
}

func (c crowd) pingAll(ctx context.Context) (float64, error) {
	var answers map[string]any
	took, err := command(ctx, c.master, &answers, "salt", "-t", "60", "*", "test.ping")
	if err != nil {
		return 0, err
	}
	for _, id := range c.minions.IDs {
		if answers[id] != true {
			return 0, fmt.Errorf("%s answered a ping with %v", id, answers[id])
		}
	}
	if len(answers) != len(c.minions.IDs) {
		return 0, fmt.Errorf("%d minions gave %d answers", len(c.minions.IDs), len(answers))
	}
	return took, nil
}

func (c crowd) listKeys(ctx context.Context) (float64, error) {
	var keys struct{ Minions []string }
	took, err := command(ctx, c.master, &keys, "salt-key", "-L")
	if err == nil && !slices.Equal(keys.Minions, c.minions.IDs) {
		err = fmt.Errorf("salt-key lists %d keys, which are not the %d accepted", len(keys.Minions), len(c.minions.IDs))
	}
	return took, err
}

func (c crowd) matchGrain(ctx context.Context, role string, want []string) (float64, error) {
	var got []string
	took, err := command(ctx, c.master, &got, "salt", "--preview-target", "-G", "role:"+role)
	if err == nil && !slices.Equal(got, want) {
		err = fmt.Errorf("the preview of role:%s lists %d minions, which are not the %d that have it", role, len(got), len(want))
	}
	return took, err
}

// publishToGrain times the master's answer to a publish, which lists the minions that match.
func (c crowd) publishToGrain(ctx context.Context, role string, want []string) (float64, error) {
	before, err := c.minions.Counts(ctx)
	if err != nil {
		return 0, err
	}
	conn := dial(c.master)
	defer conn.Close()
	began := time.Now()
	job, err := c.master.Publish(ctx, conn, "", "grain", "role:"+role, "test.ping", nil)
	took := time.Since(began).Seconds()
	if err != nil {
		return 0, err
	}
	if !slices.Equal(job.Minions, want) {
		return 0, fmt.Errorf("role:%s matched %d minions, which are not the %d that have it", role, len(job.Minions), len(want))
	}
	return took, c.minions.Wait(ctx, "done with the job", func(id string, now sim.Counts) bool {
		return sim.Role(id) != role || now.Returns > before[id].Returns
	})
}
