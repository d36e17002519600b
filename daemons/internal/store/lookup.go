package store

import (
	"context"
	"errors"
	"iter"

	"github.com/brine/brine/framing/pack"
)

// readAheadAfter is how many lookups in a bank suggest a pass over the fleet.
const readAheadAfter = 128

// NewLookup returns a function that gives a minion's data, or nil if it has
// none, for one pass over a fleet such as target.Matcher.Select makes. When many
// IDs come in byte order, it reads pages instead of making a query for each. It
// is not for concurrent use. The caller must call stop after the pass.
func NewLookup(ctx context.Context, s Store) (lookup func(bank, id string) (pack.Raw, error), stop func()) {
	cursors := map[string]*cursor{Grains: {}, Pillar: {}, Mine: {}}
	lookup = func(bank, id string) (pack.Raw, error) {
		if c := cursors[bank]; c != nil && id > c.asked {
			c.asked = id
			if c.lookups++; c.lookups == readAheadAfter {
				c.next, c.stop = iter.Pull2(s.EachData(ctx, bank))
			}
			if c.next != nil {
				return c.seek(id)
			}
		}
		packed, _, err := s.Data(ctx, bank, id)
		if errors.Is(err, ErrNotFound) {
			return nil, nil
		}
		return packed, err
	}
	return lookup, func() {
		for _, c := range cursors {
			if c.stop != nil {
				c.stop()
			}
		}
	}
}

// A cursor only moves forward through a bank.
type cursor struct {
	asked   string // the greatest ID so far
	lookups int

	next func() (Entry, error, bool)
	stop func()
	at   Entry
	err  error
}

func (c *cursor) seek(id string) (pack.Raw, error) {
	for more := true; more && c.err == nil && c.at.ID < id; {
		c.at, c.err, more = c.next()
	}
	if c.at.ID != id {
		return nil, c.err
	}
	return c.at.Packed, c.err
}
