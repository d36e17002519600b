package state

import (
	"context"
	"fmt"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// invocation carries a plan out through the binder, which deals only in values.
type invocation struct {
	call *Call
	plan Plan
}

// Function, Module and Table are package module's, for state functions.
type (
	Function = module.Function[*invocation]
	Module   = module.Module[*invocation]
	Table    = module.Table[*invocation]
)

// Func describes a state function, whose arguments are tagged as for
// module.Func. An error fails the state and becomes its comment.
//
// The function called mod_watch is the module's answer to watch and listen. It
// gets the state's arguments, and the name of the state's function as sfun.
func Func[A any](name, doc string, plan func(context.Context, *Call, A) (Plan, error)) Function {
	return module.Func(name, doc, func(ctx context.Context, in *invocation, a A) (_ any, err error) {
		in.plan, err = plan(ctx, in.call, a)
		if l, ok := any(a).(interface{ warnings() []string }); ok {
			in.plan.Warnings = append(in.plan.Warnings, l.warnings()...)
		}
		return nil, err
	})
}

// NewModule groups state functions under a module's name.
func NewModule(name string, funcs ...Function) Module { return module.New(name, funcs...) }

// NewTable returns a table of the modules, of which several may share a name.
func NewTable(modules ...Module) *Table { return module.NewTable(modules...).Extend(inPython()) }

// Lenient is embedded in the arguments of a function to which Salt lets any
// keyword pass unread. Trees rely on that, so such a keyword is only warned of.
type Lenient struct {
	Unknown *value.Map `salt:"kwargs,kwargs"`
}

func (l Lenient) warnings() []string {
	if l.Unknown.Len() == 0 {
		return nil
	}
	var names []string
	for key := range l.Unknown.All() {
		names = append(names, value.Repr(key))
	}
	return []string{fmt.Sprintf("This state has no use for %s, which had no effect.", strings.Join(names, ", "))}
}
