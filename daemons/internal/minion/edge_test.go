package minion

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/minion/journal"
	"github.com/brine/brine/daemons/internal/resources/periodic"
	"github.com/brine/brine/daemons/internal/scope"
	"github.com/brine/brine/framing/value"
)

func TestFreshResultsAtTheirEdges(t *testing.T) {
	j := journal.Open(t.TempDir(), quiet)
	defer j.Close()
	entry := j.NewEntry()
	must(0, entry.Save(&journal.Record{Job: value.NewMap("jid", "1")}))
	for before, want := range map[int]int{0: 512, 128<<20 - entry.Size(): 1, 128<<20 - entry.Size() + 1: 0} {
		o, r := &outbox{byJID: map[string]*parcel{}, freshBytes: before}, &route{fresh: make(chan *parcel, maxFresh)}
		taken := 0
		for o.offer(&parcel{route: r, entry: entry}) {
			taken++
		}
		if taken != want {
			t.Errorf("beside %d bytes, %d are taken", before, taken)
		}
	}
}

func TestOwnEntriesAtTheirEdge(t *testing.T) {
	r := newRig(t, "master_type: disable")
	s := scope.New(context.Background())
	defer func() { r.check(s.Close()) }()
	a := must(start(r.ctx, s, r.cfg, quiet)).agenda
	a.mu.Lock()
	defer a.mu.Unlock()
	for part, idle := range map[string]any{
		periodic.Schedule: value.NewMap("function", "test.ping", "hours", 1, "enabled", false),
		periodic.Beacons:  value.NewList(value.NewMap("enabled", false)),
	} {
		entries := value.NewMap()
		for i := range 4096 - a.own[part].Len() {
			entries.Set(fmt.Sprint(i), idle)
		}
		r.check(a.change(r.ctx, part, value.NewMap("set", entries)))
		err := a.change(r.ctx, part, value.NewMap("set", value.NewMap("more", idle)))
		if err == nil || !strings.Contains(err.Error(), "limit of 4096") || a.own[part].Len() != 4096 {
			t.Errorf("%s has %d entries: %v", part, a.own[part].Len(), err)
		}
	}
}

func TestWaitingBeaconEventsAtTheirEdge(t *testing.T) {
	r := newRelay(new(line))
	r.line.up.Store(true)
	if r.offer(make([]*value.Map, 8193)); len(r.queue) != 8192 || r.dropped.Load() != 1 {
		t.Errorf("%d wait, and %d are dropped", len(r.queue), r.dropped.Load())
	}
}
