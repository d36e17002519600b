// Package value is the one data model that Brine uses for msgpack, YAML, JSON,
// templates and job results. It follows Python's equality, truth and printing,
// because Salt's peers and state trees depend on them.
//
// A value is an any that holds exactly one of these types:
//
//	nil        None
//	bool       bool
//	int64      int
//	*big.Int   int, only outside the range of int64
//	float64    float
//	string     str
//	[]byte     bytes
//	time.Time  datetime, without a zone
//	*List      list
//	Tuple      tuple
//	*Map       dict, in insertion order
//	Ext        a msgpack extension, carried untouched
//
// The constructors and setters pass their arguments through [Of], so ordinary
// Go integers and slices may be given to them. Any number of goroutines may
// read a value that none of them changes.
package value

import (
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"time"
)

// MaxDepth is the deepest nesting that Brine reads, writes, copies or compares.
const MaxDepth = 256

// List is a sequence that can be changed in place through any alias.
type List struct{ Items []any }

// Tuple is a sequence that is never changed, and so can be a map key.
type Tuple []any

// Ext is a msgpack extension that Brine does not interpret.
type Ext struct {
	Type int8
	Data string
}

// NewList returns a list of the given items.
func NewList(items ...any) *List { return listOf(items) }

// Append adds items to the end of the list.
func (l *List) Append(items ...any) {
	for _, item := range items {
		l.Items = append(l.Items, Of(item))
	}
}

// Of converts Go's integers, common slices and string-keyed maps to the model.
// Go maps are ordered by key. Anything else is returned as it is.
func Of(v any) any {
	switch x := v.(type) {
	case int:
		return int64(x)
	case int32:
		return int64(x)
	case uint32:
		return int64(x)
	case uint64:
		if x > math.MaxInt64 {
			return new(big.Int).SetUint64(x)
		}
		return int64(x)
	case *big.Int:
		if x.IsInt64() {
			return x.Int64()
		}
	case []any:
		return listOf(x)
	case []string:
		return listOf(x)
	case []int:
		return listOf(x)
	case []*Map:
		return listOf(x)
	case map[string]any:
		return mapOf(x)
	case map[string]string:
		return mapOf(x)
	case *Map:
		if x == nil {
			return NewMap()
		}
	case *List:
		if x == nil {
			return NewList()
		}
	}
	return v
}

func listOf[T any](items []T) *List {
	l := &List{Items: make([]any, len(items))}
	for i, item := range items {
		l.Items[i] = Of(item)
	}
	return l
}

func mapOf[T any](src map[string]T) *Map {
	m := MakeMap(len(src))
	for _, k := range slices.Sorted(maps.Keys(src)) {
		m.Set(k, src[k])
	}
	return m
}

// Items returns the elements of a list or tuple, without copying them.
func Items(v any) ([]any, bool) {
	switch x := v.(type) {
	case *List:
		return x.Items, true
	case Tuple:
		return x, true
	}
	return nil, false
}

// Truthy reports what Python's bool(v) would.
func Truthy(v any) bool {
	switch x := v.(type) {
	case nil:
		return false
	case bool:
		return x
	case int64:
		return x != 0
	case float64:
		return x != 0
	case string:
		return x != ""
	case []byte:
		return len(x) > 0
	case *List:
		return len(x.Items) > 0
	case Tuple:
		return len(x) > 0
	case *Map:
		return x.Len() > 0
	}
	return true
}

// TypeName returns the name of v's type in Python, for error messages.
func TypeName(v any) string {
	switch v.(type) {
	case nil:
		return "NoneType"
	case bool:
		return "bool"
	case int64, *big.Int:
		return "int"
	case float64:
		return "float"
	case string:
		return "str"
	case []byte:
		return "bytes"
	case time.Time:
		return "datetime"
	case *List:
		return "list"
	case Tuple:
		return "tuple"
	case *Map:
		return "dict"
	case Ext:
		return "ExtType"
	}
	return fmt.Sprintf("%T", v)
}
