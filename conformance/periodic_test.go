//go:build conformance

package conformance

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/conformance/internal/probe"
	"github.com/brine/brine/framing/value"
)

// periodicSLS makes every call in one job, since each job costs Python a process.
const periodicSLS = `
{% set s, far = salt.schedule, '2099-01-02T03:04:05' %}
{% set results = [
  s.add('a', function='grains.get', job_args=['id'], job_kwargs={'default': 'v'}, seconds=3600, metadata={'m': 1}),
  s.add('a', function='test.ping'), s.add('b', function='test.ping', seconds=1, cron='* * * * *'),
  s.add('b', function='test.ping', once=far, test=True), s.add('b', function='test.ping', once=far),
  s.build_schedule_item('c', function='test.ping', when=['5:00pm'], splay={'end': 9, 'start': 1}, returner='syslog'),
  s.build_schedule_item('c', function='test.ping', job_args='x'),
  s.modify('b', cron='0 0 1 1 *', splay=5), s.modify('b', cron='0 0 1 1 *', splay=5), s.modify('none'),
  s.disable_job('b'), s.run_job('b'), s.run_job('none'), s.is_enabled('b'), s.is_enabled('none'),
  s.list(), s.list(show_disabled=False, return_yaml=False), s.enable_job('b'), s.enable_job('none'),
  s.save(), s.reload(), s.delete('b'), s.delete('b'), s.job_status('none'), s.show_next_fire_time('none'),
] %}
{% set b = salt.beacons %}
{% set results = results + [
  b.add('memusage', [{'percent': '101%'}]), b.add('memusage', []), b.add('none', []), b.add('service', [{'interval': 1}]),
  b.modify('memusage', [{'percent': '102%'}, {'interval': 5}]), b.modify('none', []), b.disable_beacon('memusage'),
  b.enable_beacon('none'), b.list(), b.delete('memusage'),
] %}
calls:
  test.configurable_test_state: [{changes: false}, {comment: {{ results | map('json') | join('\n') | json }}}]
{% set job = [{'function': 'test.ping'}, {'once': far}] %}
{% for fun, name, args in [
  ('schedule.present', 'c', job), ('schedule.present', 'c', job), ('schedule.disabled', 'c', []), ('schedule.enabled', 'c', []),
  ('schedule.absent', 'c', []), ('schedule.absent', 'c', []),
  ('beacon.present', 'memusage', [{'percent': '101%'}]), ('beacon.present', 'memusage', [{'percent': '101%'}]),
  ('beacon.present', 'memusage', [{'percent': '102%'}]), ('beacon.disabled', 'memusage', []), ('beacon.enabled', 'memusage', []),
  ('beacon.absent', 'memusage', []), ('beacon.absent', 'memusage', []),
] %}
state{{ loop.index }}: {{ {fun: [{'name': name}] + args} | json }}
{% endfor %}
`

// shape describes a value by its keys and types.
func shape(v any) string {
	m, ok := v.(*value.Map)
	if !ok {
		return value.TypeName(v)
	}
	var parts []string
	for key, item := range m.All() {
		parts = append(parts, value.Str(key)+":"+shape(item))
	}
	slices.Sort(parts)
	return "{" + strings.Join(parts, " ") + "}"
}

func TestScheduleAndBeaconsMatchPython(t *testing.T) {
	t.Parallel()
	f, brine := fleettest.New(t), fleettest.Impl(t, fleet.Brine)
	m := f.StartMaster(brine, fleet.ZeroMQ, nil)
	fleettest.Check(t, fleet.WriteFile(filepath.Join(m.FileRoot, "periodic.sls"), periodicSLS))
	type list = []fleet.Config
	settings := fleet.Config{"beacons": fleet.Config{
		"status":    list{{"loadavg": []string{"all"}}, {"meminfo": []string{"MemTotal"}}, {"time": "all"}},
		"load":      list{{"averages": fleet.Config{"1m": []int{9000, 9001}, "5m": []int{0, 9001}, "15m": []int{0, 9001}}}},
		"memory":    list{{"beacon_module": "memusage"}, {"percent": "0%"}},
		"diskusage": list{{"/": "0%"}},
	}}
	op := probe.NewOperator(t, f, m)
	ours, theirs := f.StartMinion(m, brine, "brine", settings), f.StartMinion(m, fleettest.Impl(t, fleet.Python3008), "python", settings)
	op.Reach(t, ours, theirs)

	returns := op.Run(t, "*", "state.sls", "periodic")
	got, want := returns["brine"].Map("return"), returns["python"].Map("return")
	if got.Len() != 14 || want.Len() != 14 {
		t.Fatalf("the states gave %v", returns)
	}
	for key := range want.All() {
		a, b := got.Map(value.Str(key)), want.Map(value.Str(key))
		if a.Get("result") != b.Get("result") || !value.Equal(a.Get("changes"), b.Get("changes")) {
			t.Errorf("%s\n brine: %v\npython: %v", key, a, b)
		}
		lines, wanted := strings.Split(a.Text("comment"), "\n"), strings.Split(b.Text("comment"), "\n")
		for i := range max(len(lines), len(wanted)) {
			if i >= min(len(lines), len(wanted)) || lines[i] != wanted[i] {
				t.Errorf("%s, line %d\n brine: %s\npython: %s", key, i+1, lines[min(i, len(lines)-1)], wanted[min(i, len(wanted)-1)])
			}
		}
	}

	for _, tag := range []string{"beacon/ID/status/2", "beacon/ID/load/", "beacon/ID/memory/", "beacon/ID/diskusage/", "job/"} {
		if got, want := shapeOfEvent(t, op, tag, "brine"), shapeOfEvent(t, op, tag, "python"); got != want {
			t.Errorf("%s\n brine: %s\npython: %s", tag, got, want)
		}
	}

	// Each reads what the other saved.
	saved := func(n *fleet.Minion) string { return filepath.Join(n.ConfDir, "minion.d", "_schedule.conf") }
	spare := saved(ours) + ".spare"
	fleettest.Check(t, errors.Join(os.Rename(saved(ours), spare), os.Rename(saved(theirs), saved(ours)), os.Rename(spare, saved(theirs))))
	returns = op.Run(t, "*", "schedule.list", false, true, "opts", false, true)
	if got, want := returns["brine"].Map("return").Map("a"), returns["python"].Map("return").Map("a"); got.Text("function") != "grains.get" || !value.Equal(got, want) {
		t.Errorf("the saved schedules gave %v", returns)
	}
}

// shapeOfEvent waits for a minion's event whose tag begins so. Of jobs, it takes only a scheduled one.
func shapeOfEvent(t *testing.T, op *probe.Operator, tag, id string) (found string) {
	tag = "salt/" + strings.Replace(tag, "ID", id, 1)
	fleettest.Check(t, fleet.Wait(t.Context(), tag, func(context.Context) error {
		for _, e := range op.Seen() {
			if strings.HasPrefix(e.Tag, tag) && e.Data.Text("id") == id && (tag != "salt/job/" || e.Data.Has("schedule")) {
				found = shape(e.Data) + value.Repr(e.Data.Get("fun_args"))
				return nil
			}
		}
		return errors.New("no such event")
	}))
	return found
}
