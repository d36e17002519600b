package logging

import (
	"fmt"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"
)

// A layout is a Style made ready for use.
type layout struct {
	level slog.Level
	parts []part
}

// A part is literal text, or a field with the Go verb that prints it.
type part struct {
	text  string
	field func(entry) any
}

func newLayout(s Style) (*layout, error) {
	date, err := newDate(s.DateFormat)
	if err != nil {
		return nil, err
	}
	directive := regexp.MustCompile(`^%\((\w+)\)([-0]?\d{0,3})(\.\d{1,3})?([sdf])`)
	l := &layout{level: s.Level}
	for rest := s.Format; rest != ""; {
		if text, _, _ := strings.Cut(rest, "%"); text != "" {
			l.parts, rest = append(l.parts, part{text: text}), rest[len(text):]
			continue
		}
		if strings.HasPrefix(rest, "%%") {
			l.parts, rest = append(l.parts, part{text: "%"}), rest[2:]
			continue
		}
		m := directive.FindStringSubmatch(rest)
		if m == nil {
			return nil, fmt.Errorf("expected a field such as %%(message)s at %.30q", rest)
		}
		p := part{text: "%" + m[2] + "v", field: fieldNamed(m[1], date)}
		if p.field == nil {
			return nil, fmt.Errorf("the field %s is not implemented", m[1])
		}
		if m[4] == "s" {
			p.text = "%" + m[2] + m[3] + "v"
		}
		l.parts, rest = append(l.parts, p), rest[len(m[0]):]
	}
	return l, nil
}

func (l *layout) line(e entry) []byte {
	var line []byte
	for _, p := range l.parts {
		if p.field == nil {
			line = append(line, p.text...)
		} else {
			line = fmt.Appendf(line, p.text, p.field(e))
		}
	}
	return append(line, '\n')
}

// fieldNamed returns the getter of a field of Python's or Salt's log records,
// or nil. Salt's coloured fields are written without their colour.
func fieldNamed(name string, date func(time.Time) string) func(entry) any {
	switch name {
	case "message", "colormsg":
		return func(e entry) any { return e.text }
	case "asctime":
		return func(e entry) any { return date(e.time) }
	case "msecs":
		return func(e entry) any { return e.time.Nanosecond() / 1e6 }
	case "created":
		return func(e entry) any { return fmt.Sprintf("%d.%06d", e.time.Unix(), e.time.Nanosecond()/1e3) }
	case "levelname":
		return func(e entry) any { return describe(e.level).name }
	case "levelno":
		return func(e entry) any { return describe(e.level).number }
	case "bracketlevel", "colorlevel":
		return func(e entry) any { return fmt.Sprintf("[%-8s]", describe(e.level).name) }
	case "name":
		return func(e entry) any { return e.loggerName() }
	case "bracketname", "colorname":
		return func(e entry) any { return fmt.Sprintf("[%-17s]", e.loggerName()) }
	case "lineno":
		return func(e entry) any { return e.frame().Line }
	case "filename", "module", "pathname":
		return func(e entry) any { return filepath.Base(e.frame().File) }
	case "funcName":
		return func(e entry) any { return strings.TrimPrefix(path.Ext(e.frame().Function), ".") }
	case "process", "thread":
		return constant(os.Getpid())
	case "bracketprocess", "colorprocess":
		return constant(fmt.Sprintf("[%5d]", os.Getpid()))
	case "processName":
		return constant("MainProcess")
	case "threadName":
		return constant("MainThread")
	case "jid", "minion_id": // attributes carry these, as part of the message
		return constant("")
	}
	return nil
}

func constant(v any) func(entry) any { return func(entry) any { return v } }

func (e entry) frame() runtime.Frame {
	frame, _ := runtime.CallersFrames([]uintptr{e.pc}).Next()
	return frame
}

// loggerName names the package that logged, as Python names the module.
func (e entry) loggerName() string {
	pkg, _, _ := strings.Cut(path.Base(e.frame().Function), ".")
	return strings.TrimSuffix("brine."+pkg, ".")
}

// goLayouts gives Go's time layout for each strftime directive.
var goLayouts = map[byte]string{
	'Y': "2006", 'y': "06", 'm': "01", 'd': "02", 'e': "_2", 'j': "002",
	'H': "15", 'I': "03", 'M': "04", 'S': "05", 'p': "PM", 'z': "-0700", 'Z': "MST",
	'a': "Mon", 'A': "Monday", 'b': "Jan", 'h': "Jan", 'B': "January",
	'F': "2006-01-02", 'T': "15:04:05", 'X': "15:04:05", 'R': "15:04",
	'D': "01/02/06", 'x': "01/02/06", 'c': time.ANSIC, '%': "%",
}

// newDate formats each directive by itself, since Go would take literal text
// such as "1" for a part of the layout.
func newDate(format string) (func(time.Time) string, error) {
	type piece struct{ text, layout string }
	var pieces []piece
	for format != "" {
		text, rest, found := strings.Cut(format, "%")
		p := piece{text: text}
		if found {
			if rest == "" || goLayouts[rest[0]] == "" {
				return nil, fmt.Errorf("the date directive %%%.1s is not implemented", rest)
			}
			p.layout, rest = goLayouts[rest[0]], rest[1:]
		}
		pieces, format = append(pieces, p), rest
	}
	return func(t time.Time) string {
		var date []byte
		for _, p := range pieces {
			date = t.AppendFormat(append(date, p.text...), p.layout)
		}
		return string(date)
	}, nil
}
