package pack

import "github.com/vmihailenco/msgpack/v5/msgpcode"

// Raw is one value that is already packed. [Encode] copies it out unchecked.
type Raw []byte

// Field returns the still packed value under a text key of the packed map r,
// as a slice of r. It returns nil if r is not a whole map or lacks the key. If
// the key repeats, the last one counts, as it does in [Decode].
func (r Raw) Field(key string) Raw {
	if len(r) == 0 || !isMap(r[0]) {
		return nil
	}
	size, children, err := header(r)
	if err != nil {
		return nil
	}
	var (
		s     Scanner
		found Raw
		match bool
	)
	rest := r[size:]
	for i := range children {
		n, err := s.Scan(rest)
		if err != nil {
			return nil
		}
		if i%2 == 0 {
			name, ok := rest[:n].Bytes()
			match = ok && string(name) == key
		} else if match {
			found = rest[:n:n]
		}
		rest = rest[n:]
	}
	return found
}

// Bytes returns the content of r, as a slice of r, if r is exactly one str or
// bin value.
func (r Raw) Bytes() ([]byte, bool) {
	if len(r) == 0 || !msgpcode.IsString(r[0]) && !msgpcode.IsBin(r[0]) {
		return nil, false
	}
	if size, _, err := header(r); err != nil || size != int64(len(r)) {
		return nil, false
	}
	if msgpcode.IsFixedString(r[0]) {
		return r[1:], true
	}
	return r[1+formats[r[0]-msgpcode.Nil].lenBytes:], true
}

func isMap(c byte) bool {
	return msgpcode.IsFixedMap(c) || c == msgpcode.Map16 || c == msgpcode.Map32
}

func isArray(c byte) bool {
	return msgpcode.IsFixedArray(c) || c == msgpcode.Array16 || c == msgpcode.Array32
}
