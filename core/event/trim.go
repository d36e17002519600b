package event

import (
	"fmt"

	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

const trimmed = "VALUE_TRIMMED"

// trim packs data after prefix in at most maxSize bytes. As in Salt, it
// replaces each value, at any depth of maps, that is above 50% of maxSize, then
// 40%, and so on down to 10%, until the event fits.
//
// If that is not enough, the bulk is in maps of many small values. Salt would
// then replace every value; trim replaces the large maps whole, which keeps the
// fields that name the event, such as jid and id.
func trim(prefix string, data *value.Map, maxSize int) ([]byte, error) {
	for _, pass := range []struct {
		percent int
		descend bool
	}{{50, true}, {40, true}, {30, true}, {20, true}, {10, true}, {50, false}, {10, false}, {0, false}} {
		smaller, err := replaceAbove(data, max(maxSize*pass.percent/100, smallValue), pass.descend)
		if err != nil {
			return nil, err
		}
		body, err := pack.Append([]byte(prefix), smaller)
		if err != nil || len(body) <= maxSize {
			return body, err
		}
	}
	return nil, fmt.Errorf("%w: above %d bytes even with its values trimmed", pack.ErrTooLarge, maxSize)
}

// smallValue is a packed size that is never worth replacing. A stamp fits.
const smallValue = 64

// replaceAbove returns m with each value that packs to more than limit bytes
// replaced. m has been packed once, so its depth is known to be bounded.
func replaceAbove(m *value.Map, limit int, descend bool) (*value.Map, error) {
	var (
		out     = value.MakeMap(m.Len())
		scratch []byte
		err     error
	)
	for key, val := range m.All() {
		if inner, ok := val.(*value.Map); ok && descend {
			val, err = replaceAbove(inner, limit, true)
		} else if scratch, err = pack.Append(scratch[:0], val); len(scratch) > limit {
			val = trimmed
		}
		if err != nil {
			return nil, err
		}
		out.Set(key, val)
	}
	return out, nil
}
