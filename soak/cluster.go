package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/soak/internal/load"
	"github.com/brine/brine/soak/internal/sim"
	"github.com/brine/brine/soak/internal/verdict"
)

const (
	clusterMasters = 3
	clusterMinions = 1000
	// recoveryLimit is how long after a fault every minion must have answered.
	recoveryLimit = 30 * time.Second
	outage        = 3 * time.Second // for which the database stays down
	// roaming is how many connections may end up at another master than they began.
	roaming = 25
	// A pool of a fixed size has as many descriptors at rest as when idle.
	fixedPool = "&pool_min_conns=12&pool_max_conns=12&pool_health_check_period=1s"
)

var clusterFaults = scenario{
	name: "cluster", brineOnly: true,
	about: `Three masters behind HAProxy serve minions of Brine, Salt 3008 and 3006, and a simulated
thousand. Under steady jobs each master is killed in turn, and PostgreSQL crashes. No
acknowledged return may be lost, no job run twice, and all must answer within 30 s.`,
	run: runCluster,
}

// A clusterSite is several masters as one.
type clusterSite struct {
	*rig
	db      *fleet.Postgres
	masters []*fleet.Master
	front   *fleet.Master
	real    []*fleet.Minion
	crowd   *sim.Fleet
	ids     []string // of all minions

	published, recovered *load.Tally
}

func runCluster(ctx context.Context, r *rig) (err error) {
	if r.masterImpl.IsPython() {
		return errors.New("only Brine's masters form a cluster; leave this scenario out with SCENARIOS")
	}
	s := &clusterSite{rig: r, published: r.tally("jobs published"), recovered: r.tally("faults after which all answered in 30 s")}
	if s.db, err = r.fleet.Postgres(ctx); err != nil {
		return err
	}
	defer s.db.Close()
	if err := s.startMasters(ctx); err != nil {
		return err
	}
	if s.crowd, err = sim.Start(ctx, r.fleet, s.front, s.ids); err != nil {
		return err
	}
	defer s.crowd.Close()
	if err := s.startMinions(ctx); err != nil {
		return err
	}

	// A watch cannot span a restart, so the masters are killed before it.
	s.underJobs(ctx, func() {
		for i, m := range s.masters {
			s.survive(ctx, fmt.Sprint("master ", i+1, " was killed"), s.masters[(i+1)%clusterMasters], func() error { return m.Kill(ctx) })
			s.recovered.Fault(errors.Join(m.Start(), m.WaitReady(ctx)))
		}
	})
	for i, m := range s.masters {
		r.watch(fmt.Sprint("master ", i+1), m.Daemon, verdict.Limits{
			Peak: masterLimits.Peak, Growth: 2 * masterLimits.Growth, Counts: roaming, Sockets: roaming, Goroutines: 2 * roaming,
		})
	}
	err = r.measure(ctx, func(ctx context.Context, until time.Time) {
		s.underJobs(ctx, func() {
			load.SleepUntil(ctx, until.Add(-r.duration*9/10)) // within the warm-up, so that what it leaves behind would count
			s.survive(ctx, "the database crashed", s.masters[0], func() error {
				err := s.db.Crash(ctx)
				load.SleepUntil(ctx, time.Now().Add(outage))
				return errors.Join(err, s.db.Start(ctx))
			})
			load.SleepUntil(ctx, until)
		})
	})
	if err != nil {
		return err
	}
	if err := s.audit(ctx); err != nil {
		return err
	}
	r.tally("cut-off minions reported as not returned").Count(s.cutOff(ctx))
	return nil
}

// startMasters fills the database from the first one's key folder, as a site would.
func (s *clusterSite) startMasters(ctx context.Context) (err error) {
	s.masters = make([]*fleet.Master, clusterMasters)
	for i := range s.masters {
		settings := fleet.Config{"id": fmt.Sprint("m", i), "database_url": s.db.URL("postgres") + fixedPool, "gather_job_timeout": 1}
		if s.masters[i], err = s.fleet.Master(s.masterImpl, s.transport, settings); err != nil {
			return err
		}
	}
	first := s.masters[0]
	s.ids = sim.IDs("sim", clusterMinions)
	if s.front, err = fleet.Behind(s.masters...); err != nil {
		return err
	} else if err := sim.Accept(first, s.ids); err != nil {
		return err
	}
	if moved, err := s.fleet.Run(ctx, s.masterImpl.Command("brine", "move-store", "-c", first.ConfDir)); err != nil || moved.Code != 0 {
		return errors.Join(err, errors.New(moved.String()))
	}
	for _, m := range s.masters {
		if m != first {
			err = m.CopyKey(first.Daemon)
		}
		if err := errors.Join(err, load.Launch(ctx, m)); err != nil {
			return err
		}
	}
	return s.fleet.Balance(ctx, s.front, s.masters...)
}

func (s *clusterSite) startMinions(ctx context.Context) error {
	for _, find := range []func() (fleet.Impl, error){fleet.Brine, fleet.Python3008, fleet.Python3006} {
		impl, err := find()
		if err != nil {
			return err
		}
		n, err := s.front.Minion(impl, "real-"+impl.Name, nil)
		if err != nil {
			return err
		}
		if err := errors.Join(fleet.WriteFile(runsOf(n), ""), n.Start()); err != nil {
			return err
		}
		s.real, s.ids = append(s.real, n), append(slices.Clip(s.ids), n.ID)
	}
	if err := s.crowd.WaitReady(ctx); err != nil {
		return err
	}
	_, err := s.reach(ctx, s.masters[0], s.ids...)
	return err
}

func (s *clusterSite) publish(ctx context.Context, m *fleet.Master, ids []string, fun string, args ...any) (fleet.Job, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptLimit)
	defer cancel()
	conn := transport.NewClient(transport.ClientConfig{Kind: transport.Kind(m.Transport), Host: m.Host, Port: m.RetPort})
	defer conn.Close()
	if len(ids) >= clusterMinions { // on ZeroMQ, each would have to read the whole list
		return m.Publish(ctx, conn, "", "glob", map[bool]string{true: "*", false: "sim-*"}[len(ids) > clusterMinions], fun, args)
	}
	return m.Publish(ctx, conn, "", "list", ids, fun, args)
}

// underJobs runs faults while each master in turn publishes. A job that meets a fault may be refused.
func (s *clusterSite) underJobs(ctx context.Context, faults func()) {
	loaded, stop := context.WithCancel(ctx)
	var jobs sync.WaitGroup
	defer jobs.Wait()
	defer stop()
	steadily := func(pause time.Duration, ids []string, fun string, args func() []any) {
		jobs.Go(func() {
			for n := 0; loaded.Err() == nil; n++ {
				if _, err := s.publish(ctx, s.masters[n%clusterMasters], ids, fun, args()...); err == nil {
					s.published.Count(nil)
				}
				load.SleepUntil(loaded, time.Now().Add(pause))
			}
		})
	}
	steadily(3*time.Second, s.crowd.IDs, "test.ping", func() []any { return nil })
	for _, n := range s.real {
		pause := 700 * time.Millisecond // on ZeroMQ every minion reads every job
		if n.Impl().IsPython() {
			pause = 2 * time.Second
		}
		steadily(pause, []string{n.ID}, "cmd.run", func() []any { return []any{fmt.Sprintf("echo %d | tee -a %s", time.Now().UnixNano(), runsOf(n))} })
	}
	faults()
}

// reach pings minions until all have answered, and names one of the last. It asks
// again only when answers have stopped, so as not to bury those on their way.
func (s *clusterSite) reach(ctx context.Context, m *fleet.Master, ids ...string) (last string, err error) {
	silent, asked, before := slices.Clone(ids), [][]byte{}, len(ids)
	err = fleet.Wait(ctx, "every minion to answer", func(ctx context.Context) (publishErr error) {
		if len(silent) == before {
			var job fleet.Job
			job, publishErr = s.publish(ctx, m, silent, "test.ping")
			asked = append(asked, []byte(job.JID))
		}
		last, before = silent[len(silent)-1], len(silent)
		load.SleepUntil(ctx, time.Now().Add(time.Second))
		answered, err := s.db.Query(ctx, "postgres", `SELECT convert_from(minion, 'UTF8') FROM brine_returns WHERE jid = ANY ($1)`, asked)
		if silent = slices.DeleteFunc(silent, func(id string) bool { return slices.Contains(answered, id) }); len(silent) > 0 {
			return errors.Join(fmt.Errorf("%d are silent, such as %s", len(silent), last), publishErr, err)
		}
		return nil
	})
	return last, err
}

// survive times the recovery from the moment that a fault begins.
func (s *clusterSite) survive(ctx context.Context, what string, asker *fleet.Master, fault func() error) {
	began := time.Now()
	faultErr := fault()
	last, err := s.reach(ctx, asker, s.ids...)
	took := time.Since(began)
	fmt.Fprintf(s.out, "  All had answered %.1f s after %s; %s was last.\n", took.Seconds(), what, last)
	s.recovered.Count(errors.Join(faultErr, err, unless(took <= recoveryLimit, "after %s, that took %v", what, took)))
}

// audit compares what the minions did with what the database has.
func (s *clusterSite) audit(ctx context.Context) error {
	var counts map[string]sim.Counts
	err := s.crowd.Wait(ctx, "rid of their returns", func(_ string, c sim.Counts) bool { return c.Returns >= c.Jobs })
	if err == nil {
		counts, err = s.crowd.Counts(ctx)
	}
	stored, queryErr := s.db.Query(ctx, "postgres", `SELECT convert_from(minion, 'UTF8') FROM brine_returns`)
	if err := errors.Join(err, queryErr); err != nil {
		return err
	}
	times := map[string]int{}
	for _, id := range stored {
		times[id]++
	}
	// A job that ran twice has one stored return, so it too shows here.
	kept, once := s.tally("acknowledged returns stored"), s.tally("jobs run only once")
	for _, id := range slices.Sorted(maps.Keys(counts)) {
		c := counts[id]
		kept.CountMany(c.Returns, unless(times[id] >= c.Returns, "%s had %d returns acknowledged, and %d are stored", id, c.Returns, times[id]))
		once.CountMany(c.Jobs, unless(times[id] >= c.Jobs, "%s ran %d jobs, and has returns for %d", id, c.Jobs, times[id]))
	}
	for _, n := range s.real {
		text, err := os.ReadFile(runsOf(n))
		runs := strings.Fields(string(text))
		distinct := slices.Compact(slices.Sorted(slices.Values(runs)))
		once.CountMany(max(len(runs), 1), errors.Join(err, unless(len(runs) > 0 && len(distinct) == len(runs), "%s ran %d jobs %d times", n.ID, len(distinct), len(runs))))
		if !n.Impl().IsPython() { // Python's may give up a return that was never acknowledged
			kept.CountMany(len(runs), n.Wait(ctx, "a return for every run", func(ctx context.Context) error {
				lost, err := s.db.Query(ctx, "postgres", `SELECT run FROM unnest($1::text[]) run
					EXCEPT SELECT substring(encode(load, 'escape') FROM 'echo ([0-9]+) ') FROM brine_returns WHERE minion = $2`, runs, []byte(n.ID))
				return errors.Join(err, unless(len(lost) == 0, "%d have none", len(lost)))
			}))
		}
	}
	return nil
}

// cutOff has a minion lose its link just before a job.
func (s *clusterSite) cutOff(ctx context.Context) error {
	n, err := s.front.Minion(s.masterImpl, "cut-off", nil)
	if err != nil {
		return err
	}
	publishes, _, err := n.Via(s.front)
	if err != nil {
		return err
	}
	if err := n.Start(); err != nil {
		return err
	} else if _, err := s.reach(ctx, s.masters[0], n.ID); err != nil {
		return err
	}
	publishes.Stall()
	publishes.Cut()
	result, err := s.masters[1].Run(ctx, "salt", "-t", "2", "--out=txt", "-L", n.ID+","+s.real[0].ID, "test.ping")
	told := strings.Contains(result.Stdout, n.ID+": Minion did not return") && strings.Contains(result.Stdout, s.real[0].ID+": True")
	return errors.Join(err, unless(told && result.Code == 1, "%s", result))
}
