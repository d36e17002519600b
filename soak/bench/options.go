package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brine/brine/conformance/fleet"
)

// fullFleet is the number of minions for which the targets are set.
const fullFleet = 9000

type options struct {
	benches               []bench
	rounds, minions       int
	transport             fleet.Transport
	alone, profile, smoke bool
	results               string
}

func readOptions(getenv func(string) string) (o options, err error) {
	number := func(name string, standard, least, most int) int {
		text := cmp.Or(getenv(name), strconv.Itoa(standard))
		n, fault := strconv.Atoi(text)
		if fault != nil || n < least || n > most {
			err = errors.Join(err, fmt.Errorf("%s is %q; give a whole number from %d to %d", name, text, least, most))
		}
		return n
	}
	flag := func(name string) bool { return number(name, 0, 0, 1) == 1 }
	o.smoke, o.profile = flag("SMOKE"), flag("PROFILE")
	o.alone = flag("ALONE") || o.smoke
	o.rounds, o.minions = 5, fullFleet
	if o.smoke {
		o.rounds, o.minions = 1, 20
	}
	o.rounds, o.minions = number("ROUNDS", o.rounds, 1, 1000), number("MINIONS", o.minions, 20, 100_000)
	o.results = cmp.Or(getenv("RESULTS"), "soak/results")
	o.transport = cmp.Or(fleet.Transport(getenv("TRANSPORT")), fleet.ZeroMQ)
	if o.transport != fleet.ZeroMQ && o.transport != fleet.TCP {
		return o, fmt.Errorf("TRANSPORT is %q; give zeromq or tcp", o.transport)
	}
	var known []string
	for _, b := range benches {
		known = append(known, b.name)
	}
	for _, name := range strings.Fields(strings.ReplaceAll(getenv("BENCHES"), ",", " ")) {
		i := slices.Index(known, name)
		if i < 0 {
			return o, fmt.Errorf("BENCHES names %q; choose from %s", name, strings.Join(known, ", "))
		}
		o.benches = append(o.benches, benches[i])
	}
	if len(o.benches) == 0 {
		o.benches = benches
	}
	return o, err
}

// count returns how often a round repeats a piece of work. Brine repeats it
// more often, so that its rounds too span collections and checkpoints.
func (o options) count(impl fleet.Impl, python, brine int) int {
	switch {
	case o.smoke:
		return max(1, brine/50)
	case impl.IsPython():
		return python
	}
	return brine
}

// size returns how large a piece of work is.
func (o options) size(full int) int {
	if o.smoke {
		return max(2, full/50)
	}
	return full
}

// pause returns how long to wait for something that only a measurement needs.
func (o options) pause(full time.Duration) time.Duration {
	if o.smoke {
		return full / 50
	}
	return full
}
