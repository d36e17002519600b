package fleet

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"
)

const (
	// probePause is the least time between readings of the metrics under load, and
	// between walks of the cache. Samples in between repeat the last figures.
	probePause = time.Second
	// A walk of the cache is followed by a pause of this much for each inode, which
	// is over ten times what the walk cost.
	pausePerInode = 500 * time.Microsecond
	// How long a daemon has to give its metrics, under load and otherwise.
	busyPatience, quietPatience = 2 * time.Second, 30 * time.Second
)

// A Probe samples one daemon again and again. One goroutine at a time may use it.
type Probe struct {
	// Find returns the daemon's process, and its monitor address if it has one.
	Find     func() (pid int, monitor string, err error)
	CacheDir string // empty for none

	metrics              metrics
	cache                diskUse
	nextScrape, nextWalk time.Time
	zombies              map[int]time.Time // when each of the last sample's was first seen
}

// Probe returns a new probe of the daemon.
func (d *Daemon) Probe() *Probe {
	p := &Probe{CacheDir: d.CacheDir, Find: func() (int, string, error) {
		process, err := d.live()
		if err != nil {
			return 0, "", err
		}
		return process.PID, d.MonitorAddr(), nil
	}}
	if d.role == "api" {
		p.CacheDir = "" // it is the master's
	}
	return p
}

// Sample measures the daemon and its descendants once. It lacks the metrics if
// the daemon does not give them promptly.
func (d *Daemon) Sample() (Usage, error) {
	all, err := ReadProcesses()
	if err != nil {
		return Usage{}, err
	}
	return d.Probe().sample(context.Background(), all, true)
}

// Busy samples a daemon under load, at little cost to either side. The sample
// lacks Files, and the metrics if the daemon does not give them promptly.
func (p *Probe) Busy(ctx context.Context, all Processes) (Usage, error) {
	return p.sample(ctx, all, false)
}

// Quiet samples a daemon that has no load. A monitored one must give its metrics.
func (p *Probe) Quiet(ctx context.Context, all Processes) (Usage, error) {
	if err := p.insist(ctx, false); err != nil {
		return Usage{}, err
	}
	return p.sample(ctx, all, true)
}

// Collect has a monitored daemon collect its garbage once, since the live heap of
// an idle process is stale, and walks the cache. It brings those figures in u up
// to date, and leaves the others as they were before the collection.
func (p *Probe) Collect(ctx context.Context, u *Usage) error {
	err := errors.Join(p.insist(ctx, true), p.walk())
	u.LiveHeap, u.CacheBytes, u.CacheInodes = p.metrics.liveHeap, p.cache.bytes, p.cache.inodes
	return err
}

// insist reads the metrics, if there are any, from a port that may not be open yet.
func (p *Probe) insist(ctx context.Context, collect bool) error {
	_, monitor, err := p.Find()
	if err != nil || monitor == "" {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, quietPatience)
	defer cancel()
	return Wait(ctx, "the metrics at "+monitor, func(ctx context.Context) (err error) {
		p.metrics, err = scrape(ctx, monitor, collect)
		p.nextScrape = time.Now().Add(probePause)
		return err
	})
}

func (p *Probe) sample(ctx context.Context, all Processes, files bool) (Usage, error) {
	pid, monitor, err := p.Find()
	if err != nil {
		return Usage{}, err
	}
	tree, err := all.tree(pid)
	if err != nil {
		return Usage{}, err
	}
	u, err := measure(tree, files)
	if err != nil {
		return Usage{}, err
	}
	u.ZombieAge = p.ageZombies(tree)
	if monitor != "" && !tree[0].stopped && time.Now().After(p.nextScrape) {
		ctx, cancel := context.WithTimeout(ctx, busyPatience)
		defer cancel()
		p.metrics, _ = scrape(ctx, monitor, false) // the verdict says so if too many samples lack them
		p.nextScrape = time.Now().Add(probePause)
	}
	if time.Now().After(p.nextWalk) {
		err = p.walk()
	}
	u.LiveHeap, u.Goroutines = p.metrics.liveHeap, p.metrics.goroutines
	u.CacheBytes, u.CacheInodes = p.cache.bytes, p.cache.inodes
	return u, err
}

// ageZombies starts afresh while the daemon is frozen, and can reap nothing.
func (p *Probe) ageZombies(tree []stat) (oldest time.Duration) {
	now, seen := time.Now(), map[int]time.Time{}
	for _, s := range tree[1:] {
		if s.zombie && !tree[0].stopped {
			first, known := p.zombies[s.pid]
			if !known {
				first = now
			}
			seen[s.pid], oldest = first, max(oldest, now.Sub(first))
		}
	}
	p.zombies = seen
	return oldest
}

type diskUse struct{ bytes, inodes int64 }

func (p *Probe) walk() error {
	if p.CacheDir == "" {
		return nil
	}
	p.cache = diskUse{}
	err := filepath.WalkDir(p.CacheDir, func(_ string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			return nil // the daemon is at work in it
		} else if err != nil {
			return err
		}
		if s, ok := info.Sys().(*syscall.Stat_t); ok {
			p.cache.bytes += s.Blocks * 512
		}
		p.cache.inodes++
		return nil
	})
	p.nextWalk = time.Now().Add(max(probePause, time.Duration(p.cache.inodes)*pausePerInode))
	return err
}
