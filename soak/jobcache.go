package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
	"github.com/brine/brine/soak/internal/sim"
	"github.com/brine/brine/soak/internal/verdict"
)

const (
	cacheMinions     = 4
	cacheReturns     = 100_000
	cacheReturnBytes = 4 << 10
	// cacheSlack is what the store's log, and a round of expiry that runs late, may add.
	cacheSlack = 16 * verdict.MB
	// leastCacheTime spans many rounds of expiry, however short the run.
	leastCacheTime = 15 * time.Second

	diskBytes       = 16 << 20
	diskRoom        = 6 << 20 // what the ballast leaves, of which Brine keeps a quarter of the disk free
	diskReturnBytes = 150_000
)

var jobCache = scenario{
	name: "job-cache", waits: true,
	about: `A master that keeps jobs for a second takes 100,000 returns at full length, and
its cache must level off. Another fills its disk: it must say so, acknowledge
only what it stored, and take the rest once there is room.`,
	run: runJobCache,
}

// returners are simulated minions of one master that send returns unasked.
type returners []*sim.Minion

func startReturners(ctx context.Context, master *fleet.Master) (all returners, err error) {
	ids := sim.IDs("sim", cacheMinions)
	if err = sim.Accept(master, ids); err == nil {
		err = load.Launch(ctx, master)
	}
	for i := 0; i < len(ids) && err == nil; i++ {
		var m *sim.Minion
		if m, err = sim.NewMinion(master, ids[i]); err == nil {
			all = append(all, m)
			_, err = m.SignIn(ctx)
		}
	}
	return all, err
}

func (all returners) close() {
	for _, m := range all {
		m.Close()
	}
}

// send has all of them return a job at once, and gives each one's outcome.
func (all returners) send(ctx context.Context, jid, result string) []error {
	errs := make([]error, len(all))
	var sending sync.WaitGroup
	for i, m := range all {
		sending.Go(func() { errs[i] = m.Return(ctx, jid, "test.echo", nil, result) })
	}
	sending.Wait()
	return errs
}

func numberedJID(n int) string { return fmt.Sprintf("%s%012d", time.Now().UTC().Format("20060102"), n) }

func runJobCache(ctx context.Context, r *rig) error {
	master, err := r.simMaster(fleet.Config{"keep_jobs_seconds": 1, "loop_interval": 1})
	if err != nil {
		return err
	}
	minions, err := startReturners(ctx, master)
	defer minions.close()
	if err != nil {
		return err
	}
	r.watch("master", master.Daemon, masterLimits)
	returns, expired := r.tally("returns acknowledged"), r.tally("last jobs that expired")
	if err := fillDisk(ctx, r); err != nil {
		return fmt.Errorf("with a full disk: %w", err)
	}
	// A short run sends the same bytes in fewer returns.
	sent, jobs := r.scale(cacheReturns)*cacheReturnBytes, r.fewer(r.scale(cacheReturns))/cacheMinions
	result := strings.Repeat("x", sent/jobs/cacheMinions)
	pace := max(r.pace(jobs), leastCacheTime/time.Duration(jobs))
	err = r.measure(ctx, func(ctx context.Context, _ time.Time) {
		load.Times(ctx, jobs, time.Now(), pace, func(ctx context.Context, i int) {
			for _, err := range minions.send(ctx, numberedJID(i), result) {
				returns.Count(err)
			}
		})
	})
	if err != nil {
		return err
	}
	expired.Count(fleet.Wait(ctx, "the last job to expire", func(ctx context.Context) error {
		left, err := load.Jobs{Master: master}.Stored(ctx, numberedJID(jobs-1))
		if len(left) > 0 {
			return fmt.Errorf("%d of its returns are left", len(left))
		}
		return err
	}))
	// In a short run, one burst is a large part of the whole.
	if r.judgesGrowth() {
		r.tally("caches that levelled off").Count(checkLevel(r.series[0].Load, int64(sent)))
	}
	return nil
}

// checkLevel fails if, in the second half of a load that sent so many bytes, the
// cache gained half of what came in that time, or more than cacheSlack.
func checkLevel(samples []verdict.Sample, sent int64) error {
	var most [2]int64
	for i, s := range samples {
		half := 2 * i / len(samples)
		most[half] = max(most[half], s.CacheBytes)
	}
	if most[0] == 0 || most[1]-most[0] > min(sent/4, cacheSlack) {
		return fmt.Errorf("it grew from %s to %s while %s came in", verdict.Megabytes(most[0]), verdict.Megabytes(most[1]), verdict.Megabytes(sent/2))
	}
	return nil
}

// fillDisk runs a master whose jobs are on a small file system that only it sees.
func fillDisk(ctx context.Context, r *rig) error {
	master, err := r.simMaster(nil)
	if err != nil {
		return err
	}
	folder, complaint := filepath.Join(master.CacheDir, "brine"), "disk is full"
	if r.masterImpl.IsPython() {
		folder, complaint = filepath.Join(master.CacheDir, "jobs"), "No space left"
	}
	disk, err := master.Disk(ctx, diskBytes, folder)
	if err != nil {
		return err
	}
	minions, err := startReturners(ctx, master)
	defer minions.close()
	if err != nil {
		return err
	}
	if err := disk.Fill(diskRoom); err != nil {
		return err
	}

	// Returns are sent until one is refused, and the refused are sent again once there is room.
	refusals, stored := r.tally("full disks that were reported"), r.tally("returns stored, around a full disk")
	result, refused, jids := strings.Repeat("x", diskReturnBytes), map[string]returners{}, []string{}
	for n := 0; len(refused) < 2 && n*cacheMinions*diskReturnBytes < 2*diskRoom; n++ {
		jids = append(jids, numberedJID(n))
		for i, err := range minions.send(ctx, jids[n], result) {
			if err != nil {
				refused[jids[n]] = append(refused[jids[n]], minions[i])
			}
		}
	}
	if len(refused) == 0 || !strings.Contains(master.LogTail(200), complaint) {
		refusals.Fault(fmt.Errorf("returns of %d jobs were refused, and the log should say %q: %s", len(refused), complaint, master.LogTail(3)))
	}
	refusals.Count(disk.Empty())
	for _, jid := range slices.Sorted(maps.Keys(refused)) {
		stored.Fault(errors.Join(refused[jid].send(ctx, jid, result)...))
	}
	for _, jid := range jids {
		found, err := load.Jobs{Master: master}.Stored(ctx, jid)
		stored.Fault(err)
		for _, m := range minions {
			if err = nil; found[m.ID] != result {
				err = fmt.Errorf("the return of %s for %s was acknowledged, but is not stored", m.ID, jid)
			}
			stored.Count(err)
		}
	}
	return master.Stop(ctx)
}
