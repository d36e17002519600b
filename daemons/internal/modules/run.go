package modules

import (
	"context"
	"reflect"
	"sync"
)

// scratch is what the functions of one state run share, as with Salt's __context__.
type scratch struct {
	mu     sync.Mutex
	byType map[reflect.Type]any
}

// ForRun returns a copy of e for one state run, in which Shared values last.
// The run may replace the copy's fields.
func (e *Env) ForRun() *Env {
	run := *e
	run.scratch = &scratch{byType: map[reflect.Type]any{}}
	return &run
}

// Shared returns the state run's one T, which starts as the zero value. Outside
// a run each call returns a new one. States may run in parallel, so a T needs
// its own lock.
func Shared[T any](e *Env) *T {
	if e.scratch == nil {
		return new(T)
	}
	e.scratch.mu.Lock()
	defer e.scratch.mu.Unlock()
	key := reflect.TypeFor[T]()
	if e.scratch.byType[key] == nil {
		e.scratch.byType[key] = new(T)
	}
	return e.scratch.byType[key].(*T)
}

type runasKey struct{}

// WithRunas returns a context in which commands that name no user run as this one.
func WithRunas(ctx context.Context, user string) context.Context {
	return context.WithValue(ctx, runasKey{}, user)
}

func runasOf(ctx context.Context) string {
	user, _ := ctx.Value(runasKey{}).(string)
	return user
}
