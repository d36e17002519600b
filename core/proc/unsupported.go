//go:build !unix

package proc

import (
	"context"
	"errors"
	"fmt"
	"runtime"
)

var errUnsupported = fmt.Errorf("running commands on %s: %w", runtime.GOOS, errors.ErrUnsupported)

// Run fails with an error that wraps [errors.ErrUnsupported].
func Run(context.Context, Cmd) (Result, error) { return Result{}, errUnsupported }

// Background refuses every command on this system.
type Background struct{}

// NewBackground returns a Background.
func NewBackground(int) *Background { return &Background{} }

// Start fails with an error that wraps [errors.ErrUnsupported].
func (*Background) Start(Cmd) (int, error) { return 0, errUnsupported }

// Close has nothing to release.
func (*Background) Close() {}
