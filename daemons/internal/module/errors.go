package module

import (
	"errors"
	"fmt"
)

// Kind says which of Salt's exceptions an error stands for, and so how a job's
// result words it.
type Kind int

// The kinds of error. An error that was not made here is Failed.
const (
	Failed       Kind = iota // CommandExecutionError
	Invalid                  // SaltInvocationError
	BadArguments             // TypeError
	Unavailable              // there is no such function
	Crashed                  // any other exception, or a panic
)

type kindError struct {
	kind Kind
	error
}

func (e kindError) Unwrap() error { return e.error }

// Errorf is fmt.Errorf for an error of the given kind.
func Errorf(kind Kind, format string, a ...any) error {
	return kindError{kind, fmt.Errorf(format, a...)}
}

// Invalidf reports a call that makes no sense as it was given.
func Invalidf(format string, a ...any) error { return Errorf(Invalid, format, a...) }

// Failf reports a sound call that did not work. Its text may be a sentence,
// as Salt's are.
func Failf(format string, a ...any) error { return Errorf(Failed, format, a...) }

// KindOf returns the kind of err.
func KindOf(err error) Kind {
	e, _ := errors.AsType[kindError](err)
	return e.kind
}
