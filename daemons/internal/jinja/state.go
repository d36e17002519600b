package jinja

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// State is one render in progress.
type State struct {
	ctx  context.Context
	env  *Env
	in   Input
	vars *borrowed

	place
	out     *strings.Builder
	running *Func // the innermost, to name it in errors

	budget
	callers []*scope // one for each call, import or block in progress
	frames  int

	loaded  map[string]*Loaded
	modules map[*Loaded]*module // those imported without context

	lastImport struct{ file, output string }
}

// place is where execution stands. Calls save and restore it.
type place struct {
	file  *Loaded
	line  int
	scope *scope
	page  *page
}

// Context returns the context of the render.
func (s *State) Context() context.Context { return s.ctx }

// Failf ends the render with an error at the current line.
func (s *State) Failf(format string, args ...any) {
	panic(&Error{Message: fmt.Sprintf(format, args...)})
}

// Check ends the render if err is not nil.
func (s *State) Check(err error) {
	if err != nil {
		panic(&Error{Message: err.Error(), Cause: err})
	}
}

// Tick ends the render if its time is up. Loops that a template can make long
// call it on every turn.
func (s *State) Tick() {
	if err := s.ctx.Err(); err != nil {
		message := "the render was cancelled"
		if errors.Is(err, context.DeadlineExceeded) {
			message = "the render ran out of time"
		}
		panic(&Error{Message: message, Cause: err})
	}
}

// Descend ends the render if a walk over a value has gone too deep or too long.
func (s *State) Descend(depth int) {
	if s.Tick(); depth > MaxDepth {
		panic(&Error{Message: fmt.Sprintf("a value contains itself or nests deeper than %d levels", MaxDepth), Cause: ErrTooDeep})
	}
}

// enter begins a call, import or block, and returns the place for leave.
func (s *State) enter() place {
	if s.callers = append(s.callers, s.scope); len(s.callers) > MaxDepth {
		s.tooDeep()
	}
	return s.place
}

func (s *State) leave(back place) {
	s.callers = s.callers[:len(s.callers)-1]
	s.place = back
}

func (s *State) tooDeep() {
	panic(&Error{Message: "maximum recursion depth exceeded", Cause: ErrTooDeep})
}

// pushFrame bounds the Go stack, which the limits on nesting and on calls
// would otherwise multiply to fill.
func (s *State) pushFrame() {
	if s.frames++; s.frames > maxFrames {
		s.tooDeep()
	}
	s.Tick()
}
