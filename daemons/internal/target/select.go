package target

import (
	"context"
	"fmt"
	"slices"

	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// Lookup returns the packed map that the master has cached for a minion in the
// bank "grains" or "pillar", or nil and no error if it has none. A nil Lookup
// has nothing for any minion.
type Lookup func(bank, id string) (pack.Raw, error)

// Select returns the accepted minions that the target names, in the order
// given, and the IDs that it lists one by one but that are not accepted.
//
// When a minion has no cached data, a greedy selection includes it if the data
// could make it match. Otherwise each test of that data is false.
//
// Data is looked up only when the answer depends on it, for one minion at a
// time, and only the top-level keys that the target reads are decoded.
func (m *Matcher) Select(ctx context.Context, accepted []string, lookup Lookup, greedy bool) (minions, missing []string, err error) {
	var s subject
	stopped := ctx.Err
	for _, id := range accepted {
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
		s = subject{id: id, stopped: stopped, needs: &m.needs, lookup: lookup, greedy: greedy}
		if m.root(&s) != no {
			minions = append(minions, id)
		}
		if s.err != nil {
			return nil, nil, fmt.Errorf("matching minion %q: %w", id, s.err)
		}
	}
	return minions, m.missing(accepted), nil
}

func (m *Matcher) missing(accepted []string) (missing []string) {
	absent := make(map[string]bool, len(m.listed))
	for _, item := range m.listed {
		absent[value.Str(item)] = true
	}
	for _, id := range accepted {
		delete(absent, id)
	}
	for _, item := range m.listed {
		if id := value.Str(item); absent[id] {
			missing = append(missing, id)
			delete(absent, id)
		}
	}
	return missing
}

type bank int

const (
	grains bank = iota
	pillar
	bankCount
)

func (b bank) String() string { return [...]string{"grains", "pillar"}[b] }

// A need is the part of a bank that a target reads.
type need struct {
	whole bool
	keys  []string
}

// maxKeys is about where a pass over the packed map for each key costs more
// than decoding all of it.
const maxKeys = 8

func (n *need) add(key string) {
	switch {
	case slices.Contains(n.keys, key):
	case len(n.keys) == maxKeys:
		n.whole = true
	default:
		n.keys = append(n.keys, key)
	}
}

func (n *need) any() bool { return n.whole || len(n.keys) > 0 }

// decode returns the needed part of packed. What is not a map has no keys.
func (n *need) decode(packed pack.Raw) (*value.Map, error) {
	if n.whole {
		v, err := pack.Decode(packed, pack.Limits{})
		if m, ok := v.(*value.Map); ok {
			return m, nil
		}
		return value.NewMap(), err
	}
	m := value.MakeMap(len(n.keys))
	for _, key := range n.keys {
		if field := packed.Field(key); field != nil {
			v, err := pack.Decode(field, pack.Limits{})
			if err != nil {
				return nil, err
			}
			m.Set(key, v)
		}
	}
	return m, nil
}

// A subject is one minion while it is being matched.
type subject struct {
	id    string
	data  [bankCount]*value.Map
	steps int
	err   error

	// These are set when data comes from the master's cache.
	stopped func() error
	needs   *[bankCount]need
	lookup  Lookup
	greedy  bool
	fetched [bankCount]bool
}

func (s *subject) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// test applies a predicate to one bank of the minion's data.
func (s *subject) test(b bank, matches func(*value.Map) bool) verdict {
	if s.lookup != nil && !s.fetched[b] {
		s.fetched[b] = true
		packed, err := s.lookup(b.String(), s.id)
		if err == nil && packed != nil {
			s.data[b], err = s.needs[b].decode(packed)
		}
		s.fail(err)
	}
	if s.data[b] == nil && s.greedy {
		return maybe
	}
	return verdictOf(matches(s.data[b]))
}
