package engine

import (
	"iter"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

// internal reports whether a key is Salt's own, such as __sls__.
func internal(key any) bool {
	name, _ := key.(string)
	return strings.HasPrefix(name, "__")
}

// bodies yields each ID of high with its body.
func bodies(high *value.Map) iter.Seq2[any, *value.Map] {
	return func(yield func(any, *value.Map) bool) {
		for id, v := range high.All() {
			if body, ok := v.(*value.Map); ok && !internal(id) && !yield(id, body) {
				return
			}
		}
	}
}

// declarations yields each state module of a body with its arguments.
func declarations(body *value.Map) iter.Seq2[string, []any] {
	return func(yield func(string, []any) bool) {
		for module, v := range body.All() {
			if args, _ := value.Items(v); !internal(module) && !yield(value.Str(module), args) {
				return
			}
		}
	}
}

func firstModule(body *value.Map) (string, bool) {
	for module := range declarations(body) {
		return module, true
	}
	return "", false
}

// bodyOf returns the body of an ID, or nil.
func bodyOf(high *value.Map, id any) *value.Map {
	if !value.Hashable(id) || internal(id) {
		return nil
	}
	body, _ := high.Get(id).(*value.Map)
	return body
}

// entry returns the first entry of v, if that is a dictionary with any.
func entry(v any) (key string, val any, ok bool) {
	m, _ := v.(*value.Map)
	for key, val := range m.All() {
		return value.Str(key), val, true
	}
	return "", nil, false
}

// soleEntry is entry for a dictionary of one.
func soleEntry(v any) (key string, val any, ok bool) {
	if m, _ := v.(*value.Map); m.Len() != 1 {
		return "", nil, false
	}
	return entry(v)
}

// listOf returns the items of a list, nothing for None, or else v alone.
func listOf(v any) []any {
	if items, ok := value.Items(v); ok || v == nil {
		return items
	}
	return []any{v}
}

// joined returns a new list of the items of both. Lists in high data may be
// shared, by YAML's anchors for one, so none is ever changed in place.
func joined(a, b any) *value.List { return &value.List{Items: slices.Concat(listOf(a), listOf(b))} }

// exclusions are what the exclude declarations name.
type exclusions struct {
	ids   *value.Map
	files []string // globs
}

func exclusionsOf(high *value.Map) exclusions {
	e := exclusions{ids: value.NewMap()}
	for _, item := range high.List("__exclude__") {
		if sls, ok := item.(string); ok {
			e.files = append(e.files, sls)
		} else if key, v, _ := soleEntry(item); key == "sls" {
			e.files = append(e.files, value.Str(v))
		} else if key == "id" && value.Hashable(v) {
			e.ids.Set(v, true)
		}
	}
	return e
}

func (e exclusions) covers(id any, body *value.Map) bool {
	sls := body.Text("__sls__")
	return e.ids.Has(id) || sls != "" && slices.ContainsFunc(e.files, func(glob string) bool { return pyre.Glob(glob, sls) })
}

// silences reports whether body comes from a file that is excluded by its very
// name, and so has no say in other states.
func (e exclusions) silences(body *value.Map) bool {
	return slices.Contains(e.files, body.Text("__sls__"))
}

// chunksOf returns a chunk for each module of a body, and each of its names.
func chunksOf(id any, body *value.Map) (chunks []*value.Map) {
	for module, args := range declarations(body) {
		low := value.MakeMap(len(args) + 7)
		low.Set("state", module)
		low.Set("name", id)
		for _, key := range []string{"__sls__", "__env__", "__sls_included_from__"} {
			if v, ok := body.Lookup(key); ok {
				low.Set(key, v)
			}
		}
		low.Set("__id__", id)
		fun, names := takeArguments(low, args)
		if fun == "" {
			continue
		}
		if len(names) == 0 {
			low.Set("fun", fun)
			chunks = append(chunks, low)
		}
		for i, name := range names {
			one := named(low, name)
			one.Set("name_order", i+1)
			one.Set("fun", fun)
			chunks = append(chunks, one)
		}
	}
	return chunks
}

// takeArguments copies args to low, but for the function and the distinct names.
func takeArguments(low *value.Map, args []any) (fun string, names []any) {
	seen := map[string]bool{}
	for _, arg := range args {
		if text, ok := arg.(string); ok {
			fun = text
		}
		m, _ := arg.(*value.Map)
		for key, v := range m.All() {
			_, isText := v.(string)
			switch {
			case key == "names":
				for _, name := range listOf(v) {
					if repr := value.Repr(name); !seen[repr] {
						seen[repr], names = true, append(names, name)
					}
				}
			case key == "name" && !isText:
				low.Set(key, low.Get("__id__"))
			case key != "state":
				low.Set(key, v)
			}
		}
	}
	return fun, names
}

// named returns low for one item of names, which may bring arguments of its own.
func named(low *value.Map, item any) *value.Map {
	low = low.Copy()
	low.Set("name", item)
	if m, _ := item.(*value.Map); m.Len() > 0 {
		name := m.Keys()[0]
		low.Set("name", name)
		for _, arg := range listOf(m.Get(name)) {
			own, _ := arg.(*value.Map)
			low.Update(own)
		}
	}
	return low
}

// tagOf returns the key of a chunk's result.
func tagOf(low *value.Map) string {
	return value.Str(low.Get("state")) + "_|-" + value.Str(low.Get("__id__")) + "_|-" +
		value.Str(low.Get("name")) + "_|-" + value.Str(low.Get("fun"))
}

// functionOf returns the name of a chunk's state function.
func functionOf(low *value.Map) string {
	return value.Str(low.Get("state")) + "." + value.Str(low.Get("fun"))
}
