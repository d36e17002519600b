package jinja

import (
	"fmt"
	"strings"
	"time"

	"github.com/brine/brine/framing/value"
)

func timeField(t time.Time, name string) (int, bool) {
	n, ok := map[string]int{
		"year": t.Year(), "month": int(t.Month()), "day": t.Day(),
		"hour": t.Hour(), "minute": t.Minute(), "second": t.Second(), "microsecond": t.Nanosecond() / 1000,
	}[name]
	return n, ok
}

func timeMethods() Funcs {
	return Funcs{
		"strftime": Def("self format", func(s *State, a []any) any { return s.Strftime(a[0].(time.Time), s.Text(a[1])) }),
		"isoformat": Def("self sep='T'", func(s *State, a []any) any {
			return strings.Replace(value.Str(a[0]), " ", s.Text(a[1]), 1)
		}),
		"weekday": Def("self", func(_ *State, a []any) any { return mondayFirst(a[0].(time.Time)) }),
	}
}

func mondayFirst(t time.Time) int { return (int(t.Weekday()) + 6) % 7 }

// timeLayouts has the directives that Go's layouts can express.
var timeLayouts = map[byte]string{
	'a': "Mon", 'A': "Monday", 'b': "Jan", 'h': "Jan", 'B': "January", 'c': time.ANSIC, 'd': "02", 'D': "01/02/06",
	'e': "_2", 'F': time.DateOnly, 'H': "15", 'I': "03", 'j': "002", 'm': "01", 'M': "04", 'p': "PM", 'P': "pm",
	'r': "03:04:05 PM", 'R': "15:04", 'S': "05", 'T': time.TimeOnly, 'x': "01/02/06", 'X': time.TimeOnly,
	'y': "06", 'Y': "2006", 'z': "", 'Z': "", 'n': "\n", 't': "\t", '%': "%",
}

// Strftime is Python's datetime.strftime in the C locale, for a local time
// without a zone.
func (s *State) Strftime(t time.Time, format string) string {
	return s.capture(func() { WriteTime(s.write, t, format) })
}

// WriteTime passes the result of [State.Strftime] to write, piece by piece.
func WriteTime(write func(string), t time.Time, format string) {
	for {
		literal, rest, found := strings.Cut(format, "%")
		write(literal)
		rest, bare := strings.CutPrefix(rest, "-")
		if rest == "" {
			if found {
				write(format[len(literal):])
			}
			return
		}
		text := timeDirective(t, rest[0])
		if bare && text != "" {
			text = strings.TrimLeft(text[:len(text)-1], "0 ") + text[len(text)-1:]
		}
		write(text)
		format = rest[1:]
	}
}

func timeDirective(t time.Time, c byte) string {
	if layout, ok := timeLayouts[c]; ok {
		return t.Format(layout)
	}
	isoYear, isoWeek := t.ISOWeek()
	switch c {
	case 'f':
		return fmt.Sprintf("%06d", t.Nanosecond()/1000)
	case 's':
		return fmt.Sprint(time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, time.Local).Unix())
	case 'C':
		return fmt.Sprintf("%02d", t.Year()/100)
	case 'k':
		return fmt.Sprintf("%2d", t.Hour())
	case 'l':
		return fmt.Sprintf("%2d", (t.Hour()+11)%12+1)
	case 'w':
		return fmt.Sprint(int(t.Weekday()))
	case 'u':
		return fmt.Sprint(mondayFirst(t) + 1)
	case 'U':
		return fmt.Sprintf("%02d", (t.YearDay()+6-int(t.Weekday()))/7)
	case 'W':
		return fmt.Sprintf("%02d", (t.YearDay()+6-mondayFirst(t))/7)
	case 'G':
		return fmt.Sprint(isoYear)
	case 'V':
		return fmt.Sprintf("%02d", isoWeek)
	}
	return string([]byte{'%', c})
}
