package master

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/framing/value"
)

func TestFollowerCountsAGapExactlyAndDrains(t *testing.T) {
	r := newRig(t, "ipc_write_buffer: 65536")
	var tags []string
	logs := &logBuffer{}
	f := &follower{name: "test", missed: &r.reactorLoss.missed, events: r.events, log: slog.New(slog.NewTextHandler(logs, nil)),
		handle: func(e event.Packed) { tags = append(tags, e.Tag) }}
	r.check(f.subscribe())
	for range 100 {
		r.fire("flood", value.NewMap("filler", strings.Repeat("x", 1024)))
	}
	r.check(f.step(r.ctx))
	r.fire("a", value.NewMap())
	r.fire("b", value.NewMap())
	stopped, cancel := context.WithCancel(r.ctx)
	cancel()
	r.check(f.run(stopped))
	if fmt.Sprint(tags) != "[a b]" || !strings.Contains(logs.String(), "missed=100 total=100") {
		t.Errorf("handled %v, and logged %s", tags, logs)
	}
}
