package daemon

import (
	"errors"
	"syscall"
)

// Salt's exit codes.
const (
	ExitFailure    = 1
	ExitPortsInUse = 4
	ExitUsage      = 64
	ExitNoUser     = 67
	ExitNoPerm     = 77
)

// An ExitError is an error that chooses the program's exit code.
type ExitError struct {
	Code int
	Err  error
}

func (e *ExitError) Error() string { return e.Err.Error() }
func (e *ExitError) Unwrap() error { return e.Err }

func exitCode(err error) int {
	if exit, ok := errors.AsType[*ExitError](err); ok {
		return exit.Code
	}
	if errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, syscall.EADDRNOTAVAIL) {
		return ExitPortsInUse
	}
	return ExitFailure
}
