package pki

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/brine/brine/daemons/internal/pyre"
)

// Selection names keys: for each state that has any, their ids in order.
type Selection map[State][]string

// Only returns the part of s that is in the given states.
func (s Selection) Only(states ...State) Selection {
	part := Selection{}
	for _, state := range states {
		if len(s[state]) > 0 {
			part[state] = s[state]
		}
	}
	return part
}

// MatchesAny reports whether name matches one of the globs.
func MatchesAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return pyre.Glob(glob, name) })
}

// Select returns the keys whose ids pass a test. It opens no key.
func (d *Dir) Select(wanted func(id string) bool) (Selection, error) {
	found := Selection{}
	for _, state := range States {
		ids, err := d.List(state)
		if err != nil {
			return nil, err
		}
		if ids = slices.DeleteFunc(ids, func(id string) bool { return !wanted(id) }); len(ids) > 0 {
			found[state] = ids
		}
	}
	return found, nil
}

// Vacate removes id's key from the accepted, pending and rejected states, except
// for keep. Call it after filing a key in keep, so that the id is never unknown.
func (d *Dir) Vacate(id string, keep State) error {
	for _, state := range []State{Accepted, Pending, Rejected} {
		if state == keep {
			continue
		}
		if err := d.Delete(state, id); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
