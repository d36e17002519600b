package value

import (
	"encoding/json"
	"math"
	"math/big"
	"os"
	"slices"
	"testing"
	"time"
)

// power returns n * 2**exp + add.
func power(n int64, exp uint, add int64) any {
	x := new(big.Int).Lsh(big.NewInt(n), exp)
	return Of(x.Add(x, big.NewInt(add)))
}

func tuple(items ...any) Tuple { return NewList(items...).Items }

// samples matches VALUES in testdata/record.py, in order.
func samples() []any {
	return NewList(
		nil, false, true, 0, 1, -1, power(1, 53, 0), power(1, 53, 1), power(1, 63, -1), power(-1, 63, 0),
		power(1, 63, 0), power(1, 64, 1), power(-1, 70, 0),
		0.0, math.Copysign(0, -1), 1.0, 0.1, -1.5, 1e-4, 9.9e-5, 1e15, 1e16, 1e100, 5e-324,
		0x1p53, 0x1p63, -0x1p63, 0x1p64, -0x1p70, math.Inf(1), math.Inf(-1),
		"", "1", "a", "None", "b'a'", "it's", `"`, `'"`, "\\\n\r\t\x00\x1b\x7f",
		"\u00e9\u4e16\U0001f600", "\u0085\u00a0\u00ad\u200b\u2028\ue000\U000e0001",
		[]byte{}, []byte("a"), []byte("it's"), []byte("'\"\\\n\x00\x7f\x80\xff"),
		time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC), time.Date(2024, 2, 29, 1, 2, 3, 0, time.UTC),
		time.Date(987, 1, 2, 3, 4, 0, 50_000, time.UTC),
		tuple(), tuple(1), tuple(true), tuple(1.0), tuple("1"), tuple(1.5), tuple("1.5"), tuple("a"),
		tuple([]byte("a")), tuple("a", "b"), tuple("a','b"),
		tuple(tuple(1), 2), tuple(tuple(1, 2)), tuple(nil), tuple(NewList()),
		NewList(), NewList(1), NewList(true), NewList(1, "a", NewList(nil, []byte("a"))),
		NewMap(), NewMap("a", 1, "b", 2), NewMap("b", 2.0, "a", true), NewMap("a", 1, "c", 2),
		NewMap("a", nil), NewMap("b", nil),
		NewMap(1, NewList(), tuple(2), NewMap()), NewMap(true, NewList(), tuple(2.0), NewMap()),
	).Items
}

type answer struct {
	Repr, Str, Type string
	Truth, Hashable bool
	Equal           []int
}

func recorded(t *testing.T) (answers []answer) {
	t.Helper()
	data, err := os.ReadFile("testdata/python.json")
	if err == nil {
		err = json.Unmarshal(data, &answers)
	}
	if err != nil || len(answers) != len(samples()) {
		t.Fatalf("%d answers for %d samples: %v", len(answers), len(samples()), err)
	}
	return answers
}

func TestPrintingAndTruthMatchPython(t *testing.T) {
	answers := recorded(t)
	for i, v := range samples() {
		want := answers[i]
		if Repr(v) != want.Repr || Str(v) != want.Str || TypeName(v) != want.Type ||
			Truthy(v) != want.Truth || Hashable(v) != want.Hashable {
			t.Errorf("got %s, %q, %s, %v, %v; want %+v", Repr(v), Str(v), TypeName(v), Truthy(v), Hashable(v), want)
		}
	}
}

func TestEqualityOfValuesAndKeysMatchesPython(t *testing.T) {
	answers, others := recorded(t), samples()
	for i, a := range samples() {
		small, indexed := NewMap(a, nil), NewMap(a, nil)
		for n := range indexFrom {
			indexed.Set(1000+n, nil)
		}
		for j, b := range others {
			want := slices.Contains(answers[i].Equal, j)
			if Equal(a, b) != want {
				t.Errorf("%s == %s should be %v", Repr(a), Repr(b), want)
			}
			if Hashable(a) && Hashable(b) && (small.Has(b) != want || indexed.Has(b) != want) {
				t.Errorf("%s in {%s} should be %v", Repr(b), Repr(a), want)
			}
		}
	}
}

func TestNaNAndExtensions(t *testing.T) {
	nan, ext := math.NaN(), Ext{Type: 79, Data: "\x01"}
	if Equal(nan, nan) || !Truthy(nan) || Repr(nan) != "nan" {
		t.Error("NaN does not behave as in Python")
	}
	if got := Repr(ext); got != `ExtType(code=79, data=b'\x01')` {
		t.Error(got)
	}
	other := Ext{Type: 80, Data: ext.Data}
	if m := NewMap(ext, 1); !m.Has(ext) || m.Has(other) || Equal(ext, other) {
		t.Error("extensions are not told apart by type")
	}
}
