package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
)

const (
	// longestAim is how long a kill waits for a daemon at work to write a file, and
	// longestBirth how long for a new one to make its keys.
	longestAim, longestBirth = time.Second, 10 * time.Second
	births                   = 20
	// birthWrites is the fewest creations and writes that make a key pair.
	birthWrites = 4
)

// killAfter fails if the daemon has ended by itself.
func killAfter(ctx context.Context, d *fleet.Daemon, life time.Duration) error {
	load.SleepUntil(ctx, time.Now().Add(life))
	if !d.Process().Running() {
		return fmt.Errorf("%s ended by itself: %s", d, d.LogTail(5))
	}
	return d.Kill(ctx)
}

// killAtWrite kills a daemon as soon as a folder has seen so many creations and
// writes, or else after limit. A kill at a random moment would seldom meet one.
func killAtWrite(ctx context.Context, d *fleet.Daemon, folder string, writes int, limit time.Duration) error {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return fmt.Errorf("watching %s: %w", folder, err)
	}
	events := os.NewFile(uintptr(fd), "inotify")
	defer events.Close()
	_, err = unix.InotifyAddWatch(fd, folder, unix.IN_CREATE|unix.IN_MODIFY)
	if err = errors.Join(err, events.SetReadDeadline(time.Now().Add(limit))); err != nil {
		return fmt.Errorf("watching %s: %w", folder, err)
	}
	// The names here fit in 16 bytes, so there is room for one event at a time.
	event := make([]byte, 2*(unix.SizeofInotifyEvent+16)-1)
	for ; writes > 0 && err == nil; writes-- {
		_, err = events.Read(event)
	}
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("watching %s: %w", folder, err)
	}
	return killAfter(ctx, d, 0)
}

// killAtBirth kills a new minion while it writes its key pair, with which it
// must then be able to start.
func (m *massacre) killAtBirth(ctx context.Context, r *rig) error {
	random, whole := rand.New(rand.NewPCG(r.seed, 1)), r.tally("kills that left a new minion's keys usable")
	for n := range max(1, min(r.scale(births), births)) {
		minion, err := m.master.Minion(r.minionImpl, fmt.Sprint("born", n), nil)
		if err != nil {
			return err
		}
		if err := errors.Join(os.MkdirAll(minion.PKIDir, 0o700), minion.Start()); err != nil {
			return err
		}
		if err := killAtWrite(ctx, minion.Daemon, minion.PKIDir, 1+random.IntN(birthWrites), longestBirth); err != nil {
			return err
		}
		if err = checkOwnKeys(filepath.Join(minion.PKIDir, "minion")); err == nil {
			err = errors.Join(minion.Start(), m.master.WaitKey(ctx, "minions_pre", minion.ID), minion.Stop(ctx))
		}
		whole.Count(err)
	}
	return nil
}
