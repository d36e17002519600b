package main

import (
	"context"
	"fmt"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
)

// pythonWorkers is one and a half for each of two cores. More only add to
// Python's memory. Brine keeps its default.
const pythonWorkers = 3

const minionID = "m"

// newMaster configures a master, and does not start it.
func (r *rig) newMaster(impl fleet.Impl) (*fleet.Master, error) {
	settings := fleet.Config{"worker_threads": fleet.Unset}
	if impl.IsPython() {
		settings["worker_threads"] = pythonWorkers
	}
	return r.fleet.Master(impl, r.transport, settings)
}

// startMaster starts a master with no minions, and waits until it is at rest.
func (r *rig) startMaster(ctx context.Context, impl fleet.Impl) (*fleet.Master, *meter, error) {
	master, err := r.newMaster(impl)
	if err != nil {
		return nil, nil, err
	}
	m, err := r.launch(ctx, master)
	return master, m, err
}

func (r *rig) launch(ctx context.Context, master *fleet.Master) (*meter, error) {
	if err := load.Launch(ctx, master); err != nil {
		return nil, err
	}
	return r.newMeter(ctx, master.Process())
}

// A site is a master and a real minion of one implementation, and perhaps its API.
type site struct {
	master *fleet.Master
	minion *fleet.Minion
	api    *fleet.API
	user   load.Calls
}

func (r *rig) startSite(ctx context.Context, impl fleet.Impl, withAPI bool) (s site, err error) {
	if s.master, err = r.newMaster(impl); err != nil {
		return s, err
	}
	if withAPI {
		if s.api, err = s.master.API(impl, load.Grants...); err != nil {
			return s, err
		}
	}
	if s.minion, err = s.master.Minion(impl, minionID, nil); err != nil {
		return s, err
	}
	if _, err := r.launch(ctx, s.master); err != nil {
		return s, err
	}
	if err := load.Join(ctx, s.master, s.minion); err != nil || !withAPI {
		return s, err
	}
	if err := s.api.Start(); err != nil {
		return s, err
	}
	if err := s.api.WaitReady(ctx); err != nil {
		return s, err
	}
	s.user.Client, err = load.Connect(ctx, s.api)
	return s, err
}

func (s site) daemons() []*fleet.Daemon {
	all := []*fleet.Daemon{s.master.Daemon, s.minion.Daemon}
	if s.api != nil {
		all = append(all, s.api.Daemon)
	}
	return all
}

// command runs one of a master's own programs, which must succeed, and decodes
// what it prints. It returns the seconds from the program's start to its end.
func command(ctx context.Context, m *fleet.Master, output any, program string, args ...string) (float64, error) {
	began := time.Now()
	result, err := m.Run(ctx, program, append([]string{"--out=json"}, args...)...)
	took := time.Since(began).Seconds()
	if err != nil {
		return 0, err
	}
	if result.Code != 0 {
		return 0, fmt.Errorf("%s %v: %.1000s", program, args, result)
	}
	return took, result.JSON(output)
}

// salt runs a function on the site's minion, and returns its return. The long
// timeout keeps saltutil.find_job out of a slow run.
func (s site) salt(ctx context.Context, args ...string) (ret any, took float64, err error) {
	var returns map[string]any
	took, err = command(ctx, s.master, &returns, "salt", append([]string{"-t", "60", minionID}, args...)...)
	return returns[minionID], took, err
}

// repeat returns the median of so many timings.
func repeat(count int, timed func() (float64, error)) (float64, error) {
	times := make([]float64, count)
	for i := range times {
		var err error
		if times[i], err = timed(); err != nil {
			return 0, err
		}
	}
	return median(times), nil
}
