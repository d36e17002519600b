package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
	"github.com/brine/brine/soak/internal/verdict"
)

const (
	apiClients = 200
	apiCalls   = 20_000
	// enoughToStall is more events than the API and the kernel hold for one reader.
	enoughToStall = 60_000
)

var apiHang = scenario{
	name: "api", paced: true,
	about: `200 clients log in over TLS and call the API at once: jobs, a runner, keys and
grains. Every tenth call hangs up in its body, during its job or before reading
the answer, and /events opens and closes. Every other answer must be right.`,
	run: runAPIHang,
}

var stalledAPI = scenario{
	name: "stalled-api",
	about: `One client of /events never reads, while events of 1 KiB go to a healthy one as
fast as it takes them, at most 4,000 ahead. The API must cut the first, grow by
at most 100 MB, and be back within 15 MB of idle inside a minute.`,
	run: runStalledAPI,
}

// An apiSite is a running master with its API, its minions and a user who has logged in.
type apiSite struct {
	master  *fleet.Master
	api     *fleet.API
	minions []*fleet.Minion
	user    load.Calls
}

func (r *rig) startAPI(ctx context.Context, ids ...string) (s apiSite, err error) {
	if s.master, err = r.fleet.Master(r.masterImpl, r.transport, nil); err != nil {
		return s, err
	}
	if s.api, err = s.master.API(r.apiImpl, load.Grants...); err != nil {
		return s, err
	}
	if s.minions, err = load.Start(ctx, s.master, r.minionImpl, ids...); err != nil {
		return s, err
	}
	s.user.Minions = ids
	s.user.Client, err = load.StartAPI(ctx, s.api)
	return s, err
}

func runAPIHang(ctx context.Context, r *rig) error {
	s, err := r.startAPI(ctx, "minion1", "minion2")
	if err != nil {
		return err
	}
	r.watch("api", s.api.Daemon, verdict.Limits{Peak: 80 * verdict.MB, Growth: 4 * verdict.MB})
	r.watch("master", s.master.Daemon, masterLimits)
	calls, hangUps := r.tally("calls answered rightly"), r.tally("calls hung up on")
	visits, logins := r.tally("visits to /events"), r.tally("clients logged in")
	quiet := r.tally("API left with no job, stream or error")

	each := r.scale(apiCalls) / apiClients
	fmt.Fprintf(r.out, "  %d clients make %d calls in all.\n", apiClients, each*apiClients)
	client := func(ctx context.Context, n int, began time.Time) {
		c, err := load.Connect(ctx, s.api)
		if logins.Count(err); err != nil {
			return
		}
		defer c.Disconnect()
		user := load.Calls{Client: c, Minions: s.user.Minions}
		load.Times(ctx, each, began, r.pace(each), func(ctx context.Context, i int) {
			turn := n + i
			if turn%10 == 0 {
				hangUps.Count(user.HangUp(ctx, turn/10))
			} else {
				calls.Count(user.Call(ctx, turn))
			}
			if turn%25 == 0 {
				visits.Count(user.VisitEvents(ctx))
			}
		})
	}
	return r.measure(ctx, func(ctx context.Context, _ time.Time) {
		var clients sync.WaitGroup
		began := time.Now()
		for n := range apiClients {
			clients.Go(func() { client(ctx, n, began) })
		}
		clients.Wait()
		quiet.Count(s.user.WaitQuiet(ctx))
	})
}

func runStalledAPI(ctx context.Context, r *rig) error {
	s, err := r.startAPI(ctx)
	if err != nil {
		return err
	}
	r.watch("api", s.api.Daemon, verdict.Limits{Peak: 100 * verdict.MB, Rest: 15 * verdict.MB})
	events, cuts := r.tally("events received in order"), r.tally("stalled clients cut and logged")
	stream := load.Stream{SockDir: s.master.SockDir, Via: s.user.Client, Count: max(r.scale(stalledEvents), enoughToStall), Tally: events}
	return r.measure(ctx, func(ctx context.Context, _ time.Time) {
		cuts.Count(s.user.StallEvents(ctx, func() { stream.Run(ctx) }))
	})
}
