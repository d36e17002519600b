package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/conformance/internal/probe"
	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/framing/value"
)

// returnUntilKilled has a crowd of minions return one job after another, kills
// the master in their midst, and tells who was acknowledged for each job.
func returnUntilKilled(t *testing.T, f *fleettest.Fleet, m *fleet.Master, op *probe.Operator) map[string][]string {
	const crowd, killAfter = 16, 200
	key, err := crypt.GenerateKey(2048)
	fleettest.Check(t, err)
	var (
		mu      sync.Mutex
		acked   = map[string][]string{}
		total   int
		senders sync.WaitGroup
		queues  []chan string
	)
	for i := range crowd {
		id, jids := fmt.Sprint("crowd", i), make(chan string, 1)
		client, err := channel.NewClient(channel.ClientConfig{ID: id, Key: key}, probe.Dial(t, f, m))
		fleettest.Check(t, err)
		_, err = client.SignIn(t.Context())
		fleettest.Check(t, err)
		queues = append(queues, jids)
		senders.Go(func() {
			for jid := range jids {
				reply, err := client.Call(t.Context(), "_return", value.NewMap("jid", jid, "fun", "test.ping", "return", id+jid))
				mu.Lock()
				if err == nil && reply == nil {
					acked[jid] = append(acked[jid], id)
					total++
				}
				if total == killAfter || total < killAfter && (err != nil || reply != nil) {
					m.Process().Kill()
				}
				mu.Unlock()
			}
		})
	}
	for err == nil {
		var job probe.Job
		if job, err = op.TryPublish(t.Context(), "glob", "*", "test.ping"); err == nil {
			for _, jids := range queues {
				jids <- job.JID
			}
		}
	}
	for _, jids := range queues {
		close(jids)
	}
	senders.Wait()
	if total < killAfter {
		t.Fatalf("only %d returns were acknowledged; the last publish said %v", total, err)
	}
	return acked
}

func TestKilledMasterLosesNothingAndMinionsComeBack(t *testing.T) {
	t.Parallel()
	brine := fleettest.Impl(t, fleet.Brine)
	for _, transport := range []fleet.Transport{fleet.ZeroMQ, fleet.TCP} {
		t.Run(string(transport), func(t *testing.T) {
			ctx, f := t.Context(), fleettest.New(t)
			m := f.StartMaster(brine, transport, nil)
			op := probe.NewOperator(t, f, m)
			n := f.StartMinion(m, brine, "web", fleet.DefaultRetries())
			op.Reach(t, n)

			// This job ends while the master is dead.
			runs, gate := filepath.Join(f.Root, "runs"), filepath.Join(f.Root, "gate")
			slow := op.Publish(t, "web", "cmd.run", "echo ran >>"+runs+"; until [ -e "+gate+" ]; do sleep 0.05; done; echo late")
			fleettest.Check(t, fleet.Wait(ctx, "the job to start", func(context.Context) error {
				_, err := os.Stat(runs)
				return err
			}))
			acked := returnUntilKilled(t, f, m, op)
			fleettest.Check(t, fleet.WriteFile(gate, ""))
			fleettest.Check(t, n.WaitLog(ctx, slow.JID)) // it says that it holds the return

			restarted := time.Now()
			fleettest.Check(t, errors.Join(m.Start(), m.WaitReady(ctx)))
			probe.NewOperator(t, f, m).Reach(t, n)
			took := time.Since(restarted)
			if t.Logf("the minion answered %s after the restart", took); took > 15*time.Second {
				t.Error("that is more than the 15 s that its default settings promise")
			}

			for jid, ids := range acked {
				stored := f.JSON(m.Daemon, "salt-run", "jobs.lookup_jid", jid)
				for _, id := range ids {
					if stored[id] != id+jid {
						t.Errorf("the acknowledged return of %s for %s is stored as %v", id, jid, stored[id])
					}
				}
			}
			fleettest.Check(t, m.Wait(ctx, "the held return", func(context.Context) error {
				if stored := f.JSON(m.Daemon, "salt-run", "jobs.lookup_jid", slow.JID); stored["web"] != "late" {
					return fmt.Errorf("the store has %v", stored)
				}
				return nil
			}))
			if text, err := os.ReadFile(runs); string(text) != "ran\n" {
				t.Errorf("the job's runs wrote %q, %v", text, err)
			}
		})
	}
}
