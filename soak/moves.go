package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
	"github.com/brine/brine/soak/internal/verdict"
)

const (
	masterName = "master.test"
	moveLimit  = time.Minute
)

var masterMoves = scenario{
	name: "master-moves", waits: true,
	about: `The master's name comes to resolve to another loopback address, in a hosts file
that only the minion sees. The old master is killed or, in every second move, goes
silent. With default settings the minion must answer the new one within 60 s.`,
	run: runMoves,
}

func hostsWith(m *fleet.Master) string { return m.Host + " " + masterName + "\n" }

func runMoves(ctx context.Context, r *rig) error {
	from, minion, err := r.pair(fleet.DefaultRetries())
	if err != nil {
		return err
	}
	to, err := r.fleet.Master(r.masterImpl, r.transport, nil)
	if err != nil {
		return err
	}
	etc := filepath.Join(r.fleet.Root, "etc")
	wrapper, err := ownNames(etc, map[string]string{"hosts": hostsWith(from), "nsswitch.conf": "hosts: files\n"})
	if err != nil {
		return err
	}
	minion.Wrap(wrapper...)
	err = errors.Join(minion.Configure(fleet.Config{"master": masterName, "user": "root"}), to.ListenAt("127.0.0.2", from.PublishPort, from.RetPort))
	if err == nil {
		err = errors.Join(load.Launch(ctx, from, minion), to.CopyKey(from.Daemon))
	}
	if err != nil {
		return err
	}
	r.watch("minion", minion.Daemon, verdict.Limits{Peak: minionLimits.Peak})
	moves := r.tally("moves followed within 60 s")
	var took []time.Duration
	err = r.measure(ctx, func(ctx context.Context, _ time.Time) {
		for i := range max(r.scale(4), 1) {
			back, err := move(ctx, from, to, minion, filepath.Join(etc, "hosts"), i%2 == 1)
			if moves.Count(err); err != nil {
				return
			}
			from, to, took = to, from, append(took, back.Round(100*time.Millisecond))
		}
	})
	fmt.Fprintf(r.out, "  The minion was back after %v.\n\n", took)
	return err
}

// move returns how long the minion took to answer at the new address.
func move(ctx context.Context, from, to *fleet.Master, minion *fleet.Minion, hosts string, silently bool) (time.Duration, error) {
	if err := load.Launch(ctx, to); err != nil {
		return 0, err
	}
	// The file is a mount, so it is overwritten in place; both texts are as long.
	file, err := os.OpenFile(hosts, os.O_WRONLY, 0)
	if err != nil {
		return 0, err
	}
	_, err = file.WriteString(hostsWith(to))
	if err := errors.Join(err, file.Close()); err != nil {
		return 0, err
	}
	began := time.Now()
	if silently {
		err = from.Freeze()
	} else {
		err = from.Kill(ctx)
	}
	limited, cancel := context.WithTimeout(ctx, moveLimit)
	defer cancel()
	err = errors.Join(err, to.WaitPing(limited, minion))
	return time.Since(began), errors.Join(err, from.Kill(ctx))
}
