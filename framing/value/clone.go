package value

// Clone returns a copy of v that shares no list or map with it. As with
// Python's deepcopy, a container that appears twice is copied once, so cycles
// and aliases keep their shape. Containers below [MaxDepth] stay shared.
func Clone(v any) any { return cloner{}.clone(v, 0) }

// Clone returns a deep copy of the map; see the function [Clone].
func (m *Map) Clone() *Map {
	c, _ := Clone(m).(*Map)
	return c
}

// cloner maps each container met so far to its copy.
type cloner map[any]any

func (seen cloner) clone(v any, depth int) any {
	if depth > MaxDepth {
		return v
	}
	switch x := v.(type) {
	case Tuple:
		return Tuple(seen.items(x, depth))
	case *List:
		if c, ok := seen[v]; ok {
			return c
		}
		c := &List{}
		seen[v] = c
		c.Items = seen.items(x.Items, depth)
		return c
	case *Map:
		if c, ok := seen[v]; ok {
			return c
		}
		c := MakeMap(x.Len())
		seen[v] = c
		for k, item := range x.All() {
			c.Set(k, seen.clone(item, depth+1))
		}
		return c
	}
	return v
}

func (seen cloner) items(src []any, depth int) []any {
	out := make([]any, len(src))
	for i, item := range src {
		out[i] = seen.clone(item, depth+1)
	}
	return out
}
