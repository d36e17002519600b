package data

import (
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

// ErrTooDeep refuses a merge of maps that nest too deeply or hold themselves.
var ErrTooDeep = fmt.Errorf("cannot merge maps nested deeper than %d", value.MaxDepth)

// Update merges src into dest, which it changes in place and which must not be
// nil. Maps under the same key are merged; with mergeLists, a list gains the
// items it lacks; anything else is replaced. What dest takes from src is a
// copy, so later changes to dest never reach src.
func Update(dest, src *value.Map, mergeLists bool) error {
	return update(dest, src.Clone(), mergeLists, 1)
}

func update(dest, src *value.Map, mergeLists bool, depth int) error {
	if depth > value.MaxDepth {
		return ErrTooDeep
	}
	for key, val := range src.All() {
		switch old := dest.Get(key).(type) {
		case *value.Map:
			if m, ok := val.(*value.Map); ok && old != nil {
				if err := update(old, m, mergeLists, depth+1); err != nil {
					return err
				}
				continue
			}
		case *value.List:
			if l, ok := val.(*value.List); ok && mergeLists {
				val = union(old.Items, l.Items)
			}
		}
		dest.Set(key, val)
	}
	return nil
}

// union keeps repeats within b, as Salt does.
func union(a, b []any) *value.List {
	items := slices.Clone(a)
	for _, item := range b {
		if !slices.ContainsFunc(a, func(have any) bool { return value.Equal(have, item) }) {
			items = append(items, item)
		}
	}
	return &value.List{Items: items}
}

// Merge returns a new map of b merged over a. It shares nothing with either and
// changes neither. The strategies are Salt's:
//
//	recurse    as Update
//	none       as Update, but never merging lists
//	overwrite  b's top-level keys replace a's
//	aggregate  the same; only yamlex tags, which Brine does not read, merge deeper
//	list       a's keys only; one that b has too holds a list of both values
//	smart, ""  recurse, or aggregate if the renderer is yamlex
func Merge(a, b *value.Map, strategy, renderer string, mergeLists bool) (*value.Map, error) {
	if strategy == "smart" || strategy == "" {
		strategy = "recurse"
		if strings.HasSuffix("|"+renderer, "|yamlex") || strings.HasPrefix(renderer, "yamlex_") {
			strategy = "aggregate"
		}
	}
	merged := value.NewMap()
	merged.Update(a.Clone())
	switch strategy {
	case "recurse", "none":
		if err := Update(merged, b, mergeLists && strategy == "recurse"); err != nil {
			return nil, err
		}
	case "overwrite", "aggregate":
		merged.Update(b.Clone())
	case "list":
		for key, val := range merged.All() {
			if other, ok := b.Lookup(key); ok {
				merged.Set(key, value.NewList(val, value.Clone(other)))
			}
		}
	default:
		return nil, fmt.Errorf("unknown merging strategy %q: use smart, recurse, overwrite, aggregate, list or none", strategy)
	}
	return merged, nil
}
