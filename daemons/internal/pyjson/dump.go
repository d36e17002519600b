package pyjson

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/brine/brine/framing/value"
)

// Options are the arguments of Python's json.dumps. The zero value is how Salt
// calls it: one line, keys in order of insertion, and text left unescaped.
type Options struct {
	Indent      *int // spaces a level; nil for one line, 0 for line breaks alone
	SortKeys    bool
	EnsureASCII bool   // escape every character outside ASCII
	ItemSep     string // if empty: ", ", or "," with Indent
	KeySep      string // if empty: ": "
	Repr        bool   // write what JSON has no form for as its repr, instead of failing
}

// Dump returns v as JSON, without a final newline.
func Dump(v any, opts Options) ([]byte, error) {
	if opts.KeySep == "" {
		opts.KeySep = ": "
	}
	if opts.ItemSep == "" {
		if opts.ItemSep = ","; opts.Indent == nil {
			opts.ItemSep = ", "
		}
	}
	w := writer{Options: opts}
	if err := w.value(value.Of(v), 0); err != nil {
		return nil, err
	}
	return w.out, nil
}

type writer struct {
	Options
	out []byte
}

func (w *writer) write(s string) { w.out = append(w.out, s...) }

// literal spells the values that JSON writes without quotes.
func literal(v any) (string, bool) {
	switch x := v.(type) {
	case nil:
		return "null", true
	case bool:
		return strconv.FormatBool(x), true
	case int64:
		return strconv.FormatInt(x, 10), true
	case *big.Int:
		return x.String(), true
	case float64:
		switch {
		case math.IsNaN(x):
			return "NaN", true
		case math.IsInf(x, 1):
			return "Infinity", true
		case math.IsInf(x, -1):
			return "-Infinity", true
		}
		return value.Repr(x), true
	}
	return "", false
}

func (w *writer) value(v any, depth int) error {
	switch x := v.(type) {
	case string:
		w.text(x)
		return nil
	case *value.Map:
		return w.object(x, depth)
	case *value.List, value.Tuple:
		items, _ := value.Items(v)
		return w.container("[", "]", len(items), depth, func(i int) error { return w.value(items[i], depth+1) })
	}
	switch s, ok := literal(v); {
	case ok:
		w.write(s)
	case w.Repr:
		w.text(value.Repr(v))
	default:
		return fmt.Errorf("object of type %s is not JSON serializable", value.TypeName(v))
	}
	return nil
}

func (w *writer) object(m *value.Map, depth int) error {
	keys := m.Keys()
	if w.SortKeys {
		if err := SortKeys(keys); err != nil {
			return err
		}
	}
	return w.container("{", "}", len(keys), depth, func(i int) error {
		name, ok := keys[i].(string)
		if !ok {
			if name, ok = literal(keys[i]); !ok {
				return fmt.Errorf("keys must be str, int, float, bool or None, not %s", value.TypeName(keys[i]))
			}
		}
		w.text(name)
		w.write(w.KeySep)
		return w.value(m.Get(keys[i]), depth+1)
	})
}

func (w *writer) container(left, right string, n, depth int, item func(int) error) error {
	if depth >= value.MaxDepth {
		return fmt.Errorf("value contains itself or is nested more than %d levels deep", value.MaxDepth)
	}
	w.write(left)
	for i := range n {
		if i > 0 {
			w.write(w.ItemSep)
		}
		w.newline(depth + 1)
		if err := item(i); err != nil {
			return err
		}
	}
	if n > 0 {
		w.newline(depth)
	}
	w.write(right)
	return nil
}

func (w *writer) newline(depth int) {
	if w.Indent == nil {
		return
	}
	w.write("\n")
	for range depth * *w.Indent {
		w.write(" ")
	}
}

// text writes a string. A byte that is not UTF-8 becomes U+FFFD.
func (w *writer) text(s string) {
	w.write(`"`)
	for _, r := range s {
		switch {
		case r >= ' ' && r <= '~' && r != '"' && r != '\\':
			w.out = append(w.out, byte(r))
		case r > '~' && !w.EnsureASCII:
			w.out = utf8.AppendRune(w.out, r)
		case r > 0xffff:
			high, low := utf16.EncodeRune(r)
			w.out = fmt.Appendf(w.out, `\u%04x\u%04x`, high, low)
		default:
			if i := strings.IndexRune(shortEscaped, r); i >= 0 {
				w.out = append(w.out, '\\', shortLetters[i])
			} else {
				w.out = fmt.Appendf(w.out, `\u%04x`, r)
			}
		}
	}
	w.write(`"`)
}
