package value

// These accessors read one field of a message. Each gives its type's zero
// value when the field is missing or holds something else.

// Text returns the field if it is text.
func (m *Map) Text(key string) string {
	s, _ := m.Get(key).(string)
	return s
}

// Bytes returns the field if it is bytes or text. Salt's wire format does not
// tell the two apart, so binary data that happens to be UTF-8 arrives as text.
func (m *Map) Bytes(key string) []byte {
	switch x := m.Get(key).(type) {
	case []byte:
		return x
	case string:
		return []byte(x)
	}
	return nil
}

// Int returns the field if it is an integer.
func (m *Map) Int(key string) int64 {
	n, _ := m.Get(key).(int64)
	return n
}

// Bool returns the field's truth in Python, whatever its type.
func (m *Map) Bool(key string) bool { return Truthy(m.Get(key)) }

// Map returns the field if it is a map.
func (m *Map) Map(key string) *Map {
	sub, _ := m.Get(key).(*Map)
	return sub
}

// List returns the field's elements if it is a list or tuple.
func (m *Map) List(key string) []any {
	items, _ := Items(m.Get(key))
	return items
}

// Strings returns each element of a list field as [Str] prints it.
func (m *Map) Strings(key string) []string {
	var out []string
	for _, item := range m.List(key) {
		out = append(out, Str(item))
	}
	return out
}
