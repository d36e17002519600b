package value

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// The model is a list of pairs, searched with Equal.
func TestMapMatchesModel(t *testing.T) {
	all := slices.DeleteFunc(samples(), func(v any) bool { return !Hashable(v) })
	plain := slices.DeleteFunc(slices.Clone(all), func(v any) bool { return !scannable(v) })
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.SampledFrom([][]any{plain, all}).Draw(t, "keys")
		m, sets := NewMap(), int64(0)
		var model []entry
		find := func(key any) int {
			return slices.IndexFunc(model, func(e entry) bool { return Equal(e.key, key) })
		}
		t.Repeat(map[string]func(*rapid.T){
			"set": func(t *rapid.T) {
				for _, key := range rapid.SliceOfN(rapid.SampledFrom(keys), 1, 8).Draw(t, "set") {
					sets++
					m.Set(key, sets)
					if i := find(key); i >= 0 {
						model[i].val = sets
					} else {
						model = append(model, entry{key, sets})
					}
				}
			},
			"delete": func(t *rapid.T) {
				key := rapid.SampledFrom(keys).Draw(t, "key")
				got, ok := m.Delete(key)
				i := find(key)
				if ok != (i >= 0) || ok && got != model[i].val {
					t.Fatalf("Delete gave %v, %v", got, ok)
				}
				if ok {
					model = slices.Delete(model, i, i+1)
				}
			},
			"copy": func(*rapid.T) {
				old := m
				m = m.Copy()
				old.Set("only in the original", nil)
			},
			"": func(t *rapid.T) {
				order := m.Keys()
				if len(order) != len(model) || m.Len() != len(model) {
					t.Fatalf("%v, want %v", m, model)
				}
				for i, e := range model {
					if Repr(order[i]) != Repr(e.key) || m.Get(e.key) != e.val {
						t.Fatalf("%v, want %v", m, model)
					}
				}
				if key := rapid.SampledFrom(keys).Draw(t, "probe"); m.Has(key) != (find(key) >= 0) {
					t.Fatalf("%v is wrong about %s", m, Repr(key))
				}
			},
		})
	})
}

func TestLookupDoesNoWorkOnOtherKeys(t *testing.T) {
	large := make([]byte, 1<<10)
	for _, key := range []any{large, Ext{Data: string(large)}, Tuple{large}, 1e300} {
		m := NewMap(key, nil)
		if n := testing.AllocsPerRun(10, func() { m.Has(nil) }); n > 0 {
			t.Errorf("a lookup beside a %s key allocates %v times", TypeName(key), n)
		}
	}
}

func TestNilMapReadsAsEmpty(t *testing.T) {
	var m *Map
	_, deleted := m.Delete("a")
	if deleted || m.Has("a") || len(m.Keys()) > 0 || m.Map("a").Text("b") != "" || Truthy(m) ||
		Repr(m) != "{}" || !Equal(m, NewMap()) || m.Copy() == nil || m.Clone() == nil {
		t.Error("a nil map differs from an empty one")
	}
}

func TestFields(t *testing.T) {
	m := NewMap("text", "a", "bytes", []byte("b"), "int", 3, "map", NewMap("k", 1), "list", tuple("x", 1, nil))
	got := NewList(
		m.Text("text"), m.Text("bytes"), m.Bytes("text"), m.Bytes("bytes"), m.Bytes("int"), m.Int("int"), m.Int("text"),
		m.Bool("int"), m.Bool("missing"), m.Map("map"), m.Map("list"), m.List("list"), m.List("text"), m.Strings("list"),
	).String()
	if got != `['a', '', b'a', b'b', b'', 3, 0, True, False, {'k': 1}, {}, ['x', 1, None], [], ['x', '1', 'None']]` {
		t.Error(got)
	}
}
