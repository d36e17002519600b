// Package event is Salt's event bus: a daemon takes events in on one Unix
// socket and passes each, in one order, to every listener on another.
//
// A sender is never slowed by a listener. A listener that falls behind is cut
// off and gets an error; it never sees a gap.
package event

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// DefaultMaxSize is the default of Salt's max_event_size.
const DefaultMaxSize = 1 << 20

const (
	tagEnd   = "\n\n"
	stampKey = "_stamp"
)

// ErrMalformed reports a body that is not a tag followed by a packed map.
var ErrMalformed = errors.New("malformed event")

// An Event is a tag and its data.
type Event struct {
	Tag  string
	Data *value.Map
}

// A Packed is an event whose data has not been decoded. Data may be shared
// with other listeners, and must not be changed.
type Packed struct {
	Tag  string
	Data pack.Raw
}

// Encode returns the body that carries e on the bus, with _stamp set to now. If
// that would exceed maxSize bytes (0 means [DefaultMaxSize]), the largest
// values are replaced by "VALUE_TRIMMED". It does not change e.Data.
func Encode(e Event, now time.Time, maxSize int) ([]byte, error) {
	if e.Tag == "" || !utf8.ValidString(e.Tag) || strings.Contains(e.Tag+"\n", tagEnd) {
		return nil, fmt.Errorf("event tag %q is empty, is not UTF-8, or has a blank line or a final newline", e.Tag)
	}
	if maxSize <= 0 {
		maxSize = DefaultMaxSize
	}
	data := value.MakeMap(e.Data.Len() + 1)
	data.Update(e.Data)
	data.Set(stampKey, stamp(now))
	prefix := e.Tag + tagEnd
	body, err := pack.Append(append(make([]byte, 0, len(prefix)+256), prefix...), data)
	if err == nil && len(body) > maxSize {
		body, err = trim(prefix, data, maxSize)
	}
	if err != nil {
		return nil, fmt.Errorf("event %s: %w", e.Tag, err)
	}
	return body, nil
}

// stamp is Python's isoformat in UTC, but always with microseconds.
func stamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000000+00:00") }

// Parse splits a body into its tag and its data, which it checks but does not
// decode. The data is a slice of body.
func Parse(body []byte) (Packed, error) {
	tag, data, err := split(body)
	return Packed{Tag: string(tag), Data: data}, err
}

func split(body []byte) (tag, data []byte, err error) {
	tag, data, _ = bytes.Cut(body, []byte(tagEnd))
	if len(data) == 0 || data[0]&0xf0 != 0x80 && data[0] != 0xde && data[0] != 0xdf {
		return nil, nil, fmt.Errorf("%w: no map follows the tag", ErrMalformed)
	}
	if !utf8.Valid(tag) {
		return nil, nil, fmt.Errorf("%w: the tag is not UTF-8", ErrMalformed)
	}
	if err := pack.Check(data, pack.Limits{}); err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return tag, data, nil
}

// Decode decodes the data. The result is the caller's own.
func (p Packed) Decode() (Event, error) {
	data, err := pack.AsMap(pack.Decode(p.Data, pack.Limits{}))
	if err != nil {
		return Event{}, fmt.Errorf("event %s: %w", p.Tag, err)
	}
	return Event{Tag: p.Tag, Data: data}, nil
}
