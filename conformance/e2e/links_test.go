package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/conformance/fleet"
)

// A subscription that falls silent takes 45 s to notice, and has a conformance test.
func TestJobsCrossCutDelayedAndHalfOpenLinks(t *testing.T) {
	t.Parallel()
	eachTransport(t, func(t *testing.T, transport fleet.Transport) {
		t.Parallel()
		s := newSite(t, transport, nil, fleet.Config{"request_channel_timeout": 1.5, "recon_default": 50, "recon_max": 200})
		publish, ret, err := s.minion.Via(s.master)
		s.check(err)
		s.start()
		random := rand.New(rand.NewPCG(1, 0))

		// deliver runs a job whose return meets a fault, after which that must be
		// whole, announced once and acknowledged.
		deliver := func(fault string, size int, harm func()) {
			t.Helper()
			s.awaitNone(s.journal("*.job"))
			runs := filepath.Join(s.Root, fault)
			harm()
			job := s.Publish(t, "web", "cmd.run", fmt.Sprintf("echo ran >>%s; printf %%0%dd 0", runs, size))
			s.Wait(t, job.ReturnTag("web"), "return", strings.Repeat("0", size))
			s.awaitNone(s.journal("*.job"))
			s.call("test.ping") // so that a second announcement would have come by now
			announced := 0
			for _, e := range s.Seen() {
				if e.Tag == job.ReturnTag("web") {
					announced++
				}
			}
			if s.check(holds(runs, "ran\n")); announced != 1 {
				t.Errorf("%s: the return was announced %d times", fault, announced)
			}
		}
		reconnects := func(p *fleet.Proxy, do func()) {
			t.Helper()
			before := p.Accepted()
			do()
			s.until("a new connection", func(context.Context) error {
				if p.Accepted() == before {
					return fmt.Errorf("there have been %d", before)
				}
				return nil
			})
		}

		deliver("delayed", 100, func() {
			publish.Delay(300 * time.Millisecond)
			ret.Delay(100 * time.Millisecond) // a handshake and a request must fit in the timeout
		})
		publish.Delay(0)
		ret.Delay(0)
		const size = 100_000
		for round := range 5 {
			deliver(fmt.Sprint("cut", round), size, func() { ret.CutAfter(1 + random.IntN(size)) })
		}
		deliver("unacknowledged", 100, ret.Deafen)
		deliver("stranded", 100, ret.Strand)
		if n := ret.Accepted(); n < 8 {
			t.Errorf("seven faults cost only %d connections", n)
		}

		// Replies that come only after the minion has given up cost it nothing but time.
		s.awaitNone(s.journal("*.job"))
		ret.Stall()
		late := s.beginGated()
		s.check(late.open())
		late.untilHeld(t, s.minion)
		ret.Resume()
		s.Wait(t, late.ReturnTag("web"), "return", "late")
		s.check(late.ranOnce())

		// A job that is cut on its way out is missed, and no part of it runs.
		runs := filepath.Join(s.Root, "missed")
		reconnects(publish, func() {
			publish.CutAfter(1000 + random.IntN(size/2))
			s.Publish(t, "web", "cmd.run", "echo ran >>"+runs+" #"+strings.Repeat("x", size))
		})
		s.Reach(t, s.minion)
		if got := s.readAll(runs); got != nil {
			t.Errorf("a job that was cut wrote %q", got)
		}
	})
}
