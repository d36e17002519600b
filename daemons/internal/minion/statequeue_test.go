package minion

import (
	"strconv"
	"testing"

	"github.com/brine/brine/framing/value"
)

func TestAThousandQueuedStatesEachRunOnce(t *testing.T) {
	r := newRig(t, "")
	r.pillar.Store(value.NewMap())
	r.start()
	waiting := map[string]bool{}
	for i := range 1000 {
		waiting[r.publish("state.single", []any{"test.nop", "n" + strconv.Itoa(i), value.NewMap("__kwarg__", true, "queue", true)})] = true
	}
	for len(waiting) > 0 {
		ret := r.next(r.returns)
		if !waiting[ret.Text("jid")] || !ret.Bool("success") {
			t.Fatalf("with %d to come: %v", len(waiting), ret)
		}
		delete(waiting, ret.Text("jid"))
	}
}

func TestQueuedStatesHoldUpNoOtherJob(t *testing.T) {
	r := newRig(t, "process_count_max: 2\n")
	r.pillar.Store(value.NewMap())
	r.start()
	for range 5 {
		r.publish("state.single", []any{"cmd.run", "sleep 600", value.NewMap("__kwarg__", true, "queue", true)})
	}
	jid := r.publish("test.echo", []any{"through"})
	if ret := r.next(r.returns); ret.Text("jid") != jid || ret.Text("return") != "through" {
		t.Errorf("got %v", ret)
	}
}
