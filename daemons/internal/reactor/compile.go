package reactor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

// origin says where a reaction is written.
type origin struct{ file, id string }

// A reaction is one function under one ID: what Salt calls a low chunk.
type reaction struct {
	origin
	kind, fun string
	fields    *value.Map
}

// compile reads what a file rendered to.
func compile(file string, high any) ([]reaction, error) {
	ids, ok := high.(*value.Map)
	if !ok && value.Truthy(high) {
		return nil, fmt.Errorf("expected a mapping of IDs, not %s", value.TypeName(high))
	}
	var all []reaction
	for key, body := range ids.All() {
		o := origin{file, value.Str(key)}
		if strings.HasPrefix(o.id, "__") {
			continue
		}
		if short, ok := body.(string); ok {
			body = value.NewMap(short, value.NewList())
		}
		calls, ok := body.(*value.Map)
		if !ok {
			return nil, fmt.Errorf("ID %.80q: expected a mapping such as local.test.ping with its keys, not %s", o.id, value.TypeName(body))
		}
		for name, items := range calls.All() {
			re, err := parseReaction(o, value.Str(name), items)
			if err != nil {
				return nil, fmt.Errorf("ID %.80q: %.80s: %w", o.id, value.Str(name), err)
			}
			all = append(all, re)
		}
	}
	return all, nil
}

// parseReaction reads kind.function with a list of keys, or kind alone with the
// function in that list.
func parseReaction(o origin, name string, body any) (reaction, error) {
	re := reaction{origin: o, fields: value.NewMap()}
	re.kind, re.fun, _ = strings.Cut(name, ".")
	items, ok := value.Items(body)
	if !ok {
		return re, fmt.Errorf("expected a list, not %s", value.TypeName(body))
	}
	for _, item := range items {
		switch item := item.(type) {
		case *value.Map:
			re.fields.Update(item)
		case string:
			if re.fun != "" {
				return re, fmt.Errorf("%.80q would be a second function; a key needs a colon and a space", item)
			}
			re.fun = item
		default:
			return re, fmt.Errorf("expected a key and its value, not %.80s", value.Repr(item))
		}
	}
	switch {
	case re.fun == "":
		return re, errors.New("it names no function")
	case re.fields.Has("names"):
		return re, errors.New("names is not supported in a reaction; use a Jinja loop")
	}
	return re, nil
}

// name is the reaction's name key, which is its ID by default.
func (re reaction) name() any {
	if name, ok := re.fields.Lookup("name"); ok {
		return name
	}
	return re.id
}

// rank places a reaction by its order key: numbers from the start, then those
// with no order, then negative numbers, which count back from last.
func (re reaction) rank() (group int, n float64) {
	switch order := re.fields.Get("order").(type) {
	case int64:
		n = float64(order)
	case float64:
		n = order
	default:
		switch order {
		case "first":
			return 0, 0
		case "last":
			return 2, 0
		}
		return 1, 0
	}
	if n < 0 {
		return 2, n
	}
	return 0, n
}

// sortReactions orders as Salt does, where the place in the file plays no part.
func sortReactions(all []reaction) {
	slices.SortStableFunc(all, func(a, b reaction) int {
		groupA, nA := a.rank()
		groupB, nB := b.rank()
		return cmp.Or(cmp.Compare(groupA, groupB), cmp.Compare(nA, nB),
			cmp.Compare(a.kind+value.Str(a.name())+a.fun, b.kind+value.Str(b.name())+b.fun))
	})
}
