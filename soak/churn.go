package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
	"github.com/brine/brine/soak/internal/verdict"
)

const (
	churnRate = 5700
	// A stall lasts about five seconds at that rate. The pause after it shows the
	// level that the master comes back to.
	stallPause = 25 * time.Second
	// None begins this near the end, so that the figures at rest show that level too.
	stallRoom = 10 * time.Second
	// mostVanished bounds the silent connections, which must all be kept open.
	mostVanished = 500
)

var subscriberChurn = scenario{
	name: "churn", waits: true,
	about: `5,700 events a second go to a healthy subscriber, and jobs of 100 KB to a minion.
Other subscribers of the bus and of the job port leave in the middle of a message,
or go silent and never close. The healthy must miss nothing, and each cut must
leave the master where it was.`,
	run: runChurn,
}

// churners are the subscribers that misbehave. Each of the three kinds has one goroutine.
type churners struct {
	master                *fleet.Master
	cuts, visits, hangUps *load.Tally
	vanished              []net.Conn
}

func runChurn(ctx context.Context, r *rig) error {
	master, minion, err := r.pair(nil)
	if err == nil {
		err = load.Launch(ctx, master, minion)
	}
	if err != nil {
		return err
	}
	// About one subscriber vanishes each second, and holds its backlog of jobs until it
	// is found dead. That takes longer than a short run's warm-up.
	r.watch("master", master.Daemon, verdict.Limits{Peak: 100 * verdict.MB, Growth: 8 * verdict.MB, Counts: int(silenceLimit.Seconds()), Files: storeFiles})
	r.lingers = silenceLimit
	events, jobs := r.tally("events received in order"), r.tally("large jobs answered")
	c := &churners{
		master: master, cuts: r.tally("silent bus subscribers cut and logged"),
		visits: r.tally("bus subscribers that came and went"), hangUps: r.tally("job subscribers that left or vanished"),
	}
	defer c.close()
	// The events and jobs outlast the subscribers that wait for them.
	stop := make(chan struct{})
	return r.measure(ctx, func(ctx context.Context, _ time.Time) {
		load.Stream{SockDir: master.SockDir, Count: math.MaxInt, Stop: stop, Rate: churnRate, Tally: events}.Run(ctx)
	}, func(ctx context.Context, _ time.Time) {
		echoUntil(ctx, stop, master, minion.ID, jobs)
	}, func(ctx context.Context, until time.Time) {
		defer close(stop)
		if !r.judgesGrowth() {
			until = time.Now().Add(stallRoom / 2) // one stall
		}
		var all sync.WaitGroup
		all.Go(func() { c.stall(ctx, until) })
		all.Go(func() { c.visitBus(ctx, until) })
		all.Go(func() { c.visitJobPort(ctx, until) })
		all.Wait()
	})
}

// echoUntil has a new desk for each job, since one that waited would be cut as stalled.
func echoUntil(ctx context.Context, stop <-chan struct{}, master *fleet.Master, id string, jobs *load.Tally) {
	for turn := 0; ctx.Err() == nil; turn++ {
		text := fmt.Sprint(strings.Repeat("x", 100_000), turn)
		atDesk(master, jobs, func(ctx context.Context, desk *load.Desk) {
			desk.Broadcast = true
			jobs.Count(desk.Expect(ctx, text, id, "test.echo", text))
		})(ctx, time.Time{})
		select {
		case <-stop:
			return
		case <-time.After(500 * time.Millisecond):
		}
	}
}

// stall gives up on a master that keeps a subscriber, since that one grows with each.
func (c *churners) stall(ctx context.Context, until time.Time) {
	for ctx.Err() == nil {
		subscriber, err := load.Stall(c.master)
		if err == nil {
			err = subscriber.WaitCut(ctx)
			subscriber.Close()
		}
		next := time.Now().Add(stallPause)
		if c.cuts.Count(err); err != nil || next.Add(stallRoom).After(until) {
			return
		}
		load.SleepUntil(ctx, next)
	}
}

func (c *churners) visitBus(ctx context.Context, until time.Time) {
	turn := 0
	load.Repeat(ctx, until, 20*time.Millisecond, func(ctx context.Context) {
		c.visits.Count(load.Visit(ctx, c.master.SockDir, turn))
		turn++
	})
}

// visitJobPort leaves each connection, in turn, with a reset or in silence. On TCP
// all are reset: a master judges silence there by keepalives, which loopback answers.
func (c *churners) visitJobPort(ctx context.Context, until time.Time) {
	turn := 0
	load.Repeat(ctx, until, 100*time.Millisecond, func(ctx context.Context) {
		conn, err := load.Overhear(ctx, c.master)
		switch turn++; {
		case err != nil:
		case turn%2 == 0 && c.master.Transport == fleet.ZeroMQ && len(c.vanished) < mostVanished:
			c.vanished = append(c.vanished, conn)
		default:
			err = errors.Join(conn.SetLinger(0), conn.Close())
		}
		c.hangUps.Count(err)
	})
}

func (c *churners) close() {
	for _, conn := range c.vanished {
		conn.Close()
	}
}
