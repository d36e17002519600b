package render

import (
	"strings"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/framing/value"
)

func dictFilters() jinja.Funcs {
	// Each of these changes the value under a nested key, and returns the dict.
	nested := func(change func(s *jinja.State, old, v any) any) *jinja.Func {
		return jinja.Def("in_dict keys value delimiter=':' ordered_dict=False", func(s *jinja.State, a []any) any {
			m, parts := s.Dict(a[0]), keyParts(s, a[1], a[3])
			for _, part := range parts[:len(parts)-1] {
				if m.Map(part) == nil {
					s.Put(m, part, value.NewMap())
				}
				m = m.Map(part)
			}
			last := parts[len(parts)-1]
			s.Put(m, last, change(s, m.Get(last), a[2]))
			return a[0]
		}).Picks()
	}
	calling := func(method string, empty func() any) *jinja.Func {
		return nested(func(s *jinja.State, old, v any) any {
			if old == nil {
				old = empty()
			}
			fn, ok := s.Attribute(old, method)
			if !ok {
				s.Failf("The last key contains a %s, which cannot %s.", jinja.TypeName(old), method)
			}
			s.Call(fn, jinja.Args{Pos: []any{v}})
			return old
		})
	}
	return jinja.Funcs{
		"set_dict_key_value":    nested(func(_ *jinja.State, _, v any) any { return v }),
		"update_dict_key_value": calling("update", func() any { return value.NewMap() }),
		"append_dict_key_value": calling("append", func() any { return value.NewList() }),
		"extend_dict_key_value": calling("extend", func() any { return value.NewList() }),
		"traverse":              jinja.Def("data key default=None delimiter=':'", traverse).Picks(),
		"compare_dicts":         jinja.Def("old new", compareDicts),
		"mysql_to_dict":         jinja.Def("data key", tableToDict),
		"to_entries":            jinja.Def("data", toEntries),
		"from_entries":          jinja.Def("entries", fromEntries),
		"json_encode_dict json_decode_dict json_encode_list json_decode_list": jinja.Def("data", func(s *jinja.State, a []any) any {
			s.Charge(s.Weigh(a[0], 0), 4)
			return encodeText(s.Export(a[0]))
		}),
	}
}

func keyParts(s *jinja.State, key, delimiter any) []string {
	if s.Text(delimiter) == "" {
		s.Failf("empty separator")
	}
	s.Reserve(len(s.Text(key)), slotCost)
	return strings.Split(s.Text(key), s.Text(delimiter))
}

func traverse(s *jinja.State, a []any) any {
	var parts []string
	switch key := a[1].(type) {
	case string:
		parts = keyParts(s, key, a[3])
	case int64:
		parts = []string{s.Str(key)}
	default:
		for _, part := range s.Items(key) {
			parts = append(parts, s.Str(part))
		}
	}
	v := a[0]
	if _, ok := v.(*jinja.Undefined); ok {
		s.Dict(v)
	}
	for _, part := range parts {
		var ok bool
		s.Tick()
		if v, ok = data.Child(v, part); !ok {
			return a[2]
		}
	}
	return v
}

func compareDicts(s *jinja.State, a []any) any {
	before, after, changes := s.Dict(a[0]), s.Dict(a[1]), value.NewMap()
	for key, v := range after.All() {
		if old, ok := before.Lookup(key); !ok {
			s.Put(changes, key, value.NewMap("old", "", "new", v))
		} else if !s.Equal(old, v) {
			s.Put(changes, key, value.NewMap("old", old, "new", v))
		}
	}
	for key, old := range before.All() {
		if !after.Has(key) {
			s.Put(changes, key, value.NewMap("new", "", "old", old))
		}
	}
	return changes
}

func toEntries(s *jinja.State, a []any) any {
	s.Charge(s.Len(a[0]), 5*slotCost)
	entries := value.NewList()
	if list, ok := a[0].(*value.List); ok {
		for i, v := range list.Items {
			entries.Append(value.NewMap("key", i, "value", v))
		}
		return entries
	}
	for k, v := range s.Dict(a[0]).All() {
		entries.Append(value.NewMap("key", k, "value", v))
	}
	return entries
}

func fromEntries(s *jinja.State, a []any) any {
	out := value.NewMap()
	for _, item := range s.Items(a[0]) {
		s.Tick()
		entry := value.NewMap()
		for k, v := range s.Dict(item).All() {
			entry.Set(strings.ToLower(s.Str(k)), v)
		}
		for _, field := range []string{"key", "name"} {
			if key := entry.Get(field); s.Truth(key) {
				s.Put(out, key, entry.Get("value"))
				break
			}
		}
	}
	return out
}

// tableToDict reads the lines of a table as the mysql program prints it.
func tableToDict(s *jinja.State, a []any) any {
	rows := value.NewMap()
	var headers []string
	for _, line := range s.Items(a[0]) {
		if line == "" || strings.HasPrefix(s.Text(line), "+") {
			continue
		}
		cells := keyParts(s, line, "|")
		if len(headers) < 2 {
			headers = cells
			continue
		}
		row := value.NewMap()
		for i := 1; i < min(len(headers)-1, len(cells)); i++ {
			s.Put(row, strings.TrimSpace(headers[i]), toNumber(s, strings.TrimSpace(cells[i])))
		}
		key, ok := row.Lookup(s.Key(a[1]))
		if !ok {
			s.Failf("a row has no column %s", s.Repr(a[1]))
		}
		s.Put(rows, key, row)
	}
	return rows
}

// encodeText turns all text in an exported value into bytes.
func encodeText(v any) any {
	if items, ok := value.Items(v); ok {
		out := value.NewList()
		for _, item := range items {
			out.Append(encodeText(item))
		}
		return out
	}
	switch x := v.(type) {
	case string:
		return []byte(x)
	case *value.Map:
		out := value.MakeMap(x.Len())
		for k, item := range x.All() {
			if text, ok := k.(string); ok {
				k = []byte(text)
			}
			out.Set(k, encodeText(item))
		}
		return out
	}
	return v
}
