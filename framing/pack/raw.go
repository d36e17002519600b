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
		found Raw
		match bool
	)
	rest := r[size:]
	for i := range children {
		n := length(rest)
		if n == 0 {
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
	if Check(found, Limits{}) != nil {
		return nil
	}
	return found
}

// length returns the size of the value at the start of b, or 0 if it is not whole.
// It bounds neither depth nor count, and so is several times faster than a [Scanner].
func length(b []byte) int {
	var pos int64
	for owed := int64(1); owed > 0; owed-- {
		if pos+owed > int64(len(b)) { // every value owed takes a byte at least
			return 0
		}
		if c := b[pos]; msgpcode.IsFixedString(c) {
			pos += 1 + int64(c&msgpcode.FixedStrMask)
			continue
		}
		size, children, err := header(b[pos:])
		if err != nil {
			return 0
		}
		pos, owed = pos+size, owed+max(children, 0)
	}
	if pos > int64(len(b)) {
		return 0
	}
	return int(pos)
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
