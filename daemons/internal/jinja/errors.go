package jinja

import (
	"errors"
	"fmt"
	"strings"
)

// The causes that callers can match with errors.Is.
var (
	ErrSyntax    = errors.New("syntax error")
	ErrUndefined = errors.New("undefined value")
	ErrTooLarge  = errors.New("size limit exceeded")
	ErrTooDeep   = errors.New("depth limit exceeded")
	// ErrInternal marks a fault in the engine rather than in the template.
	ErrInternal = errors.New("internal error")
)

// Error is a failure to compile or render, with its place.
type Error struct {
	File    string
	Line    int
	Message string
	Excerpt string // the source around Line
	Cause   error  // may be nil
}

func (e *Error) Error() string {
	prefix := "Jinja error: "
	switch {
	case errors.Is(e.Cause, ErrSyntax):
		prefix = "Jinja syntax error: "
	case errors.Is(e.Cause, ErrUndefined):
		prefix = "Jinja variable "
	}
	where := fmt.Sprintf("line %d", e.Line)
	if e.File != "" {
		where += " of " + e.File
	}
	return fmt.Sprintf("%s%s; %s\n\n%s", prefix, e.Message, where, e.Excerpt)
}

func (e *Error) Unwrap() error { return e.Cause }

// locate gives the error its place, unless it has one from another template.
func (e *Error) locate(file, source string, line int) {
	if e.Excerpt == "" {
		e.File, e.Line, e.Excerpt = file, line, Excerpt(source, line)
	}
}

// asError converts what recover returned. A stray panic fails one render
// rather than the daemon.
func asError(r any) *Error {
	if e, ok := r.(*Error); ok {
		e.Message = clip(e.Message, 8192)
		return e
	}
	return &Error{Message: fmt.Sprint("internal error: ", r), Cause: ErrInternal}
}

func syntaxError(line int, format string, args ...any) *Error {
	return &Error{Line: line, Message: fmt.Sprintf(format, args...), Cause: ErrSyntax}
}

// Excerpt returns the five lines either side of a line, which it marks.
func Excerpt(source string, line int) string {
	const around, widest = 5, 500
	out := []string{"---"}
	if line > around+1 {
		out = append(out, "[...]")
	}
	n := 0
	for text := range strings.Lines(source) {
		if n++; n < line-around {
			continue
		}
		if n > line+around {
			out = append(out, "[...]")
			break
		}
		text = clip(strings.TrimRight(text, "\r\n"), widest)
		if n == line {
			text += "    <======================"
		}
		out = append(out, text)
	}
	return strings.Join(append(out, "---"), "\n")
}

func clip(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return strings.ToValidUTF8(text[:n], "") + "[...]"
}
