package schedule

import (
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

// maxUncounted bounds the runs of an entry with jid_include off, which Salt
// does not count at all.
const maxUncounted = 32

// ParseMinion is Parse for a minion. It also returns disabled entries and those
// with no time, since they can be run on request. A stray key does not cost an
// entry its runs: Salt ignores it, and leaves some of its own in saved files.
func ParseMinion(setting *value.Map) ([]*Entry, []error) { return parseAll(setting, parseForMinion) }

func parseForMinion(name string, fields *value.Map) (*Entry, error) {
	e, err := parseEntry(name, fields)
	if err != nil {
		return nil, err
	}
	if !unlessOff(fields, "jid_include") {
		e.maxRunning = maxUncounted
	}
	for key := range fields.All() {
		switch key := value.Str(key); key {
		case "returner", "return_config", "return_kwargs", "run":
		default:
			if !slices.Contains(entryKeys, key) && !strings.HasPrefix(key, "_") {
				e.Ignored = append(e.Ignored, key)
			}
		}
	}
	return e, nil
}

// Merge returns the schedule, or the beacons, in force: a minion's own entries
// replace the pillar's of the same name.
func Merge(own, pillar *value.Map) *value.Map {
	all := value.NewMap()
	all.Update(pillar)
	all.Update(own)
	return all
}
