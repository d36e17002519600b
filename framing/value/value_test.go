package value

import (
	"math"
	"math/big"
	"reflect"
	"strings"
	"testing"
)

func TestOf(t *testing.T) {
	one := int64(1)
	for _, c := range [][2]any{
		{1, one}, {int32(1), one}, {uint32(1), one}, {big.NewInt(1), one},
		{uint64(math.MaxInt64), int64(math.MaxInt64)},
		{uint64(1 << 63), new(big.Int).SetUint64(1 << 63)},
		{[]int{1}, &List{Items: []any{one}}},
		{[]any{[]string{"a"}}, NewList(NewList("a"))},
		{[]*Map{nil}, NewList(NewMap())},
		{(*List)(nil), NewList()},
		{map[string]any{"b": 1, "a": map[string]string{"c": "d"}}, NewMap("a", NewMap("c", "d"), "b", one)},
	} {
		if got := Of(c[0]); !reflect.DeepEqual(got, c[1]) {
			t.Errorf("Of(%#v) = %#v", c[0], got)
		}
	}
}

func TestCloneKeepsShapeAndSharesNothing(t *testing.T) {
	alias := NewList(1)
	m := NewMap("a", alias, "b", Tuple{alias})
	m.Set("self", m)
	c := m.Clone()
	c.Get("a").(*List).Append(2)
	if got := c.String(); got != "{'a': [1, 2], 'b': ([1, 2],), 'self': {...}}" {
		t.Error("the copy is", got)
	}
	if got := m.String(); got != "{'a': [1], 'b': ([1],), 'self': {...}}" {
		t.Error("the original is", got)
	}
	for _, v := range samples() {
		if got := Clone(v); Repr(got) != Repr(v) {
			t.Errorf("%s became %s", Repr(v), Repr(got))
		}
	}
}

func nested(depth int) any {
	var v any
	for range depth {
		v = NewList(v)
	}
	return v
}

func TestDepthAtItsEdge(t *testing.T) {
	if v := nested(MaxDepth); !Equal(v, Clone(v)) || strings.Contains(Repr(v), "...") {
		t.Error("a value at the limit is not handled whole")
	}
	if Equal(nested(MaxDepth+1), nested(MaxDepth+1)) {
		t.Error("values past the limit were compared")
	}
	if got := Repr(Clone(nested(100_000))); !strings.Contains(got, "[...]") || len(got) > 3*MaxDepth {
		t.Errorf("a deep value printed as %d bytes", len(got))
	}
}

func TestCyclesEnd(t *testing.T) {
	a, b := NewList(), NewList()
	a.Append(a, a)
	b.Append(b, b)
	if !Equal(a, a) || Equal(a, b) || Repr(a) != "[[...], [...]]" {
		t.Error(a)
	}
}
