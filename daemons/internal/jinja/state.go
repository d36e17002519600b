package jinja

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
)

// What the size budget charges beyond the bytes of text.
const (
	itemCost  = 32 // a slot in a list, and the box of its value
	entryCost = 96 // a dict's entry, with its share of the index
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

	left   int // of the size budget
	calls  int
	frames int

	loaded  map[string]*Loaded
	modules map[*Loaded]*module // those imported without context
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

// Reserve ends the render unless count things of the given size would fit in
// its budget. It is called before building what may be much larger than the
// values it is built from.
func (s *State) Reserve(count, size int) {
	if count > 0 && size > 0 && (count > math.MaxInt/size || count*size > s.left) {
		panic(&Error{Message: fmt.Sprintf("the render needs more than %d bytes", s.in.MaxBytes), Cause: ErrTooLarge})
	}
}

// Room returns what is left of the budget.
func (s *State) Room() int { return s.left }

// Charge takes count things of the given size from the budget.
func (s *State) Charge(count, size int) {
	s.Reserve(count, size)
	s.left -= max(count, 0) * max(size, 0)
}

// Descend ends the render if a walk over a value has gone too deep or too long.
func (s *State) Descend(depth int) {
	if s.Tick(); depth > MaxDepth {
		panic(&Error{Message: fmt.Sprintf("a value contains itself or nests deeper than %d levels", MaxDepth), Cause: ErrTooDeep})
	}
}

// enter begins a call, import or block, and returns the place for leave.
func (s *State) enter() place {
	if s.calls++; s.calls > MaxDepth {
		s.tooDeep()
	}
	return s.place
}

func (s *State) leave(back place) {
	s.calls--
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

func (s *State) write(text string) {
	s.Charge(len(text), 1)
	s.out.WriteString(text)
}

// capture returns what body writes.
func (s *State) capture(body func()) string {
	outer := s.out
	s.out = new(strings.Builder)
	body()
	text := s.out.String()
	s.out = outer
	return text
}
