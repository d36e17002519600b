package value

import (
	"iter"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// indexFrom is the size at which a hash index beats a scan of the entries.
const indexFrom = 12

// Map is a dict: it keeps insertion order, and keys that Python holds equal,
// such as 1, 1.0 and True, are one key. A nil *Map reads as empty.
type Map struct {
	entries []entry
	index   map[any]int // hashKey to position; nil while the keys are few and scannable
}

type entry struct{ key, val any }

// NewMap returns a map of alternating keys and values. It panics on an odd
// count, which is always a mistake in the calling code.
func NewMap(pairs ...any) *Map {
	if len(pairs)%2 != 0 {
		panic("value.NewMap: a key has no value")
	}
	m := MakeMap(len(pairs) / 2)
	for i := 0; i < len(pairs); i += 2 {
		m.Set(pairs[i], pairs[i+1])
	}
	return m
}

// MakeMap returns an empty map with room for n entries.
func MakeMap(n int) *Map { return &Map{entries: make([]entry, 0, n)} }

// Len returns the number of entries.
func (m *Map) Len() int {
	if m == nil {
		return 0
	}
	return len(m.entries)
}

// Lookup returns the value under key, and whether there is one.
func (m *Map) Lookup(key any) (any, bool) {
	if i := m.find(key); i >= 0 {
		return m.entries[i].val, true
	}
	return nil, false
}

// Get returns the value under key, or nil.
func (m *Map) Get(key any) any {
	v, _ := m.Lookup(key)
	return v
}

// Has reports whether key is present.
func (m *Map) Has(key any) bool { return m.find(key) >= 0 }

// Set stores val under key. A key that is already present keeps its place.
// Callers that take keys from users check [Hashable] first.
func (m *Map) Set(key, val any) {
	key, val = Of(key), Of(val)
	if i := m.find(key); i >= 0 {
		m.entries[i].val = val
		return
	}
	m.entries = append(m.entries, entry{key, val})
	switch {
	case m.index != nil:
		m.index[hashKey(key)] = len(m.entries) - 1
	case len(m.entries) >= indexFrom || !scannable(key):
		m.index = make(map[any]int, cap(m.entries))
		m.reindex(0)
	}
}

// Delete removes key and returns its value, and whether it was present. It
// takes time in proportion to the number of later entries.
func (m *Map) Delete(key any) (any, bool) {
	i := m.find(key)
	if i < 0 {
		return nil, false
	}
	old := m.entries[i]
	m.entries = slices.Delete(m.entries, i, i+1)
	if m.index != nil {
		delete(m.index, hashKey(old.key))
		m.reindex(i)
	}
	return old.val, true
}

// Update sets every entry of other in m.
func (m *Map) Update(other *Map) {
	for k, v := range other.All() {
		m.Set(k, v)
	}
}

// Copy returns a new map that shares m's keys and values.
func (m *Map) Copy() *Map {
	c := MakeMap(m.Len())
	c.Update(m)
	return c
}

// All yields the entries in order. The loop may set keys but not delete them.
func (m *Map) All() iter.Seq2[any, any] {
	return func(yield func(key, val any) bool) {
		for i := 0; i < m.Len(); i++ {
			if e := m.entries[i]; !yield(e.key, e.val) {
				return
			}
		}
	}
}

// Keys returns a new slice of the keys, in order.
func (m *Map) Keys() []any {
	keys := make([]any, m.Len())
	for i := range keys {
		keys[i] = m.entries[i].key
	}
	return keys
}

func (m *Map) reindex(from int) {
	for i := from; i < len(m.entries); i++ {
		m.index[hashKey(m.entries[i].key)] = i
	}
}

func (m *Map) find(key any) int {
	if m == nil {
		return -1
	}
	if s, ok := key.(string); ok && m.index == nil {
		for i := range m.entries {
			if k, ok := m.entries[i].key.(string); ok && k == s {
				return i
			}
		}
		return -1
	}
	h := hashKey(Of(key))
	if m.index == nil {
		return slices.IndexFunc(m.entries, func(e entry) bool { return hashKey(e.key) == h })
	}
	if i, ok := m.index[h]; ok {
		return i
	}
	return -1
}

// Hashable reports whether Python would take v as a key.
func Hashable(v any) bool {
	switch x := v.(type) {
	case *List, *Map:
		return false
	case Tuple:
		return !slices.ContainsFunc(x, func(item any) bool { return !Hashable(item) })
	}
	return true
}

// scannable reports whether key's hashKey costs nothing. A scan works that out
// for each entry at each lookup, so one large key would make them all slow.
func scannable(key any) bool {
	switch key.(type) {
	case nil, string, int64, bool:
		return true
	}
	return false
}

// These stand in for keys that Go cannot compare with ==.
type (
	bytesKey   string
	spelledKey string
)

// hashKey maps keys that Python holds equal to one comparable Go value.
func hashKey(key any) any {
	switch x := key.(type) {
	case nil, string, int64, Ext:
		return key
	case []byte:
		return bytesKey(x)
	case bool:
		if x {
			return int64(1)
		}
		return int64(0)
	case float64:
		if x == math.Trunc(x) && !math.IsInf(x, 0) {
			n, _ := big.NewFloat(x).Int(nil)
			return hashKey(Of(n))
		}
	case Tuple:
		parts := make([]string, len(x))
		for i, item := range x {
			switch h := hashKey(item).(type) {
			case spelledKey:
				parts[i] = string(h)
			case bytesKey:
				parts[i] = Repr(item)
			default:
				parts[i] = Repr(h)
			}
		}
		return spelledKey(strconv.Itoa(len(x)) + "(" + strings.Join(parts, ",") + ")")
	}
	return spelledKey(Repr(key))
}
