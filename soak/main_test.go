package main

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/verdict"
)

func environment(vars map[string]string) func(string) string {
	return func(name string) string { return vars[name] }
}

func TestOptions(t *testing.T) {
	o, err := readOptions(environment(nil))
	if err != nil || o.duration < verdict.MinLoad || o.transport != fleet.ZeroMQ || len(o.scenarios) != len(scenarios) {
		t.Errorf("the defaults are %+v, %v", o, err)
	}
	o, err = readOptions(environment(map[string]string{"DURATION": "1h", "TRANSPORT": "tcp", "SCENARIOS": "site, stalled"}))
	if err != nil || o.duration != time.Hour || o.transport != fleet.TCP ||
		len(o.scenarios) != 2 || o.scenarios[0].name != "site" || o.scenarios[1].name != "stalled" {
		t.Errorf("got %+v, %v", o, err)
	}
	for _, bad := range [][2]string{{"DURATION", "120"}, {"DURATION", "14s"}, {"TRANSPORT", "ws"}, {"SEED", "-1"}, {"SCENARIOS", "floods"},
		{"SCENARIOS", "api api"}, {"MASTER", "python"}, {"MINION", "3007"}, {"API", "3008"}, {"COMPARE", "brine"}} {
		_, err := readOptions(environment(map[string]string{bad[0]: bad[1]}))
		if err == nil || !strings.Contains(err.Error(), bad[0]) || !strings.Contains(err.Error(), bad[1]) {
			t.Errorf("%s=%s gave %v", bad[0], bad[1], err)
		}
	}
}

func TestReportNamesWhatFailedAndWhatWasNotJudged(t *testing.T) {
	var out strings.Builder
	series := verdict.Series{Name: "master", Limits: verdict.Limits{Growth: 1}, Length: time.Second, Rest: fleet.Usage{Descriptors: 1}}
	if verdict.Pass(report(&out, []verdict.Series{series}, []verdict.Work{{Name: "pings"}})) {
		t.Error("it passed")
	}
	for _, want := range []string{"FAILED: master, sockets and pipes", "FAILED: work, pings: none was begun", "Not judged: growth: no slope", "2 failed"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &out)
		}
	}
}

func TestCountsScaleWithTheDuration(t *testing.T) {
	for duration, want := range map[time.Duration]int{30 * time.Second: 1000, 2 * time.Minute: 4000, 10 * time.Minute: 20_000, time.Hour: 120_000} {
		if got := (options{duration: duration}).scale(apiCalls); got != want {
			t.Errorf("%v gives %d calls, not %d", duration, got, want)
		}
	}
}

func TestSweepThatStallsALoginFails(t *testing.T) {
	quick, held := []time.Duration{time.Millisecond, time.Second}, []time.Duration{time.Millisecond, 3 * time.Second}
	if err := checkStall(10*time.Second, quick, quick); err != nil {
		t.Error(err)
	}
	for _, c := range [][2][]time.Duration{{held, quick}, {quick, held}, {nil, quick}} {
		if checkStall(10*time.Second, c[0], c[1]) == nil {
			t.Errorf("%v during the sweep and %v outside it passed", c[0], c[1])
		}
	}
}

func TestAStateThatRanTwiceOrNeverFails(t *testing.T) {
	path := filepath.Join(t.TempDir(), "runs")
	for notes, passes := range map[string]bool{"b\na\n": true, "a\n": false, "a\na\n": false, "a\nb\nb\n": false} {
		if err := errors.Join(fleet.WriteFile(path, notes), notedOnceEach(path, []string{"a", "b"})); (err == nil) != passes {
			t.Errorf("%q gave %v", notes, err)
		}
	}
}

func TestACommandThatAlwaysWaitsFails(t *testing.T) {
	quick, slow := cliLimit/2, 2*cliLimit
	if err := checkQuick([]time.Duration{slow, quick, slow, quick}); err != nil {
		t.Error(err)
	}
	if checkQuick([]time.Duration{slow, slow, quick, slow}) == nil {
		t.Error("one quick run in four passed")
	}
}
