package schedule

import (
	"testing"
	"time"

	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

func minionEntries(t *testing.T, fields string) []*Entry {
	t.Helper()
	v, err := yaml.Load([]byte("job: {function: test.arg, " + fields + "}"))
	setting, _ := v.(*value.Map)
	entries, errs := ParseMinion(setting)
	if err != nil || errs != nil {
		t.Fatal(err, errs)
	}
	return entries
}

func TestAPlanWakesNoMoreThanItMust(t *testing.T) {
	const never = time.Duration(1<<63 - 1)
	for fields, want := range map[string]time.Duration{
		"hours: 5":                    5 * time.Hour,
		"cron: '0 0 * * *'":           time.Minute,
		"when: '12:00:20'":            20 * time.Second,
		"seconds: 1, enabled: false":  never,
		"once: '2020-01-01T00:00:00'": never,
		"run_on_start: true":          never,
	} {
		p := NewPlan(minionEntries(t, fields), noon, func(int64) int64 { return 0 })
		if p.Due(noon); p.Wait(noon) != want {
			t.Errorf("%s waits %v", fields, p.Wait(noon))
		}
	}
	p, later := plan(t, "seconds: 1, range: {start: '12:00:31', end: '13:00'}", noon), noon.Add(time.Second)
	if p.Due(later); p.Wait(later) != 30*time.Second {
		t.Errorf("the wait for a range is %v", p.Wait(later))
	}
}

func TestOnlyAChangedEntryStartsOver(t *testing.T) {
	p := NewPlan(nil, noon, func(int64) int64 { return 0 })
	for i, step := range []struct{ fields, want string }{
		{"minutes: 40", "Wed 12:00, Wed 12:40"},
		{"minutes: 40, enabled: true", "Wed 13:20"},
		{"minutes: 40, enabled: false", ""},
		{"minutes: 40", "Wed 15:40"},
		{"minutes: 45", "Wed 16:00, Wed 16:45"},
	} {
		now := noon.Add(time.Duration(i) * time.Hour)
		p.Replace(minionEntries(t, step.fields), now)
		if got := watch(p, now, time.Hour, time.Minute); got != step.want {
			t.Errorf("step %d, %s: %s", i, step.fields, got)
		}
	}
}
