package main

import (
	"fmt"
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
			if own[s.name] != 1 || reference[s.name] != map[bool]int{false: 1}[s.brineOnly] {
				t.Errorf("%s is played %d times, and %d for comparison", s.name, own[s.name], reference[s.name])
			}
		}
	}
}

func TestOnlyJudgedScenariosDecideTheRun(t *testing.T) {
	passed := result.Scenario{Name: "good", Checks: []verdict.Check{{Outcome: verdict.Passed}}}
	broken := passed
	broken.Name, broken.Error = "broken", "the master ended"
	reference := result.Scenario{Name: "python", Reference: true}
	for want, played := range map[string][]result.Scenario{
		"<nil>":                {passed, reference},
		"failed: broken, idle": {passed, broken, {Name: "idle"}},
	} {
		if got := fmt.Sprint(conclude(played)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
