//go:build conformance

package conformance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/conformance/internal/probe"
)

// TestEveryMinionOutlivesAKilledMaster kills the master while jobs flow and one
// is running. Python minions choose their own waits, so their times are only logged.
func TestEveryMinionOutlivesAKilledMaster(t *testing.T) {
	t.Parallel()
	brine, current, old := allImpls(t)
	for _, transport := range []fleet.Transport{fleet.ZeroMQ, fleet.TCP} {
		t.Run(string(transport), func(t *testing.T) {
			t.Parallel()
			ctx, x := t.Context(), startMix(t, transport, mixOptions{minion: fleet.DefaultRetries()}, brine, brine, current, old)
			x.ready(t)
			runs, gate := filepath.Join(x.Root, "runs"), filepath.Join(x.Root, "gate")
			slow := x.Publish(t, "*", "cmd.run", "echo ran >>"+runs+"; until [ -e "+gate+" ]; do sleep 0.1; done; echo late")
			ranOnceEach := func(context.Context) error {
				if text, err := os.ReadFile(runs); string(text) != strings.Repeat("ran\n", len(x.minions)) {
					return errors.Join(err, fmt.Errorf("the job's runs wrote %q", text))
				}
				return nil
			}
			fleettest.Check(t, fleet.Wait(ctx, "the job to start", ranOnceEach))
			announced := x.Publish(t, "*", "test.echo", "before")
			x.Returns(t, announced)
			x.Publish(t, "*", "test.ping")
			fleettest.Check(t, x.master.Kill(ctx))
			fleettest.Check(t, fleet.WriteFile(gate, ""))
			fleettest.Check(t, x.minions[0].WaitLog(ctx, slow.JID)) // it says that it holds the return

			restarted := time.Now()
			fleettest.Check(t, errors.Join(x.master.Start(), x.master.WaitReady(ctx)))
			x.Operator = probe.NewOperator(t, x.Fleet, x.master)
			startUp, took := time.Since(restarted), x.Reach(t, x.minions...)
			for _, n := range x.minions {
				t.Logf("%s answered %.1f s after the restart", n, (startUp + took[n.ID]).Seconds())
			}
			if startUp+took["web1"] > 15*time.Second {
				t.Error("Brine's minion took more than the 15 s that its default settings promise")
			}
			for jid, want := range map[string]string{announced.JID: "before", slow.JID: "late"} {
				fleettest.Check(t, x.master.Wait(ctx, "the returns that say "+want, func(context.Context) error {
					stored := x.JSON(x.master.Daemon, "salt-run", "jobs.lookup_jid", jid)
					for _, n := range x.minions {
						// A Python minion may give up on a return while the master is away.
						if stored[n.ID] != want && (jid != slow.JID || n.Impl() == brine) {
							return fmt.Errorf("the store has %v", stored)
						}
					}
					return nil
				}))
			}
			fleettest.Check(t, ranOnceEach(ctx))
		})
	}
}

// TestSilentLinkIsNoticed strands a minion's connections, as a firewall does
// that has lost its table. The links share one wait. A Python master on TCP has
// no heartbeats, and a proxy cannot silence the keepalives that stand in for them.
func TestSilentLinkIsNoticed(t *testing.T) {
	t.Parallel()
	brine, current, _ := allImpls(t)
	type link struct {
		*mix
		publish, ret *fleet.Proxy
	}
	var links []*link
	for _, c := range []struct {
		master    fleet.Impl
		transport fleet.Transport
	}{{current, fleet.ZeroMQ}, {brine, fleet.ZeroMQ}, {brine, fleet.TCP}, {brine, fleet.TLS}} {
		l := new(link)
		l.mix = startMix(t, c.transport, mixOptions{minion: fleet.DefaultRetries(), prepare: func(t *testing.T, x *mix, n *fleet.Minion) {
			var err error
			l.publish, l.ret, err = n.Via(x.master)
			fleettest.Check(t, err)
		}}, c.master, brine)
		l.ready(t)
		links = append(links, l)
	}
	began := time.Now()
	for _, l := range links {
		l.publish.Strand()
		l.ret.Strand()
	}
	noticed, back := map[*link]time.Duration{}, map[*link]time.Duration{}
	fleettest.Check(t, fleet.Wait(t.Context(), "the minions to subscribe again", func(context.Context) error {
		for _, l := range links {
			if noticed[l] == 0 && strings.Contains(l.minions[0].LogTail(5), "No link to the master") {
				noticed[l] = time.Since(began)
			}
			if back[l] == 0 && noticed[l] > 0 && l.publish.Accepted() > 1 {
				back[l] = time.Since(began)
			}
		}
		if len(back) < len(links) {
			return fmt.Errorf("%d have noticed, and %d have subscribed", len(noticed), len(back))
		}
		return nil
	}))
	for _, l := range links {
		t.Logf("%s on %s: noticed after %.0f s, subscribed after %.0f s", l.master, l.master.Transport, noticed[l].Seconds(), back[l].Seconds())
		if noticed[l] > time.Minute {
			t.Error("that is more than the 60 s that its default settings promise")
		}
		l.Reach(t, l.minions...)
	}
}
