package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/brine/brine/framing/value"
)

// A calendar names times on the wall clock.
type calendar interface {
	// Next returns the first one after t, or zero if there is none.
	Next(t time.Time) time.Time
}

type moments []moment

func (ms moments) Next(t time.Time) (first time.Time) {
	for _, m := range ms {
		next := m.on(t)
		if !next.After(t) {
			next = m.on(t.Add(day))
		}
		if next.After(t) && (first.IsZero() || next.Before(first)) {
			first = next
		}
	}
	return first
}

func parseWhen(v any) (calendar, error) {
	items, ok := value.Items(v)
	if !ok || len(items) == 0 {
		items = []any{v}
	}
	ms := make(moments, len(items))
	for i, item := range items {
		var err error
		if ms[i], err = parseMoment(item); err != nil {
			return nil, err
		}
	}
	return ms, nil
}

// directives gives what each directive of once_fmt matches, and its Go layout.
var directives = map[string][2]string{
	"%Y": {`\d{4}`, "2006"}, "%y": {`\d\d`, "06"}, "%m": {`\d\d?`, "1"}, "%d": {`\d\d?`, "2"},
	"%b": {`[a-z]{3}`, "Jan"}, "%B": {`[a-z]+`, "January"}, "%a": {`[a-z]{3}`, "Mon"}, "%A": {`[a-z]+`, "Monday"},
	"%H": {`\d\d?`, "15"}, "%I": {`\d\d?`, "3"}, "%M": {`\d\d?`, "4"}, "%S": {`\d\d?`, "5"}, "%p": {`[ap]m`, "PM"},
}

var formatPiece = regexp.MustCompile(`(?s)%.?|[^%]+`)

// parseOnce reads a time as strptime does. The fields are cut out first, since
// a Go layout has no way to quote the text between them.
func parseOnce(v any, format string) (calendar, error) {
	format = cmp.Or(format, "%Y-%m-%dT%H:%M:%S")
	var pattern string
	var layouts []string
	for _, piece := range formatPiece.FindAllString(format, -1) {
		if d, ok := directives[piece]; ok {
			pattern += "(" + d[0] + ")"
			layouts = append(layouts, d[1])
		} else if piece[0] == '%' {
			return nil, fmt.Errorf("%s is not supported in once_fmt", piece)
		} else {
			pattern += regexp.QuoteMeta(piece)
		}
	}
	if re, err := regexp.Compile("(?i)^" + pattern + "$"); err == nil {
		if parts := re.FindStringSubmatch(value.Str(v)); parts != nil {
			t, err := time.Parse(strings.Join(layouts, "|"), strings.ToUpper(strings.Join(parts[1:], "|")))
			if err == nil && t.Year() > 1 {
				return moments{{date: t.Truncate(day), clock: t.Sub(t.Truncate(day))}}, nil
			}
		}
	}
	return nil, fmt.Errorf("%.60q is not a date in the format %q", value.Str(v), format)
}

var cronParser = cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

// parseCron reads Salt's dialect, in which a sixth field is seconds and Sunday
// is also 7.
func parseCron(v any) (calendar, error) {
	text, _ := v.(string)
	fields := strings.Fields(text)
	switch {
	case len(fields) == 1 && text[0] == '@':
	case (len(fields) == 5 || len(fields) == 6) && !strings.ContainsAny(text, "=@"):
		fields[4] = sundayAsZero(fields[4])
		fields = append(fields[5:], fields[:5]...)
	default:
		return nil, fmt.Errorf("expected five fields, or six with seconds last, not %.60s", value.Repr(v))
	}
	c, err := cronParser.Parse(strings.Join(fields, " "))
	if err != nil {
		return nil, fmt.Errorf("cannot read %.60q: %w", text, err)
	}
	if c.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, errors.New("no date matches it")
	}
	return c, nil
}

var toSunday = regexp.MustCompile(`(?i)^([0-7]|mon|tue|wed|thu|fri|sat)-(?:7|sun)(?:/([1-9]))?$`)

func sundayAsZero(field string) string {
	var days []string
	for part := range strings.SplitSeq(field, ",") {
		if m := toSunday.FindStringSubmatch(part); m != nil {
			first, err := strconv.Atoi(m[1])
			if err != nil {
				first = strings.Index("sun mon tue wed thu fri sat", strings.ToLower(m[1])) / 4
			}
			step, _ := strconv.Atoi(m[2])
			for d := first; d <= 7; d += max(step, 1) {
				days = append(days, strconv.Itoa(d%7))
			}
		} else if part == "7" {
			days = append(days, "0")
		} else {
			days = append(days, part)
		}
	}
	return strings.Join(days, ",")
}
