package pack

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/brine/brine/framing/value"
)

// vectors is what testdata/record.py prints.
type vectors struct {
	Values []struct{ Hex, Repr, Loose string }
	Sizes  []struct {
		Type, SHA256 string
		Len          int
	}
}

func recorded(t *testing.T) (v vectors) {
	t.Helper()
	data, err := os.ReadFile("testdata/python.json")
	if err == nil {
		err = json.Unmarshal(data, &v)
	}
	if err != nil || len(v.Values) == 0 || len(v.Sizes) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	return v
}

func unhex(t *testing.T, s string) []byte {
	t.Helper()
	data, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestValuesMatchPythonByteForByte(t *testing.T) {
	for _, c := range recorded(t).Values {
		data := unhex(t, c.Hex)
		v, err := Decode(data, Limits{})
		if err != nil || value.Repr(v) != c.Repr {
			t.Errorf("%s: got %s, %v; want %s", c.Hex, value.Repr(v), err, c.Repr)
		}
		if got, err := Encode(v); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%s: got %x, %v; want %s", c.Repr, got, err, c.Hex)
		}
		if v, err := DecodeLoose(data, Limits{}); err != nil || value.Repr(v) != c.Loose {
			t.Errorf("%s, loosely: got %s, %v; want %s", c.Hex, value.Repr(v), err, c.Loose)
		}
	}
}

func TestLengthHeadersMatchPython(t *testing.T) {
	for _, c := range recorded(t).Sizes {
		var v any
		switch c.Type {
		case "str":
			v = strings.Repeat("x", c.Len)
		case "bytes":
			v = bytes.Repeat([]byte("x"), c.Len)
		case "list":
			v = &value.List{Items: make([]any, c.Len)}
		case "dict":
			m := value.MakeMap(c.Len)
			for i := range c.Len {
				m.Set(i, nil)
			}
			v = m
		}
		data, err := Encode(v)
		if sum := sha256.Sum256(data); err != nil || hex.EncodeToString(sum[:]) != c.SHA256 {
			t.Errorf("%s of %d: got %.8x, %v", c.Type, c.Len, data, err)
		}
		if back, err := Decode(data, Limits{}); err != nil || !value.Equal(back, v) {
			t.Errorf("%s of %d did not come back: %v", c.Type, c.Len, err)
		}
	}
}
