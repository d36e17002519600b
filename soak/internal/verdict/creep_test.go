package verdict

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/brine/brine/conformance/fleet"
)

func TestAnHourTellsLevelFromCreep(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := noisy(rapid.Uint64().Draw(t, "seed"), time.Hour)
		if checks := s.memoryGrowth(); !Pass(checks) || named(checks, NotJudged) != nil {
			t.Fatalf("level: %+v", checks)
		}
		add, want := addRSS, "RSS creep"
		if rapid.Bool().Draw(t, "heap") {
			add, want = addHeap, "live heap creep"
		}
		s.grow(3*MB, add)
		if checks := s.memoryGrowth(); !slices.Equal(named(checks, Failed), []string{want}) {
			t.Fatalf("3 MB an hour: %+v", checks)
		}
	})
}

// wandering returns an hour of RSS that gains perHour MB, and strays from that line
// by about spread MB, for about memory at a time.
func wandering(seed uint64, perHour, spread float64, memory time.Duration) Series {
	const step = 15 * time.Second
	random := rand.New(rand.NewPCG(seed, 1))
	s := Series{Length: time.Hour}
	kept, stray := math.Exp(-step.Seconds()/memory.Seconds()), random.NormFloat64()
	for at := time.Duration(0); at < s.Length; at += step {
		stray = kept*stray + math.Sqrt(1-kept*kept)*random.NormFloat64()
		s.Load = append(s.Load, Sample{at, fleet.Usage{RSS: int64((40 + perHour*at.Hours() + spread*stray) * MB)}})
	}
	return s
}

func TestIntervalsHoldTheTrueSlope(t *testing.T) {
	const runs, perHour = 400, 1.5
	for memory, least := range map[time.Duration]float64{time.Second: 93, time.Minute: 93, 3 * time.Minute: 90, 5 * time.Minute: 85} {
		var held float64
		for seed := range uint64(runs) {
			if slope, _ := wandering(seed, perHour, 1, memory).slope(RSS); slope.Low <= perHour && perHour <= slope.High {
				held += 100.0 / runs
			}
		}
		t.Logf("noise that lasts %v: %.1f%% of the intervals hold the slope", memory, held)
		if held < least || held > 99 {
			t.Errorf("that is not from %.0f%% to 99%%", least)
		}
	}
}

func TestAnHourTooNoisyToTellIsNotJudged(t *testing.T) {
	s := wandering(1, 0, 5, time.Minute)
	slope, _ := s.slope(RSS)
	for limit, want := range map[float64]Outcome{
		slope.High + 1: Passed, (slope.PerHour + slope.High) / 2: NotJudged, (slope.Low + slope.PerHour) / 2: Failed,
	} {
		if c := s.creep(RSS, limit); c.Outcome != want {
			t.Errorf("got %+v, want %v", c, want)
		}
	}
}

func TestALeakThatBeginsLateIsNotRuledOut(t *testing.T) {
	s := noisy(1, time.Hour)
	s.grow(20*MB, func(u *fleet.Usage, n int) { u.RSS += int64(max(0, n-15*MB)) })
	if c := s.creep(s.lasting(RSS), RSSCreep); c.Outcome == Passed {
		t.Errorf("got %+v", c)
	}
}
