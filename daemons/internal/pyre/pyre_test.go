package pyre

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(stoppingClock{m}) }

type stoppingClock struct{ *testing.M }

func (m stoppingClock) Run() int {
	defer StopClock()
	return m.M.Run()
}

// The file is the output of "record.py 1 500".
func TestAgreesWithRecordedPython(t *testing.T) {
	lines, err := os.ReadFile("testdata/python.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	checkCases(t, lines, 500)
}

func load(t testing.TB, text string) any {
	t.Helper()
	v, err := pyjson.Load([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func checkCases(t *testing.T, lines []byte, count int) {
	for line := range strings.Lines(string(lines)) {
		count--
		c := load(t, line).(*value.Map)
		if g := c.List("glob"); Glob(g[0].(string), g[1].(string)) != g[2] {
			t.Errorf("Glob differs for %v", g)
		}
		if got := Escape(c.Text("pattern")); got != c.Text("escape") {
			t.Errorf("Escape gave %q for %s", got, line)
		}
		re, err := Compile(c.Text("pattern"), Flags(c.Int("flags")))
		if (err == nil) != c.Has("want") {
			t.Errorf("Compile gave %v for %s", err, line)
		} else if err == nil {
			checkCase(t, re, c)
		}
	}
	if count != 0 {
		t.Fatalf("%d cases are missing", count)
	}
}

func checkCase(t *testing.T, re *Regexp, c *value.Map) {
	text, count := c.Text("text"), int(c.Int("count"))
	groups := func(m *Match, err error) any {
		if m == nil {
			return err
		}
		whole, _ := m.Group(0)
		return append([]any{whole}, m.Groups()...)
	}
	all, err1 := re.FindAll(text)
	for i, item := range all {
		if tuple, ok := item.(value.Tuple); ok {
			all[i] = value.NewList(tuple...)
		}
	}
	parts, err2 := re.Split(text, count)
	got := value.NewList(groups(re.Search(text)), groups(re.Match(text)), groups(re.FullMatch(text)), all, parts)
	if err := cmp.Or(err1, err2); err != nil || !value.Equal(got, c.Get("want")) {
		t.Errorf("got %v, %v for %v", got, err, c)
	}
	out, n, err := re.Sub(c.Text("template"), text, count)
	if (err == nil) != c.Has("sub") || err == nil && !value.Equal(value.NewList(out, n), c.Get("sub")) {
		t.Errorf("Sub gave %q, %d, %v for %v", out, n, err, c)
	}
}

func mustCompile(t *testing.T, pattern string) *Regexp {
	t.Helper()
	re, err := Compile(pattern, 0)
	if err != nil {
		t.Fatal(err)
	}
	return re
}

func TestSub(t *testing.T) {
	for _, c := range [][4]string{
		{`(?P<k>\w+)=(\d)`, `\2\g<k>\1`, "é=1", "1éé"},
		{`b`, "X", "\xffé\xfeb\xc3", "\xffé\xfeX\xc3"},
		{"\xfe", "X", "\xff\xfe\ufffd", "\xffX\ufffd"},
		{`a*+a|b++`, "X", "aabb", "aaX"},
		{`(?>a*)*a`, "X", "baa", "bXX"},
		{`|a`, "-", "a", "---"},
		{`(?:.|\n)*`, "X", strings.Repeat("a\n", 100000), "XX"},
	} {
		if got, _, err := mustCompile(t, c[0]).Sub(c[1], c[2], 0); got != c[3] || err != nil {
			t.Errorf("%q gave %.50q, %v", c[0], got, err)
		}
	}
}

func TestNamedGroups(t *testing.T) {
	re := mustCompile(t, `(?P<a>é)(x)?(?P<b>.)`)
	m, err := re.Search("-éz")
	if err != nil {
		t.Fatal(err)
	}
	b, _ := m.Named("b")
	start, end := m.Span(3)
	expanded, err := m.Expand(`\g<b>\2\1`)
	if got := fmt.Sprintln(re, re.NumGroups(), re.Names(), b, start, end, expanded, err); got != "(?P<a>é)(x)?(?P<b>.) 3 map[a:1 b:3] z 3 4 zé <nil>\n" {
		t.Error(got)
	}
}

func TestRunawayMatchEndsWithoutQuotingTheText(t *testing.T) {
	re, err := compile(`(a+)+\1$`, 0, 50*time.Millisecond)
	if err != nil {
		t.Fatal(err)
	}
	_, _, err = re.Sub("", strings.Repeat("a", 64)+"secret", 0)
	if !errors.Is(err, ErrLimit) || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}

func TestLimits(t *testing.T) {
	nest := func(n int) string { return strings.Repeat("(", n) + strings.Repeat(")", n) }
	mustCompile(t, nest(value.MaxDepth))
	if _, err := Compile(nest(value.MaxDepth+1), 0); !errors.Is(err, ErrSyntax) {
		t.Errorf("deep nesting gave %v", err)
	}
	if _, err := Compile(strings.Repeat("a", maxPattern+1), 0); !errors.Is(err, ErrLimit) {
		t.Errorf("a long pattern gave %v", err)
	}
	if _, err := Compile("a", 4); !errors.Is(err, ErrSyntax) {
		t.Errorf("the locale flag gave %v", err)
	}
	if flag, err := ParseFlag("multiline"); flag != Multiline || err != nil {
		t.Errorf("ParseFlag gave %v, %v", flag, err)
	}
}

func TestGlobDoesNotBacktrackExponentially(t *testing.T) {
	if Glob(strings.Repeat("*a", 100)+"b", strings.Repeat("a", 1000)) {
		t.Error("it matched")
	}
}

func TestAllowed(t *testing.T) {
	for _, c := range []struct {
		white, black string
		want         bool
	}{
		{"", "", true}, {"web*", "", true}, {`db web\d`, "", true}, {"web", "", false}, {"*(", "", false},
		{"", "*1", false}, {"", "db", true}, {"web*", "w.b1", false}, {"we|db", "", true},
	} {
		if got := Allowed("web1", strings.Fields(c.white), strings.Fields(c.black)); got != c.want {
			t.Errorf("%+v gave %v", c, got)
		}
	}
}

func FuzzPattern(f *testing.F) {
	f.Add(`(?P<n>a|[^\d-])*?\1{,2}`, "aa\xff")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		if re, err := compile(pattern, 0, 100*time.Millisecond); err == nil {
			if got, _, err := re.Sub(`\g<0>`, text, 0); err == nil && got != text {
				t.Errorf("replacing each match with itself gave %q", got)
			}
		}
		if m, err := mustCompile(t, Escape(text)).FullMatch(text); m == nil {
			t.Errorf("the text does not match its own escape: %v", err)
		}
		if Glob(pattern, text) && !Glob("*"+pattern, "x"+text) {
			t.Error("a leading * lost the match")
		}
	})
}
