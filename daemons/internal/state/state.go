// Package state is the contract between state functions and the engine.
//
// A state function only looks. It returns a Plan, which holds the change as a
// function, and Call.Carry alone decides whether to run that. A test run thus
// changes nothing, whatever the state function believes, unless that is in Python.
package state

import (
	"context"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// Outcome is Salt's "result".
type Outcome int

// The outcomes, which Salt gives as True, False and None.
const (
	Succeeded Outcome = iota
	Failed
	Pending // a test run found something to change
)

// Value returns True, False or None.
func (o Outcome) Value() any {
	if o == Pending {
		return nil
	}
	return o == Succeeded
}

// Result is what became of one state.
type Result struct {
	Outcome  Outcome
	Comment  string
	Changes  *value.Map // nil for none
	Warnings []string
	// Extra holds further keys of the result, and replaces the usual ones where
	// Salt has, say, another name, or a list for a comment.
	Extra *value.Map
}

// Fields returns the result as Salt's dictionary, for the state called name.
func (r Result) Fields(name any) *value.Map {
	changes := r.Changes
	if changes == nil {
		changes = value.NewMap()
	}
	m := value.NewMap("name", name, "changes", changes, "result", r.Outcome.Value(), "comment", r.Comment)
	if len(r.Warnings) > 0 {
		m.Set("warnings", r.Warnings)
	}
	m.Update(r.Extra)
	return m
}

// Plan is what a state function found.
type Plan struct {
	// Result is final if Apply is nil. Otherwise it is what a test run reports,
	// and an Outcome of Succeeded counts as Pending.
	Result
	// Apply makes the change. An error fails the state and becomes its comment;
	// the changes returned with it are still reported.
	Apply func(ctx context.Context) (Result, error)
}

// Done is the plan for a host that is already as it should be.
func Done(comment string) (Plan, error) { return Plan{Result: Result{Comment: comment}}, nil }

// Change is the plan for a change. comment and changes are those of a test run.
func Change(comment string, changes *value.Map, apply func(context.Context) (Result, error)) (Plan, error) {
	return Plan{Result{Outcome: Pending, Comment: comment, Changes: changes}, apply}, nil
}

// Unreachable is the plan of a state that could not look at a server. It fails,
// but not in a test run, in which earlier states may only have foreseen the server.
func (c *Call) Unreachable(err error) (Plan, error) {
	if !c.Test || module.KindOf(err) == module.Invalid {
		return Plan{}, err
	}
	return Plan{Result: Result{Outcome: Pending, Comment: "This state fails unless an earlier one mends this: " + err.Error()}}, nil
}
