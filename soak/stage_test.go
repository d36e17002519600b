package main

import (
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/result"
	"github.com/brine/brine/soak/internal/verdict"
)

var (
	brineImpl  = fleet.Impl{Name: "brine"}
	pythonImpl = fleet.Impl{Name: "3008"}
	allBrine   = impls{brineImpl, brineImpl, brineImpl}
)

func TestPlanSharesTheMachineOnlyAmongBrinesWaitingScenarios(t *testing.T) {
	some := []scenario{{name: "a", waits: true}, {name: "b"}, {name: "c", waits: true}}
	for want, o := range map[string]options{
		"[a, c b]": {impls: allBrine},
		"[a, with Python Salt as minion b, with Python Salt as minion c, with Python Salt as minion]": {
			impls: impls{brineImpl, pythonImpl, brineImpl},
		},
	} {
		o.scenarios, o.duration = some, defaultDuration
		if got := fmt.Sprint(plan(o)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestPlanPlaysEveryScenarioOnceAndAgainForComparison(t *testing.T) {
	for _, duration := range []time.Duration{minDuration, defaultDuration} {
		own, reference := map[string]int{}, map[string]int{}
		for _, s := range plan(options{duration: duration, scenarios: scenarios, impls: allBrine, compare: &pythonImpl}) {
			if s.reference != s.masterImpl.IsPython() || duration == defaultDuration && len(s.scenarios) > sideBySide {
				t.Errorf("the stage %v is wrong", s)
			}
			for _, each := range s.scenarios {
				map[bool]map[string]int{false: own, true: reference}[s.reference][each.name]++
			}
		}
		for _, s := range scenarios {
			if own[s.name] != 1 || reference[s.name] != 1 {
				t.Errorf("%s is played %d times, and %d for comparison", s.name, own[s.name], reference[s.name])
			}
		}
	}
}

func TestScenarioThatNeedsBrineSaysSo(t *testing.T) {
	s := scenario{name: "store", needsBrine: []string{"master"}, whyBrine: "it writes to Brine's store"}
	played := s.play(t.Context(), &rig{options: options{impls: impls{pythonImpl, brineImpl, brineImpl}}, out: io.Discard})
	if played.NotRun != s.whyBrine {
		t.Errorf("got %+v", played)
	}
}

func TestOnlyJudgedScenariosDecideTheRun(t *testing.T) {
	passed := result.Scenario{Name: "good", Checks: []verdict.Check{{Outcome: verdict.Passed}}}
	broken := passed
	broken.Name, broken.Error = "broken", "the master ended"
	reference, left := result.Scenario{Name: "python", Reference: true}, result.Scenario{Name: "left", NotRun: "why"}
	for want, played := range map[string][]result.Scenario{
		"<nil>":                {passed, reference, left},
		"failed: broken, idle": {passed, broken, {Name: "idle"}},
		"none of the scenarios can run on those implementations": {reference, left},
	} {
		if got := fmt.Sprint(conclude(played)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
