package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/conformance/internal/probe"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/framing/value"
)

// fireNumbered fires events whose n counts from zero.
func fireNumbered(t *testing.T, m *fleet.Master, tag string, count int) {
	_, pull := event.MasterPaths(m.SockDir)
	sender := event.NewSender(pull, 0)
	defer sender.Close()
	for n := range count {
		fleettest.Check(t, sender.Fire(t.Context(), tag, value.NewMap("n", n)))
	}
}

func TestReactorAndSchedule(t *testing.T) {
	f, brine := fleettest.New(t), fleettest.Impl(t, fleet.Brine)
	m := f.StartMaster(brine, fleet.ZeroMQ, fleet.Config{
		"reactor": []fleet.Config{
			{"site/deploy": []string{"salt://broken.sls", "salt://deploy.sls"}},
			{"site/burst": "salt://count.sls"},
			{"salt/job/*/ret/web": "salt://retire.sls"},
		},
		"schedule": fleet.Config{
			"beat":  fleet.Config{"function": "test.arg", "seconds": 1, "run_on_start": false, "args": []int{1}, "metadata": fleet.Config{"team": "ops"}},
			"typo":  fleet.Config{"function": "test.arg", "second": 1},
			"other": fleet.Config{"function": "no.such", "seconds": 1},
		},
	})
	for name, source := range map[string]string{
		"broken.sls": "\n{{ data.absent }}",
		"deploy.sls": "echo: {local.test.echo: [tgt: {{ data.id | json }}, args: [text: {{ data.data.text | json }}]]}",
		"count.sls":  "count: {runner.event.send: [tag: site/counted, data: {n: {{ data.n }}}]}",
		"retire.sls": "{% if data.fun == 'test.echo' %}retire: {wheel.key.delete: [match: {{ data.id | json }}]}{% endif %}",
	} {
		fleettest.Check(t, fleet.WriteFile(filepath.Join(m.FileRoot, name), source))
	}
	web, op := f.StartMinion(m, brine, "web", nil), probe.NewOperator(t, f, m)
	op.Reach(t, web)

	const text = "{{ 6 * 7 }}"
	op.Publish(t, "web", "event.send", "site/deploy", value.NewMap("text", text))
	op.Wait(t, "salt/key", "id", "web", "act", "delete")
	if !slices.ContainsFunc(op.Seen(), func(e event.Event) bool { return e.Data.Text("return") == text && e.Data.Text("user") == "Reactor" }) {
		t.Error("the minion's text did not come back as it was sent")
	}
	for _, want := range []string{"salt://broken.sls", "line 2", "'second' is not supported", "there is no runner no.such"} {
		fleettest.Check(t, m.WaitLog(t.Context(), want))
	}

	beat := op.Wait(t, "__schedule_return", "schedule", "beat", "success", true)
	if beat.Map("metadata").Text("team") != "ops" || value.Repr(beat.Map("return").List("args")[0]) != "1" {
		t.Errorf("the scheduled job's event is %v", beat)
	}

	const burst = 5000
	fireNumbered(t, m, "site/burst", burst)
	fleettest.Check(t, m.Wait(t.Context(), "a run for each event", func(context.Context) error {
		runs, numbers := 0, map[int64]bool{}
		for _, e := range op.Seen() {
			if e.Tag == "site/counted" {
				runs, numbers[e.Data.Int("n")] = runs+1, true
			}
		}
		if runs != burst || len(numbers) != burst {
			return fmt.Errorf("%d runs for %d events", runs, len(numbers))
		}
		return nil
	}))
}

func TestEventReturnDeliversAtSIGTERM(t *testing.T) {
	const flood = 5000
	f := fleettest.New(t)
	path := filepath.Join(f.Root, "events")
	m := f.StartMaster(fleettest.Impl(t, fleet.Brine), fleet.ZeroMQ, fleet.Config{
		"event_return": []string{"absent", "rawfile_json", "syslog"}, "event_return_queue": 2 * flood,
		"event_return_whitelist": []string{"site/*"}, "event_return_blacklist": []string{"site/secret"},
		"rawfile_json": fleet.Config{"filename": path}, "syslog.socket": filepath.Join(f.Root, "nobody listens"),
	})
	op := probe.NewOperator(t, f, m)
	fireNumbered(t, m, "site/secret", 1)
	fireNumbered(t, m, "site/flood", flood)
	op.Wait(t, "site/secret")
	op.Wait(t, "site/flood", "n", flood-1)
	if _, err := os.Stat(path); err == nil {
		t.Error("events were written before the queue was full")
	}
	fleettest.Check(t, m.Stop(t.Context()))

	written, err := os.ReadFile(path)
	fleettest.Check(t, err)
	count := 0
	for line := range bytes.Lines(written) {
		var e struct {
			Tag  string
			Data struct{ N int }
		}
		if err := json.Unmarshal(line, &e); err != nil || e.Tag != "site/flood" || e.Data.N != count {
			t.Fatalf("line %d is %s: %v", count, line, err)
		}
		count++
	}
	log := m.LogTail(1000)
	if count != flood || strings.Count(log, "absent") != 1 || !strings.Contains(log, fmt.Sprint("total=", flood)) {
		t.Errorf("%d events were written; the log should name absent once, and count what syslog lost", count)
	}
}
