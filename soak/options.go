package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/verdict"
)

const (
	// minDuration leaves time for a stall and for a few commits.
	minDuration = 15 * time.Second
	// defaultDuration is the shortest round DURATION that shows growth. Waits
	// have their full lengths from here on.
	defaultDuration = 2 * time.Minute
	// fullDuration is the DURATION at which the scenarios have their full counts.
	fullDuration = 10 * time.Minute
)

type options struct {
	duration  time.Duration
	scenarios []scenario
	transport fleet.Transport
	seed      uint64
	results   string // the folder for reports
	impls
	compare *fleet.Impl // the Python Salt that then plays every role, if any
}

// impls are the implementations chosen for the daemons. Commands are the master's.
type impls struct{ masterImpl, minionImpl, apiImpl fleet.Impl }

// pythonRoles lists the roles that Python Salt fills.
func (i impls) pythonRoles() (roles []string) {
	for role, impl := range map[string]fleet.Impl{"master": i.masterImpl, "minion": i.minionImpl, "api": i.apiImpl} {
		if impl.IsPython() {
			roles = append(roles, role)
		}
	}
	slices.Sort(roles)
	return roles
}

// scale returns a full count in proportion to the duration.
func (o options) scale(full int) int {
	return int(float64(full) * o.duration.Seconds() / fullDuration.Seconds())
}

// pace returns the time for each of n steps: they are spread over a run that is
// long enough to show growth, and otherwise follow each other at once.
func (o options) pace(n int) time.Duration {
	if !o.judgesGrowth() {
		return 0
	}
	return o.duration / time.Duration(n)
}

// shorten returns a wait in proportion to the duration, and at most in full.
func (o options) shorten(full time.Duration) time.Duration {
	return min(full, time.Duration(float64(full)*o.duration.Seconds()/defaultDuration.Seconds()))
}

// judgesGrowth says whether it is worth keeping a counted load up for the whole duration.
func (o options) judgesGrowth() bool { return o.duration >= verdict.MinLoad }

func readOptions(getenv func(string) string) (o options, err error) {
	text := cmp.Or(getenv("DURATION"), defaultDuration.String())
	if o.duration, err = time.ParseDuration(text); err != nil || o.duration < minDuration {
		return o, fmt.Errorf("DURATION is %q; give a time of at least %v, such as 30s, 2m or 1h", text, minDuration)
	}
	o.transport = cmp.Or(fleet.Transport(getenv("TRANSPORT")), fleet.ZeroMQ)
	if o.transport != fleet.ZeroMQ && o.transport != fleet.TCP {
		return o, fmt.Errorf("TRANSPORT is %q; give zeromq or tcp", o.transport)
	}
	if o.seed, err = strconv.ParseUint(cmp.Or(getenv("SEED"), "1"), 10, 64); err != nil {
		return o, fmt.Errorf("SEED is %q; give a whole number", getenv("SEED"))
	}
	o.results = cmp.Or(getenv("RESULTS"), "soak/results")
	if o.scenarios, err = chooseScenarios(getenv("SCENARIOS")); err != nil {
		return o, err
	}
	if o.impls, err = chooseImpls(getenv); err != nil {
		return o, err
	}
	switch name := getenv("COMPARE"); name {
	case "":
	case "3008", "3006":
		impl, err := findImpl("COMPARE", name)
		o.compare = &impl
		return o, err
	default:
		return o, fmt.Errorf("COMPARE is %q; give 3008 or 3006", name)
	}
	return o, nil
}

func chooseScenarios(list string) (chosen []scenario, err error) {
	var known []string
	for _, s := range scenarios {
		known = append(known, s.name)
	}
	names := strings.Fields(strings.ReplaceAll(list, ",", " "))
	for n, name := range names {
		i := slices.Index(known, name)
		if i < 0 {
			return nil, fmt.Errorf("SCENARIOS names %q; choose from %s", name, strings.Join(known, ", "))
		}
		if slices.Contains(names[:n], name) {
			return nil, fmt.Errorf("SCENARIOS is %q, which names %s twice", list, name)
		}
		chosen = append(chosen, scenarios[i])
	}
	if len(chosen) == 0 {
		return scenarios, nil
	}
	return chosen, nil
}

func chooseImpls(getenv func(string) string) (i impls, err error) {
	if api, master := getenv("API"), getenv("MASTER"); (api == "3008" || api == "3006") && api != master {
		return i, fmt.Errorf("API is %q, which needs MASTER=%[1]s: Python's salt-api reads its master's caches", api)
	}
	if i.masterImpl, err = findImpl("MASTER", getenv("MASTER")); err != nil {
		return i, err
	}
	if i.minionImpl, err = findImpl("MINION", getenv("MINION")); err != nil {
		return i, err
	}
	i.apiImpl, err = findImpl("API", getenv("API"))
	return i, err
}

func findImpl(variable, name string) (fleet.Impl, error) {
	switch name {
	case "", "brine":
		return fleet.Brine()
	case "3008":
		return fleet.Python3008()
	case "3006":
		return fleet.Python3006()
	}
	return fleet.Impl{}, fmt.Errorf("%s is %q; give brine, or 3008 or 3006 for Python Salt", variable, name)
}
