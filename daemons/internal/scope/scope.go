// Package scope owns the parts of a daemon, and ends them in the reverse of the
// order in which they began. Each part can thus rely on those before it for as
// long as it runs, on every way out.
package scope

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Scope is used by the one goroutine that starts a daemon and closes it.
type Scope struct {
	base    context.Context
	stop    context.Context
	fail    context.CancelFunc
	closers []func() error
}

// New returns a scope whose [Scope.Wait] ends when ctx does.
func New(ctx context.Context) *Scope {
	stop, fail := context.WithCancel(ctx)
	return &Scope{base: context.WithoutCancel(ctx), stop: stop, fail: fail}
}

// Defer adds a step to Close.
func (s *Scope) Defer(fn func()) {
	s.DeferErr(func() error { fn(); return nil })
}

// DeferErr adds a step to Close that can fail.
func (s *Scope) DeferErr(fn func() error) { s.closers = append(s.closers, fn) }

// Go runs fn until Close reaches it, which cancels its context and waits. If fn
// fails before that, Wait ends and Close reports the error.
func (s *Scope) Go(name string, fn func(context.Context) error) {
	ctx, cancel := context.WithCancel(s.base)
	done := make(chan error, 1)
	go func() {
		err := fn(ctx)
		if err == nil || ctx.Err() != nil && errors.Is(err, context.Canceled) {
			done <- nil
			return
		}
		done <- fmt.Errorf("%s: %w", name, err)
		s.fail()
	}()
	s.DeferErr(func() error { cancel(); return <-done })
}

// Wait returns when it is time to Close.
func (s *Scope) Wait() { <-s.stop.Done() }

// Close ends everything, last first, and returns what went wrong.
func (s *Scope) Close() error {
	s.fail()
	var errs []error
	for _, fn := range slices.Backward(s.closers) {
		errs = append(errs, fn())
	}
	s.closers = nil
	return errors.Join(errs...)
}
