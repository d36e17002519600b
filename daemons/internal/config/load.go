package config

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"

	"github.com/brine/brine/framing/value"
)

// A preparer is a section that rewrites l.opts before any field is decoded.
type preparer interface{ prepare(l *loader) error }

// A finisher is a section that checks or derives values once all fields are
// decoded. Sections finish in the order in which they are embedded.
type finisher interface{ finish(l *loader) error }

// A loader holds the state of one load.
type loader struct {
	role      Role
	common    *Common
	overrides *value.Map
	given     *value.Map        // what the files and overrides set
	opts      *value.Map        // given, laid over the defaults
	origins   map[string]origin // where each given setting was last set
	filesRead int
}

// An origin is a place in a file. Overrides and defaults have the zero origin.
type origin struct {
	file string
	line int
}

func (o origin) prefix() string {
	switch {
	case o.file == "":
		return ""
	case o.line == 0:
		return o.file + ": "
	}
	return fmt.Sprintf("%s:%d: ", o.file, o.line)
}

// load fills target, a pointer to a struct of sections that holds common.
func load(role Role, dir string, overrides *value.Map, target any, common *Common) error {
	if dir == "" {
		dir = DefaultDir()
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return fmt.Errorf("configuration folder: %w", err)
	}
	common.Role, common.ConfigDir = role, dir
	l := &loader{role: role, common: common, overrides: overrides, origins: map[string]origin{}}
	if err := l.readAll(); err != nil {
		return err
	}
	for name, v := range overrides.Clone().All() {
		l.given.Set(name, v)
		delete(l.origins, value.Str(name))
	}
	sections := sectionsOf(target)
	if err := l.layOverDefaults(sections); err != nil {
		return err
	}
	if err := l.decodeAll(sections); err != nil {
		return err
	}
	implemented := map[string]bool{}
	for f := range fieldsOf(sections) {
		implemented[f.name] = true
	}
	l.deriveOtherPaths(implemented)
	l.review(implemented)
	common.Opts = l.opts
	return nil
}

// layOverDefaults makes l.opts. A setting with no value keeps its default.
func (l *loader) layOverDefaults(sections []section) error {
	defaults, err := saltDefaults(l.role)
	if err != nil {
		return err
	}
	l.opts = defaults
	l.opts.Update(l.given.Clone())
	for f := range fieldsOf(sections) {
		if l.given.Get(f.name) != nil {
			continue
		}
		text := f.defaultFor(l.role)
		def, err := literal(text)
		if err != nil {
			return fmt.Errorf("default of %s: %w", f.name, err)
		}
		if l.given.Has(f.name) && value.Truthy(def) {
			l.notice(slog.LevelWarn, f.name, "has no value, so its default of %s applies", text)
		}
		l.opts.Set(f.name, def)
	}
	l.opts.Set("__role", string(l.role))
	l.opts.Set("config_dir", l.common.ConfigDir)
	l.opts.Set("conf_file", l.common.ConfFile)
	return nil
}

// decodeAll reports every bad field at once, so that one edit can mend them all.
func (l *loader) decodeAll(sections []section) error {
	for _, s := range sections {
		if p, ok := s.pointer.(preparer); ok {
			if err := p.prepare(l); err != nil {
				return err
			}
		}
	}
	var errs []error
	for f := range fieldsOf(sections) {
		if err := l.decodeField(f); err != nil {
			errs = append(errs, l.errorf(f.name, "%w", err))
		}
	}
	if errs != nil {
		return errors.Join(errs...)
	}
	for _, s := range sections {
		if f, ok := s.pointer.(finisher); ok {
			if err := f.finish(l); err != nil {
				return err
			}
		}
	}
	return nil
}

// decodeField sets f from l.opts, and stores there the value as it was understood.
func (l *loader) decodeField(f field) error {
	v := l.opts.Get(f.name)
	if s, ok := v.(string); ok {
		if strings.HasPrefix(s, sdbScheme) {
			return errors.New("sdb:// values are not implemented; write the value itself")
		}
		if f.tag.Get("path") == "root" {
			v = l.underRoot(f.name, s)
		}
	}
	v, err := f.decode(v)
	if err == nil {
		l.opts.Set(f.name, v)
	}
	return err
}

// errorf returns an error that names a setting and where it was set.
func (l *loader) errorf(setting, format string, args ...any) error {
	return fmt.Errorf("%s%s: %w", l.origins[setting].prefix(), setting, fmt.Errorf(format, args...))
}

// notice records a Notice about a setting, at the place where it was set.
func (l *loader) notice(level slog.Level, setting, format string, args ...any) {
	l.noticeAt(level, l.origins[setting], setting, fmt.Sprintf(format, args...))
}

func (l *loader) noticeAt(level slog.Level, at origin, setting, message string) {
	l.common.Notices = append(l.common.Notices,
		Notice{Level: level, Setting: setting, File: at.file, Line: at.line, Message: message})
}
