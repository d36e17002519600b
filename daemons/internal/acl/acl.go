// Package acl decides what a list of grants allows. One grammar serves
// publisher_acl, external_auth, peer and peer_run:
//
//   - test.*                     a function, on any minion
//   - web*: [pkg.*]              functions, on minions that a compound target names
//   - web*:                      ... with patterns for their arguments
//   - service.restart: {args: [nginx], kwargs: {no_block: null}}
//   - '@runner'                  every runner; likewise '@wheel', or one module: '@jobs'
//   - '@runner': [jobs.list.*]   some of them
//
// Patterns are regular expressions that match at the start, as in Salt. A grant
// that is malformed allows nothing.
package acl

import (
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

// Grants is a list of grants, as the configuration holds it.
type Grants []any

// Call is one function with its arguments.
type Call struct {
	Fun    string
	Args   []any
	Kwargs *value.Map
}

// ForUser gathers the grants under every glob or pattern that matches a user.
func ForUser(table *value.Map, user string) Grants {
	return gather(table, func(pattern string) bool {
		ok, _ := pyre.ExprMatch(user, pattern)
		return ok
	})
}

// ForMinion gathers the grants under every pattern that matches a whole id.
func ForMinion(table *value.Map, id string) Grants {
	return gather(table, func(pattern string) bool {
		re, err := pyre.Compile(pattern, 0)
		if err != nil {
			return false
		}
		m, _ := re.FullMatch(id)
		return m != nil
	})
}

func gather(table *value.Map, applies func(pattern string) bool) Grants {
	var grants Grants
	for pattern, list := range table.All() {
		if items, ok := value.Items(list); ok && applies(value.Str(pattern)) {
			grants = append(grants, items...)
		}
	}
	return grants
}

// Reach says on which minions a function is allowed.
type Reach int

// The answers of [Grants.Publish], from least to most.
const (
	Nowhere  Reach = iota
	Selected       // on the minions that were asked about, and perhaps no others
	Anywhere
)

// Publish reports where call is allowed. covers says whether a compound target
// names every minion that the job is meant for.
func (g Grants) Publish(call Call, covers func(target string) bool) Reach {
	reach := Nowhere
	for _, grant := range g {
		if pattern, ok := grant.(string); ok && matches(pattern, call.Fun) {
			return Anywhere
		}
		scope, conditions, ok := single(grant)
		switch {
		case !ok || strings.HasPrefix(scope, "@") || !allows(conditions, call):
		case scope == "*":
			return Anywhere
		case covers(scope):
			reach = Selected
		}
	}
	return reach
}

// OnMaster reports whether call is allowed as a "runner" or a "wheel" function.
func (g Grants) OnMaster(kind string, call Call) bool {
	module, name, ok := strings.Cut(call.Fun, ".")
	return ok && slices.ContainsFunc(g, func(grant any) bool {
		scope, conditions, limited := single(grant)
		if !limited {
			scope, _ = grant.(string)
		}
		switch scope {
		case "@" + kind, "@" + kind + "s":
			return !limited || allows(conditions, call)
		case "@" + module:
			return !limited || allows(conditions, Call{name, call.Args, call.Kwargs})
		}
		return false
	})
}

// Names reports whether a plain pattern among the grants matches name.
func (g Grants) Names(name string) bool {
	return slices.ContainsFunc(g, func(grant any) bool {
		pattern, ok := grant.(string)
		return ok && matches(pattern, name)
	})
}

// Function reports whether the grants, read as a list of functions with or
// without argument patterns, allow call.
func (g Grants) Function(call Call) bool { return allows(value.Tuple(g), call) }

func allows(conditions any, call Call) bool {
	return slices.ContainsFunc(oneOrMany(conditions), func(condition any) bool {
		if pattern, ok := condition.(string); ok {
			return matches(pattern, call.Fun)
		}
		pattern, shapes, ok := single(condition)
		return ok && matches(pattern, call.Fun) && slices.ContainsFunc(oneOrMany(shapes), call.fits)
	})
}

// fits reports whether the call has every argument that a shape asks for. A
// pattern of None takes any value.
func (c Call) fits(shape any) bool {
	m, ok := shape.(*value.Map)
	if !ok {
		return false
	}
	for key, part := range m.All() {
		_, isList := value.Items(part)
		_, isMap := part.(*value.Map)
		if known := key == "args" && isList || key == "kwargs" && isMap; !known {
			return false
		}
	}
	fit := func(pattern, arg any) bool { return pattern == nil || matches(value.Str(pattern), value.Str(arg)) }
	for i, pattern := range m.List("args") {
		if i >= len(c.Args) || !fit(pattern, c.Args[i]) {
			return false
		}
	}
	for name, pattern := range m.Map("kwargs").All() {
		if arg, ok := c.Kwargs.Lookup(name); !ok || !fit(pattern, arg) {
			return false
		}
	}
	return true
}

func matches(pattern, text string) bool {
	re, err := pyre.Compile(pattern, 0)
	if err != nil {
		return false
	}
	m, _ := re.Match(text)
	return m != nil
}

// single takes apart a map of one entry.
func single(v any) (key string, val any, ok bool) {
	m, _ := v.(*value.Map)
	if m.Len() != 1 {
		return "", nil, false
	}
	k := m.Keys()[0]
	return value.Str(k), m.Get(k), true
}

func oneOrMany(v any) []any {
	if items, ok := value.Items(v); ok {
		return items
	}
	return []any{v}
}
