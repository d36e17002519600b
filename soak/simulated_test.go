package main

import (
	"testing"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/sim"
	"github.com/brine/brine/soak/internal/verdict"
)

func TestAStormOfRepeatedOrMissingSignInsFails(t *testing.T) {
	before := map[string]sim.Counts{"a": {SignIns: 1}, "b": {SignIns: 3}}
	for a, passes := range map[sim.Counts]bool{
		{SignIns: 2}: true, {SignIns: 4, GivenUp: 2}: true,
		{SignIns: 1}: false, {SignIns: 3}: false, {SignIns: 2, GivenUp: 1}: false, {SignIns: 10, GivenUp: 8}: false,
	} {
		if err := checkSignIns(before, map[string]sim.Counts{"a": a, "b": {SignIns: 4}}); (err == nil) != passes {
			t.Errorf("%+v gave %v", a, err)
		}
	}
}

func TestJobsThatWaitForAFrozenMinionFail(t *testing.T) {
	const quick, slow = 10 * time.Millisecond, time.Second
	if err := checkNoSlower([]time.Duration{quick}, []time.Duration{slow, quick, quick, slow, quick, quick}, quick); err != nil {
		t.Error(err)
	}
	if checkNoSlower([]time.Duration{quick}, []time.Duration{quick, quick, slow, slow}, quick) == nil {
		t.Error("jobs that became slow passed")
	}
}

func TestACacheThatKeepsEverythingFails(t *testing.T) {
	for sizes, passes := range map[[4]int64]bool{{10, 30, 20, 32}: true, {25, 50, 75, 100}: false, {}: false} {
		var samples []verdict.Sample
		for _, size := range sizes {
			samples = append(samples, verdict.Sample{Usage: fleet.Usage{CacheBytes: size}})
		}
		if err := checkLevel(samples, 100); (err == nil) != passes {
			t.Errorf("%v gave %v", sizes, err)
		}
	}
}
