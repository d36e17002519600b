package schedule

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	_ "time/tzdata" // for a zone with daylight saving

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

// noon is on a Wednesday.
var noon = time.Date(2031, 1, 1, 12, 0, 0, 0, time.FixedZone("", -5*3600))

func parse(t *testing.T, text string) ([]*Entry, []error) {
	t.Helper()
	v, err := yaml.Load([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return Parse(v.(*value.Map))
}

// plan returns a plan of one entry, whose splay is always the longest.
func plan(t *testing.T, fields string, now time.Time) *Plan {
	t.Helper()
	entries, errs := parse(t, "job: {function: test.arg, "+fields+"}")
	if errs != nil {
		t.Fatal(errs)
	}
	return NewPlan(entries, now, func(n int64) int64 { return n - 1 })
}

// watch looks at a plan at each step for a while, and returns the times of its runs.
func watch(p *Plan, from time.Time, length, step time.Duration) string {
	var runs []string
	for now := from; now.Sub(from) < length; now = now.Add(step) {
		start, _ := p.Due(now)
		for _, e := range start {
			runs = append(runs, strings.TrimSuffix(now.Format("Mon 15:04:05"), ":00"))
			p.Done(e)
		}
	}
	return strings.Join(runs, ", ")
}

func TestEntriesRunAtTheirTimes(t *testing.T) {
	for _, c := range []struct {
		fields string
		length time.Duration
		want   string
	}{
		{"seconds: 30, minutes: '1'", 4 * time.Minute, "Wed 12:00, Wed 12:01:30, Wed 12:03"},
		{"days: 1, hours: 1, run_on_start: false", 3 * day, "Thu 13:00, Fri 14:00"},
		{"minutes: 1, splay: 30", 4 * time.Minute, "Wed 12:00, Wed 12:01:30, Wed 12:03"},
		{"cron: '0 * * * *', splay: {start: 30, end: 60}", 3 * time.Hour, "Wed 13:01, Wed 14:01"},
		{"cron: '*/20 13 * * *', run_on_start: true", day, "Wed 12:00, Wed 13:00, Wed 13:20, Wed 13:40"},
		{"cron: '5 13 * * * 30'", day, "Wed 13:05:30"},
		{"cron: '0 1 * * 7'", 7 * day, "Sun 01:00"},
		{"cron: '0 1 * * 2,5-7'", 7 * day, "Fri 01:00, Sat 01:00, Sun 01:00, Tue 01:00"},
		{"cron: '0 1 * * fri-sun/2'", 7 * day, "Fri 01:00, Sun 01:00"},
		{"cron: '@daily'", 2 * day, "Thu 00:00, Fri 00:00"},
		{"when: 5:00pm", 2 * day, "Wed 17:00, Thu 17:00"},
		{"when: [Wednesday 11am, 'mon 12:30 AM', Friday at 17:00]", 10 * day, "Fri 17:00, Mon 00:30, Wed 11:00, Fri 17:00"},
		{"when: ['1/2/2031 4:00pm', 'Jan 3, 2031', '2031-01-04T01:02:30', 2030-12-31]", 9 * day, "Thu 16:00, Fri 00:00, Sat 01:02:30"},
		{"once: '2031-01-02T03:04:30'", 9 * day, "Thu 03:04:30"},
		{"once: '2 jan 31 at 1pm', once_fmt: '%d %b %y at %I%p'", 9 * day, "Thu 13:00"},
		{"once: '2031-01-01T11:00:00'", 2 * day, ""},
		{"hours: 1, range: {start: 2:30pm, end: 4pm}", day, "Wed 14:30, Wed 15:30"},
		{"hours: 6, range: {start: 1pm, end: 11pm, invert: true}", day, "Wed 12:00, Wed 23:00, Thu 05:00, Thu 11:00"},
		{"cron: '0 * * * *', range: {start: Friday 2pm, end: Friday 3pm}", 7 * day, "Fri 14:00, Fri 15:00"},
		{"hours: 1, skip_during_range: {start: 11am, end: 2:30pm}", 5 * time.Hour, "Wed 15:00, Wed 16:00"},
		{"hours: 1, after: 2031-01-01 1pm, until: 2031-01-01 4pm", 2 * day, "Wed 14:00, Wed 15:00"},
		{"hours: 1, until: 11am, run_on_start: true", 5 * time.Hour, "Wed 12:00"},
		{"seconds: 30, enabled: false", time.Hour, ""},
	} {
		if got := watch(plan(t, c.fields, noon), noon, c.length, 30*time.Second); got != c.want {
			t.Errorf("%s: ran at %q, want %q", c.fields, got, c.want)
		}
	}
}

func TestBadEntriesAreNamedAndCostOnlyThemselves(t *testing.T) {
	for fields, want := range map[string]string{
		"seconds: 1, returner: mysql":                "'returner' is not supported",
		"seconds: 1, function: null":                 "function:",
		"splay: 1":                                   "exactly one of",
		"seconds: 1, cron: '* * * * *'":              "exactly one of",
		"seconds: 0":                                 "from one second",
		"days: 999999":                               "a hundred years",
		"hours: soon":                                "hours: expected a whole number",
		"hours: .nan":                                "hours: expected a whole number",
		"cron: '* * *'":                              "five fields",
		"cron: 'TZ=UTC'":                             "five fields",
		"cron: '0 0 L * *'":                          "cannot read",
		"cron: '0 0 30 2 *'":                         "no date",
		"when: 17:00":                                "in quotes",
		"when: 13pm":                                 "cannot read",
		"when: '2031-01-01T10:00:00+01:00'":          "without a zone",
		"when: []":                                   "when:",
		"once: tomorrow":                             "not a date",
		"once: '1', once_fmt: '%j'":                  "%j",
		"seconds: 1, splay: {start: 5, end: 2}":      "splay:",
		"seconds: 1, range: {start: 10pm, end: 2am}": "later than",
		"seconds: 1, range: {start: Mon 1am, end: Fri 2am}":      "same weekday",
		"seconds: 1, range: {start: 1am, end: 2am, inverted: 1}": "start and end",
		"seconds: 1, maxrunning: 0":                              "maxrunning:",
		"seconds: 1, args: x":                                    "args:",
		"seconds: 1, kwargs: [x]":                                "kwargs:",
		"seconds: 1, jid_include: false":                         "jid_include",
	} {
		entries, errs := parse(t, "bad: {fun: a.b, "+fields+"}\ngood: {func: c.d, days: 1}")
		if len(entries) != 1 || entries[0].Function != "c.d" || len(errs) != 1 ||
			!strings.Contains(errs[0].Error(), `"bad"`) || !strings.Contains(errs[0].Error(), want) {
			t.Errorf("%s: got %d entries and %v, want one and %q", fields, len(entries), errs, want)
		}
	}
}

func TestScheduleWideKeys(t *testing.T) {
	entries, errs := parse(t, "{splay: 60, skip_during_range: {start: 11am, end: 1:30pm}, a: {fun: a.b, hours: 1}}")
	got := watch(NewPlan(entries, noon, func(n int64) int64 { return n - 1 }), noon, 3*time.Hour, time.Minute)
	if errs != nil || got != "Wed 14:02" {
		t.Errorf("ran at %q, with errors %v", got, errs)
	}
	if entries, errs := parse(t, "{enabled: false, a: {fun: a.b, hours: 1}}"); len(entries) > 0 || errs != nil {
		t.Errorf("a schedule that is off gave %v, %v", entries, errs)
	}
}

func TestClockJumps(t *testing.T) {
	const year = 364 * day
	for _, c := range []struct {
		fields string
		jump   time.Duration
		want   string
	}{
		{"minutes: 1", year, "Wed 12:01, Wed 12:02, Wed 12:03"},
		{"cron: '* * * * *'", year, "Wed 12:01, Wed 12:02, Wed 12:03"},
		{"once: '2031-02-01T00:00:00'", year, "Wed 12:01"},
		{"minutes: 1", -year, "Wed 12:02, Wed 12:03"},
		{"cron: '* * * * *'", -year, "Wed 12:02, Wed 12:03"},
		{"cron: '* * * * *'", -90 * time.Second, "Wed 12:02"}, // 12:00 and 12:01 have had their turn
		{"once: '2031-01-01T12:01:00'", -6 * time.Minute, ""},
	} {
		p := plan(t, c.fields, noon)
		watch(p, noon, time.Minute+time.Second, time.Second)
		length := 3 * time.Minute
		if c.want == "" {
			length = time.Hour
		}
		if got := watch(p, noon.Add(time.Minute+c.jump), length, time.Second); got != c.want {
			t.Errorf("%s, after a jump of %v: ran at %q, want %q", c.fields, c.jump, got, c.want)
		}
	}
}

func TestDaylightSaving(t *testing.T) {
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	spring, autumn := time.Date(2031, 3, 30, 0, 0, 0, 0, zone), time.Date(2031, 10, 26, 0, 0, 0, 0, zone)
	for _, c := range []struct {
		fields string
		from   time.Time
		want   string
	}{
		{"cron: '30 2 * * *'", spring, "Sun 03:00"},
		{"cron: '30 2 * * *'", autumn, "Sun 02:30"},
		{"hours: 2", spring, "Sun 00:00, Sun 03:00, Sun 05:00"},
		{"hours: 2", autumn, "Sun 00:00, Sun 02:00, Sun 03:00"},
	} {
		if got := watch(plan(t, c.fields, c.from), c.from, 5*time.Hour, time.Minute); got != c.want {
			t.Errorf("%s from %v: ran at %q, want %q", c.fields, c.from, got, c.want)
		}
	}
}

func TestRunHonoursMaxrunningAndWaitsForItsJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		entries, _ := parse(t, "{one: {fun: a.b, seconds: 10}, two: {fun: a.b, seconds: 10, maxrunning: 2}}")
		ctx, cancel := context.WithTimeout(t.Context(), 45*time.Second)
		defer cancel()
		var mu sync.Mutex
		began, starts := time.Now(), map[string][]int{}
		Run(ctx, entries, slog.New(slog.DiscardHandler), func(_ context.Context, e *Entry) {
			mu.Lock()
			starts[e.Name] = append(starts[e.Name], int(time.Since(began).Seconds()))
			mu.Unlock()
			time.Sleep(25 * time.Second)
		})
		if !slices.Equal(starts["one"], []int{0, 30}) || !slices.Equal(starts["two"], []int{0, 10, 30, 40}) {
			t.Errorf("started at %v", starts)
		}
		if took := time.Since(began); took != 65*time.Second {
			t.Errorf("Run returned after %v, not when its last job ended", took)
		}
	})
}
