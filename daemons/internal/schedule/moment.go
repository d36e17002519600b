package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/brine/brine/framing/value"
)

const day = 24 * time.Hour

// wall returns what a clock on the wall shows at t, as a time in UTC. Calendars
// and windows work in such times, as Salt's do. So a time that daylight saving
// skips is due right after the change, and one that it repeats is due once.
func wall(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// A moment is a time of day: on one date, on one day of each week, or daily.
type moment struct {
	date    time.Time // zero unless it is on one date
	weekly  bool
	weekday time.Weekday
	clock   time.Duration
}

// on returns the moment as it is read on now's day: a weekday is the next such
// day, today included.
func (m moment) on(now time.Time) time.Time {
	date := m.date
	if date.IsZero() {
		date = now.Truncate(day)
	}
	if m.weekly {
		date = date.AddDate(0, 0, int(m.weekday-date.Weekday()+7)%7)
	}
	return date.Add(m.clock)
}

var (
	clockPattern = regexp.MustCompile(`(?i)(?:^|[\sT])(?:at\s+)?(\d\d?)(?::(\d\d)(?::(\d\d)(?:\.\d+)?)?)?\s*([ap]m)?$`)
	dateLayouts  = []string{"2006-1-2", "2006/1/2", "1/2/2006", "Jan 2 2006", "January 2 2006", "2 Jan 2006", "2 January 2006"}
)

// parseMoment reads a date or weekday, a time of day, or one and then the other.
func parseMoment(v any) (m moment, err error) {
	text, ok := v.(string)
	if !ok {
		return m, fmt.Errorf("expected a time in quotes, not %.40s", value.Repr(v))
	}
	unreadable := fmt.Errorf("cannot read %.60q; write a time like 5:00pm, Monday 17:00 or 2030-01-31 17:00, without a zone", text)
	text = strings.Join(strings.Fields(strings.ReplaceAll(text, ",", " ")), " ")
	if parts := clockPattern.FindStringSubmatch(text); parts != nil && parts[2]+parts[4] != "" {
		if m.clock, ok = readClock(parts[1], parts[2], parts[3], strings.ToLower(parts[4])); !ok {
			return m, unreadable
		}
		if text = strings.TrimSuffix(text, parts[0]); text == "" {
			return m, nil
		}
	}
	for weekday := time.Sunday; weekday <= time.Saturday; weekday++ {
		if strings.EqualFold(text, weekday.String()) || strings.EqualFold(text, weekday.String()[:3]) {
			m.weekly, m.weekday = true, weekday
			return m, nil
		}
	}
	for _, layout := range dateLayouts {
		if m.date, err = time.Parse(layout, text); err == nil && !m.date.IsZero() {
			return m, nil
		}
	}
	return m, unreadable
}

func readClock(hour, minute, second, half string) (time.Duration, bool) {
	// The pattern lets only digits through, and a missing part is zero.
	h, _ := strconv.Atoi(hour)
	m, _ := strconv.Atoi(minute)
	s, _ := strconv.Atoi(second)
	if h > 23 || m > 59 || s > 59 || half != "" && h > 12 {
		return 0, false
	}
	switch half {
	case "am":
		h %= 12
	case "pm":
		h = h%12 + 12
	}
	return time.Duration(h*3600+m*60+s) * time.Second, true
}

// A span runs from one moment to a later one of the same kind.
type span struct {
	start, end moment
	invert     bool
}

func parseSpan(v any, mayInvert bool) (*span, error) {
	ends, _ := v.(*value.Map)
	keys := 2
	if mayInvert && ends.Has("invert") {
		keys++
	}
	if ends.Len() != keys || !ends.Has("start") || !ends.Has("end") {
		return nil, errors.New("expected a mapping of start and end")
	}
	start, err := parseMoment(ends.Get("start"))
	if err != nil {
		return nil, err
	}
	end, err := parseMoment(ends.Get("end"))
	switch {
	case err != nil:
		return nil, err
	case start.date.IsZero() != end.date.IsZero() || start.weekly != end.weekly || start.weekday != end.weekday:
		return nil, errors.New("start and end must both have a date, the same weekday, or neither")
	case !end.date.Add(end.clock).After(start.date.Add(start.clock)):
		return nil, errors.New("end must be later than start")
	}
	return &span{start, end, ends.Bool("invert")}, nil
}

func (s *span) holds(now time.Time) bool {
	start, end := s.start.on(now), s.end.on(now)
	if s.invert {
		return !now.After(start) || !now.Before(end)
	}
	return !now.Before(start) && !now.After(end)
}

// opensIn returns how long a span that does not hold should be left alone.
func (s *span) opensIn(now time.Time) time.Duration {
	edge := s.start
	if s.invert {
		edge = s.end
	}
	if next := (moments{edge}).Next(now); !next.IsZero() {
		return min(next.Sub(now), maxWait)
	}
	return maxWait
}

// A window says when a job that is due may run. Each part may be nil.
type window struct {
	within, skip *span
	after, until *moment
}

func (w *window) read(fields *value.Map) error {
	for key, v := range fields.All() {
		var err error
		switch {
		case key == "range":
			w.within, err = parseSpan(v, true)
		case key == "skip_during_range" && value.Truthy(v):
			w.skip, err = parseSpan(v, false)
		case key == "after":
			w.after = new(moment)
			*w.after, err = parseMoment(v)
		case key == "until":
			w.until = new(moment)
			*w.until, err = parseMoment(v)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}

func (w *window) inRange(now time.Time) bool { return w.within == nil || w.within.holds(now) }

func (w *window) open(now time.Time) bool {
	return w.inRange(now) &&
		(w.skip == nil || !w.skip.holds(now)) &&
		(w.after == nil || now.After(w.after.on(now))) &&
		(w.until == nil || now.Before(w.until.on(now)))
}
