package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/framing/value"
)

const leap = 48 * time.Hour

func (s *site) clockOf(d *fleet.Daemon) *fleet.Clock {
	clock, err := d.Clock(s.t.Context())
	s.check(err)
	return clock
}

// ping runs a job, and returns its jid and how far that is ahead of the host's clock.
func (s *site) ping() (jid string, ahead time.Duration) {
	s.t.Helper()
	job := s.Publish(s.t, "web", "test.ping")
	s.Wait(s.t, job.ReturnTag("web"), "return", true)
	at, err := time.Parse("20060102150405", job.JID[:14])
	s.check(err)
	return job.JID, time.Until(at).Round(time.Hour)
}

func (s *site) newToken() string {
	s.t.Helper()
	answer, err := request(s.t.Context(), s.api.Addr, "/token", s.password())
	s.check(err, contains(answer, "200 OK"))
	return regexp.MustCompile(`[0-9a-f]{64}`).FindString(answer)
}

func (s *site) wantForToken(token, want string) {
	s.t.Helper()
	answer, err := request(s.t.Context(), s.api.Addr, "/run", pingForm+"timeout=120&token="+token)
	s.check(err, contains(answer, want))
}

func TestAMastersClockLeapsForwardAndBack(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t, fleet.ZeroMQ, fleet.Config{"loop_interval": 0.1}, nil), t.Context()
	clock := s.clockOf(s.master.Daemon)
	s.start()
	s.check(s.api.Start(), s.api.WaitReady(ctx))
	const served, refused = `"web": true`, "401"
	first, _ := s.ping()
	oldToken, running := s.newToken(), s.beginGated()
	s.wantForToken(oldToken, served)

	// The minion's session key, the token and the first job all end at once.
	clock.Set(leap)
	future, ahead := s.ping()
	if ahead != leap {
		t.Fatalf("the master's clock is %v ahead", ahead)
	}
	s.wantForToken(oldToken, refused)
	futureToken := s.newToken()
	s.wantForToken(futureToken, served)
	s.until("the first job to expire", func(context.Context) error { return contains(fmt.Sprint(s.stored(first)), "<nil>") })
	s.check(running.open())
	s.Wait(t, running.ReturnTag("web"), "return", "late")

	clock.Set(-leap)
	s.wantForToken(futureToken, refused)
	s.wantForToken(s.newToken(), served)
	next, _ := s.ping()
	if next <= future {
		t.Errorf("the jid %s follows %s", next, future)
	}

	// After a restart, jids are lower than those that the store and the minion have seen.
	s.check(s.master.Stop(ctx))
	s.start()
	last, ahead := s.ping()
	if ahead != -leap {
		t.Errorf("the jid %s is %v ahead", last, ahead)
	}
	for _, jid := range []string{future, next, last} {
		if got := s.stored(jid); got != true {
			t.Errorf("the store has %v for %s", got, jid)
		}
	}
}

func TestAMinionsClockLeapsForwardAndBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, fleet.TCP, nil, nil)
	record := filepath.Join(s.Root, "record")
	entry := func(name string, seconds int) fleet.Config {
		return fleet.Config{"function": "file.append", "args": []string{record, name}, "seconds": seconds, "run_on_start": false, "return_job": false}
	}
	s.check(fleet.WriteFile(record, ""), s.minion.Configure(fleet.Config{"schedule": fleet.Config{"tick": entry("tick", 1), "hourly": entry("hourly", 3600)}}))
	clock := s.clockOf(s.minion.Daemon)
	s.start()
	count := func(name string) int { return strings.Count(string(s.readAll(record)), name) }
	await := func(name string, n int) {
		t.Helper()
		s.until(name, func(context.Context) error {
			if got := count(name); got < n {
				return fmt.Errorf("it ran %d times, not %d", got, n)
			}
			return nil
		})
	}
	timeout := func(seconds int) any { return value.NewMap("__kwarg__", true, "timeout", seconds) }

	patient, began := s.beginGated(timeout(3600)), time.Now()
	ticks := count("tick")
	clock.Set(leap)
	await("hourly", 1)
	s.check(patient.open())
	s.Wait(t, patient.ReturnTag("web"), "return", "late")

	hasty := s.Publish(t, "web", "cmd.run", "echo hasty >>"+record+"; exec sleep 600", timeout(2))
	s.until("the command to start", func(context.Context) error {
		if s.Find(hasty.ReturnTag("web")) != nil { // on a busy host, its time may be up first
			return nil
		}
		return contains(string(s.readAll(record)), "hasty")
	})
	clock.Set(-leap)
	await("tick", count("tick")+2)
	s.check(contains(fmt.Sprint(s.Returns(t, hasty)["web"].Get("return")), "Timed out"), patient.ranOnce())
	if hourly, more := count("hourly"), count("tick")-ticks; hourly != 1 || more > int(time.Since(began).Seconds())+3 {
		t.Errorf("the leaps set off %d hourly runs and %d ticks", hourly, more)
	}
}

func TestASkewedMinionIsRefusedOnlyByTheTTLAndLosesNothing(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t, fleet.ZeroMQ, fleet.Config{"request_server_ttl": 600}, nil), t.Context()
	clock := s.clockOf(s.minion.Daemon)
	clock.Set(leap)
	s.start()
	job := s.beginGated()
	clock.Set(-time.Hour)
	s.check(job.open(), s.minion.WaitLog(ctx, job.JID), s.master.WaitLog(ctx, "compare the two hosts' clocks"))
	if got := s.stored(job.JID); got != nil {
		t.Errorf("a stale request stored %v", got)
	}
	clock.Set(0)
	s.Wait(t, job.ReturnTag("web"), "return", "late")
	s.check(job.ranOnce())
}
