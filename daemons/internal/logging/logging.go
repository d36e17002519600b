// Package logging writes slog records as Salt's log lines, to the console and to
// a file or syslog. It starts no goroutines.
//
// A record is always one line: whatever cannot be printed is escaped, so text
// from a peer cannot pass for a line of its own. Repeats of a warning or error
// are told apart by their message, so keep that constant and put what varies in
// attributes.
package logging

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"
)

// A Style says which records an output takes, and how it writes them.
type Style struct {
	Level      slog.Level
	Format     string // as for Python's logging, such as "%(message)s"
	DateFormat string // as for strftime
}

// Options describes a Log.
type Options struct {
	Console      io.Writer
	ConsoleStyle Style
	// File is a path, or a syslog URL with the scheme file, udp or tcp. If it is
	// empty only the console is used.
	File      string
	FileStyle Style
	// A file is rotated at MaxBytes, if both of these are positive.
	MaxBytes, Backups int
}

// A Log is a slog.Logger together with the outputs that it owns.
type Log struct {
	*slog.Logger

	console, file *layout
	least         slog.Level

	mu      sync.Mutex
	out     io.Writer
	dest    destination // nil if there is none, or once closed
	failing bool        // the last write to dest failed
	repeats repeats
}

// A destination is a file or syslog. It opens itself when it is written to.
type destination interface {
	open() error
	write(level slog.Level, line []byte) error
	close() error
}

// New returns a Log, which the caller must Close. The file is opened on first
// use, so a command that logs nothing needs no right to it.
func New(o Options) (_ *Log, err error) {
	l := &Log{out: o.Console, least: o.ConsoleStyle.Level}
	if l.console, err = newLayout(o.ConsoleStyle); err != nil {
		return nil, fmt.Errorf("console log format: %w", err)
	}
	if o.File != "" && o.FileStyle.Level < levelQuiet {
		if l.file, err = newLayout(o.FileStyle); err != nil {
			return nil, fmt.Errorf("log file format: %w", err)
		}
		l.least = min(l.least, o.FileStyle.Level)
		if !strings.Contains(o.File, "://") {
			l.dest = &logFile{path: o.File, maxBytes: int64(o.MaxBytes), backups: o.Backups}
		} else if l.dest, err = newSyslog(o.File); err != nil {
			return nil, fmt.Errorf("log file %s: %w", o.File, err)
		}
	}
	l.Logger = slog.New(&handler{log: l})
	return l, nil
}

// Open opens the file now, so that a daemon learns at start-up if it cannot.
func (l *Log) Open() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dest == nil {
		return nil
	}
	if err := l.dest.open(); err != nil {
		return fmt.Errorf("opening the log: %w", err)
	}
	return nil
}

// Close reports the repeats not yet counted and closes the file. Later records
// reach the console alone.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.repeats.flush(time.Now(), l.emit)
	dest := l.dest
	if l.dest = nil; dest == nil {
		return nil
	}
	return dest.close()
}

// An entry is a record whose text is already safe to print.
type entry struct {
	time  time.Time
	level slog.Level
	pc    uintptr
	text  string
}

// emit writes e to the outputs. A failing file is reported once, on the console.
// The caller holds l.mu.
func (l *Log) emit(e entry) {
	l.toConsole(e)
	if l.dest == nil || e.level < l.file.level {
		return
	}
	err := l.dest.write(e.level, l.file.line(e))
	if err != nil && !l.failing {
		l.toConsole(entry{time: e.time, level: slog.LevelWarn, text: escape("Cannot write the log: " + err.Error())})
	}
	l.failing = err != nil
}

func (l *Log) toConsole(e entry) {
	if e.level >= l.console.level {
		_, _ = l.out.Write(l.console.line(e)) // there is nowhere left to report this
	}
}

// A handler is a Log with the attributes and groups added so far.
type handler struct {
	log   *Log
	attrs string
	group string // ends in a dot unless empty
}

func (h *handler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.log.least }

func (h *handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	text := []byte(h.attrs)
	for _, a := range attrs {
		text = appendAttr(text, h.group, a)
	}
	return &handler{h.log, string(text), h.group}
}

func (h *handler) WithGroup(name string) slog.Handler {
	return &handler{h.log, h.attrs, h.group + name + "."}
}

func (h *handler) Handle(_ context.Context, r slog.Record) error {
	// Attributes run their owners' code, so they are printed outside the lock.
	message := escape(r.Message)
	text := []byte(message + h.attrs)
	r.Attrs(func(a slog.Attr) bool {
		text = appendAttr(text, h.group, a)
		return true
	})
	l := h.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.repeats.admit(entry{r.Time, r.Level, r.PC, message}, l.emit) {
		l.emit(entry{r.Time, r.Level, r.PC, string(text)})
	}
	return nil
}
