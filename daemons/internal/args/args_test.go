package args

import (
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/pyjson/pycases"
	"github.com/brine/brine/framing/value"
)

func TestJoinKeepsAJobIDAsText(t *testing.T) {
	got := value.Repr(value.Of(Join(Parse([]string{"20240102030405000006", "7", "a=[1]"}, nil))))
	if want := "['20240102030405000006', 7, {'__kwarg__': True, 'a': [1]}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMarkedMapsAreReadWithoutChangingThem(t *testing.T) {
	items := value.NewList("1", "a=1", value.NewMap(marker, true, "a", "2"), value.NewMap(marker, 1, "b", 3))
	before := value.Repr(items)
	show := func(positional []any, kwargs *value.Map) string { return value.Repr(value.NewList(positional, kwargs)) }
	if got, want := show(ParseValues(items.Items, nil)), "[[1, {'b': 3}], {'a': '2'}]"; got != want {
		t.Errorf("ParseValues: got %s, want %s", got, want)
	}
	if got, want := show(Split(items.Items)), "[['1', {'__kwarg__': 1, 'b': 3}], {'a': '2'}]"; got != want {
		t.Errorf("Split: got %s, want %s", got, want)
	}
	if after := value.Repr(items); after != before {
		t.Errorf("the input became %s", after)
	}
}

func TestInvalid(t *testing.T) {
	if got, want := Invalid(value.NewMap("a", 1, "b", "x")), "The following keyword arguments are not valid: a=1, b=x"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// FuzzParse checks that an unparsed keyword arrives as it was typed, that a
// parsed one arrives as it was parsed, and that memory is bounded.
func FuzzParse(f *testing.F) {
	for _, c := range pycases.Recorded(f, "args")[:40] {
		f.Add(strings.Join(c.Strings("words"), " "))
	}
	f.Fuzz(func(t *testing.T, word string) {
		var parsed any
		used := pycases.Allocated(func() { parsed = Yamlify(word) })
		if used > 1<<20+16<<10*len(word) && !strings.Contains(word, "*") {
			t.Fatalf("allocated %d bytes for %d", used, len(word))
		}
		if strings.Contains(word, "\n") && parsed != word {
			t.Fatalf("text of several lines became %s", value.Repr(parsed))
		}
		if strings.Contains(word, "\n") || strings.HasPrefix(word, "=") {
			return
		}
		positional, kwargs := Split(Join(Parse([]string{"raw=" + word, "parsed=" + word}, []string{"raw"})))
		if want := value.NewMap("raw", word, "parsed", parsed); len(positional) > 0 || kwargs.String() != want.String() {
			t.Fatalf("got %v and %v, want only %v", positional, kwargs, want)
		}
	})
}
