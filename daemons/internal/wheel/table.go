package wheel

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// Env is what wheel functions work on.
type Env struct {
	*Keys
	// Connected returns the address of each minion that is connected.
	Connected func(context.Context) (map[string]string, error)

	installing sync.Mutex
}

// Table returns the wheel functions.
var Table = sync.OnceValue(func() *module.Table[*Env] {
	return module.NewTable(
		keyModule(),
		module.New("minions", module.Func("connected", "List the minions that are connected.", connected)),
		module.New("config", module.Func("values", "Return the master's settings, less its secrets.", configValues)),
	)
})

// Call runs a function. It refuses an unknown keyword by name alone, since its
// value may be a misplaced credential and the error is published.
func Call(ctx context.Context, env *Env, fun string, args []any, kwargs *value.Map) (any, error) {
	if f, ok := Table().Lookup(fun); ok {
		for name := range kwargs.All() {
			if !slices.ContainsFunc(f.Params, func(p module.Param) bool { return name == p.Name }) {
				return nil, module.Invalidf("it has no argument %.80q", value.Str(name))
			}
		}
	}
	return Table().Call(ctx, env, fun, args, kwargs)
}

func connected(ctx context.Context, env *Env, _ module.None) ([]string, error) {
	present, err := env.Connected(ctx)
	ids := make([]string, 0, len(present))
	for id := range present {
		ids = append(ids, id)
	}
	slices.Sort(ids)
	return ids, err
}

// PublicArgs returns a call's arguments as events and the store record them.
// It keeps only what the function takes, since the rest may be a credential.
func PublicArgs(fun string, args []any, kwargs *value.Map) *value.List {
	f, ok := Table().Lookup(fun)
	if !ok {
		return value.NewList()
	}
	public := value.NewList(args[:min(len(args), len(f.Params))]...)
	named := value.NewMap()
	for _, p := range f.Params {
		if v, ok := kwargs.Lookup(p.Name); ok {
			named.Set(p.Name, v)
		}
	}
	if named.Len() > 0 {
		public.Append(named)
	}
	return public
}

// PublicReturn returns a function's result as events and the store record it:
// without the private key that only its caller may have.
func PublicReturn(fun string, ret any) any {
	if pair, ok := ret.(*value.Map); ok && strings.HasPrefix(fun, "key.gen") && pair.Has("priv") {
		pair = pair.Copy()
		pair.Set("priv", redacted)
		return pair
	}
	return ret
}
