package config

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

const sdbScheme = "sdb://"

// A Notice tells of something in the configuration that Brine does not act on.
// One at slog.LevelError means that running would be less safe than was asked.
type Notice struct {
	Level   slog.Level
	Setting string // empty if the notice is about a whole file
	File    string // empty if the setting came from no file
	Line    int    // 0 if unknown
	Message string
}

// String returns "file:line: setting: message", less the parts that are unknown.
func (n Notice) String() string {
	text := origin{n.File, n.Line}.prefix()
	if n.Setting != "" {
		text += n.Setting + ": "
	}
	return text + n.Message
}

// Refusal returns the notices at error level as one error, or nil. A program
// that enforces the configuration, such as a daemon or salt-call, must then not run.
func (c *Common) Refusal() error {
	var errs []error
	for _, n := range c.Notices {
		if n.Level >= slog.LevelError {
			errs = append(errs, errors.New(n.String()))
		}
	}
	return errors.Join(errs...)
}

// review gives a notice for each given setting that has no field.
func (l *loader) review(implemented map[string]bool) {
	for key, v := range l.given.All() {
		name := value.Str(key)
		if implemented[name] {
			continue
		}
		if s, ok := saltSettings()[name]; ok {
			l.reviewKnown(name, v, s, implemented)
		} else {
			l.reviewUnknown(name, v, implemented)
		}
	}
}

func (l *loader) reviewKnown(name string, v any, s saltSetting, implemented map[string]bool) {
	switch {
	case s.isDefault(l.role, v):
	case s.class == classPython:
		l.notice(slog.LevelInfo, name, "only tunes Python Salt, and has no effect")
	case s.class == classGuard && (s.guards == "" || implemented[s.guards]):
		l.notice(slog.LevelError, name, "is not implemented, and the %s would be less safe than this asks; remove it to run without it", l.role)
	case name == "metrics":
		l.notice(slog.LevelWarn, name, "is not implemented, and has no effect; for Prometheus metrics, set monitor_port")
	default:
		l.notice(slog.LevelWarn, name, "is not implemented in the %s, and has no effect", l.role)
	}
}

func (l *loader) reviewUnknown(name string, v any, implemented map[string]bool) {
	if text, ok := v.(string); ok && strings.HasPrefix(text, sdbScheme) {
		l.notice(slog.LevelWarn, name, "sdb:// values are not implemented, so this stays as it is written")
		return
	}
	plain := strings.ToLower(strings.ReplaceAll(strings.TrimSpace(name), "-", "_"))
	for _, names := range [][]string{slices.Collect(maps.Keys(implemented)), slices.Collect(maps.Keys(saltSettings()))} {
		names = slices.DeleteFunc(names, func(real string) bool { return !nearly(plain, real) })
		if len(names) > 0 {
			l.notice(slog.LevelWarn, name, "is not a setting; did you mean %s?", slices.Min(names))
			return
		}
	}
	l.notice(slog.LevelDebug, name, "is not a setting, and is kept as the site's own data")
}

// nearly reports whether typed is real, or one slip away from it: a character
// added, lost or changed, or two swapped. Short names are all near each other.
func nearly(typed, real string) bool {
	if len(real) < 4 {
		return typed == real
	}
	a, b := typed, real
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) <= 1 && len(b) <= 1 || len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
}
