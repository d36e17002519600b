package target

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// The file is the output of "record.py 1 1200".
func TestAgreesWithRecordedPython(t *testing.T) {
	lines, err := os.ReadFile("testdata/salt.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	checkCases(t, lines, 1200)
}

func load(t testing.TB, text string) any {
	t.Helper()
	v, err := pyjson.Load([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// A fleet maps each ID to its banks.
type fleet struct{ *value.Map }

func (f fleet) lookup(bank, id string) (pack.Raw, error) {
	if !f.Map.Map(id).Has(bank) {
		return nil, nil
	}
	return pack.Encode(f.Map.Map(id).Get(bank))
}

// matched returns whom m matches, having checked that the master agrees.
func (f fleet) matched(t *testing.T, m *Matcher) []string {
	var ids, matched []string
	for key := range f.All() {
		id := key.(string)
		ids = append(ids, id)
		if banks := f.Map.Map(id); m.Match(Minion{id, banks.Map("grains"), banks.Map("pillar")}) {
			matched = append(matched, id)
		}
	}
	if selected, _, err := m.Select(t.Context(), ids, f.lookup, false); err == nil && !slices.Equal(selected, matched) {
		t.Errorf("the master selects %v, but %v match", selected, matched)
	}
	return matched
}

func checkCases(t *testing.T, lines []byte, count int) {
	head, rest, _ := strings.Cut(string(lines), "\n")
	site := load(t, head).(*value.Map)
	for line := range strings.Lines(rest) {
		count--
		row, _ := value.Items(load(t, line))
		tgt, tgtType, err := ExpandNodegroup(row[0], row[1].(string), site.Map("nodegroups"))
		if err != nil {
			t.Fatal(err)
		}
		m, err := Compile(tgt, tgtType, row[2].(string), nil)
		if err != nil {
			// Salt takes a word that cannot be read to be false; Brine refuses it.
			badWord := strings.Contains(err.Error(), "ipcidr target") || strings.Contains(err.Error(), "invalid regular expression")
			if !badWord || tgtType != "compound" && value.Truthy(row[3]) {
				t.Errorf("%v for %s", err, line)
			}
			continue
		}
		if got := (fleet{site.Map("fleet")}).matched(t, m); !value.Equal(value.Of(got), row[3]) {
			t.Errorf("got %v for %s", got, line)
		}
	}
	if count != 0 {
		t.Fatalf("%d cases are missing", count)
	}
}

func mustCompile(t testing.TB, tgt string) *Matcher {
	t.Helper()
	m, err := Compile(tgt, "compound", "", nil)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestBadTargetsAreExplained(t *testing.T) {
	groups := value.NewMap("a", "N@b", "b", "x or N@a", "number", 5, "g0", "x*")
	for i := range 40 {
		groups.Set(fmt.Sprint("g", i+1), fmt.Sprintf("N@g%d or N@g%d", i, i))
	}
	for _, c := range [][3]string{
		{"compound", "", "expected a target at the end"},
		{"compound", "and a", `expected a target before "and"`},
		{"compound", "not not a", `expected a target before "not"`},
		{"compound", "a b", `expected "and" or "or" before "b"`},
		{"compound", "( a", `or ")" at the end`},
		{"compound", "a )", `before ")"`},
		{"compound", "a or R@%x", `range target "R@%x": this type of target is not supported`},
		{"compound", "not N@none", `nodegroup "none" is not defined`},
		{"compound", strings.Repeat("( ", 257) + "a" + strings.Repeat(" )", 257), "deeper than 256"},
		{"nodegroup", "a", "cycle: a -> b -> a"},
		{"nodegroup", "number", "text or a list, not int"},
		{"nodegroup", "g40", "longer than 65536 words"},
		{"range", "%x", "not supported"},
		{"grain", "os", "needs a key and a value"},
		{"grain", strings.Repeat(":", 257), "more than 256 delimiters"},
		{"grain_pcre", "os:(", "invalid regular expression"},
		{"pcre", "*", "nothing to repeat"},
		{"ipcidr", "10.0.0.1/8", "the network is 10.0.0.0/8"},
		{"ipcidr", "10.0.0.0/255.0.255.0", "not a valid netmask"},
	} {
		if _, err := Compile(c[1], c[0], "", groups); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s %.40q gave %v", c[0], c[1], err)
		}
	}
	mustCompile(t, strings.Repeat("( ", 256)+"a"+strings.Repeat(" )", 256))
}

func smallFleet(t testing.TB) fleet {
	return fleet{load(t, `{
		"a": {"grains": {"os": "Debian", "ipv4": ["10.0.0.1"]}, "pillar": {"key": "secret"}},
		"b": {"grains": {"os": "RedHat", "n": {"x": [1, {"y": 2}]}}, "pillar": {}},
		"new": {}}`).(*value.Map)}
}

func TestSelect(t *testing.T) {
	for _, c := range []struct {
		tgt    string
		greedy bool
		want   string // the minions, the missing and the number of lookups
	}{
		{"G@os:Debian", false, "[a] [] 3"},
		{"G@os:Debian", true, "[a new] [] 3"},
		{"not G@os:Debian", false, "[b new] [] 3"},
		{"not G@os:Debian", true, "[b new] [] 3"},
		{"G@os:Debian and b", true, "[] [] 3"},
		{"a and G@os:* and S@10.0.0.0/8", true, "[a] [] 1"},
		{"I@key:*", true, "[a new] [] 3"},
		{"L@gone,b,gone", true, "[b] [gone] 0"},
		{"* and not L@gone,b", true, "[a new] [] 0"},
	} {
		f, lookups := smallFleet(t), 0
		minions, missing, err := mustCompile(t, c.tgt).Select(t.Context(), []string{"a", "b", "new"}, func(bank, id string) (pack.Raw, error) {
			lookups++
			return f.lookup(bank, id)
		}, c.greedy)
		if got := fmt.Sprint(minions, missing, lookups); got != c.want || err != nil {
			t.Errorf("%+v gave %s, %v", c, got, err)
		}
	}
}

func TestSelectReportsFailures(t *testing.T) {
	m := mustCompile(t, "not G@os:x")
	broken := func(string, string) (pack.Raw, error) { return nil, os.ErrClosed }
	if got, _, err := m.Select(t.Context(), []string{"a"}, broken, true); got != nil || !errors.Is(err, os.ErrClosed) {
		t.Errorf("a failed lookup gave %v, %v", got, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ending := func(string, string) (pack.Raw, error) { cancel(); return pack.Raw{0x80}, nil }
	if _, _, err := m.Select(ctx, []string{"a"}, ending, true); !errors.Is(err, context.Canceled) {
		t.Errorf("an ended context gave %v", err)
	}
}

func TestOnlyNeededKeysAreDecoded(t *testing.T) {
	m := mustCompile(t, "G@os:Debian or G@n:x:1")
	packed, _ := pack.Encode(value.NewMap("os", "Debian", "other", 1, "n", 2))
	got, err := m.needs[grains].decode(packed)
	if err != nil || got.String() != "{'os': 'Debian', 'n': 2}" || !m.NeedsGrains() || m.NeedsPillar() {
		t.Errorf("decoded %v, %v", got, err)
	}
}

func TestExactPillarTakesNoPatterns(t *testing.T) {
	for tgt, want := range map[string]int{"I@key:s*": 0, "J@key:s.*": 0, "I@key:secret": 1, "J@key:secret and G@os:D*": 1} {
		m, err := Compile(tgt, "compound_pillar_exact", "", nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := smallFleet(t).matched(t, m); len(got) != want {
			t.Errorf("%s matched %v", tgt, got)
		}
	}
}

func TestCostlyMatchNamesNobody(t *testing.T) {
	deep := value.NewMap("k", "v")
	for range 30 {
		deep = value.NewMap("k", deep)
	}
	m := mustCompile(t, "not G@"+strings.Repeat("*:", 60)+"x")
	if ok, err := m.Check(Minion{Grains: deep}); ok || !errors.Is(err, errTooCostly) {
		t.Errorf("got %v, %v", ok, err)
	}
}

func TestExpandNodegroup(t *testing.T) {
	groups := value.NewMap("ids", "a b", "any", "a* or N@ids", "spaced", []string{"G@os:Red Hat"})
	for _, c := range [][3]string{
		{"nodegroup", "any", "'( a* or L@a,b )' compound"},
		{"compound", "x  or N@ids", "'x or L@a,b' compound"},
		{"nodegroup", "spaced", "['G@os:Red Hat'] compound"},
		{"glob", "N@ids", "'N@ids' glob"},
	} {
		if tgt, tgtType, err := ExpandNodegroup(c[1], c[0], groups); err != nil || value.Repr(tgt)+" "+tgtType != c[2] {
			t.Errorf("%v gave %v, %s, %v", c, tgt, tgtType, err)
		}
	}
}

func FuzzCompound(f *testing.F) {
	f.Add("G@os:deb* or not ( L@a,b and S@10.0.0.0/8 )")
	f.Add("P|@n|x|y|2 not I@*:s* or E@[ab]$")
	f.Fuzz(func(t *testing.T, tgt string) {
		m, err := Compile(tgt, "compound", "", nil)
		if err != nil {
			return
		}
		site := smallFleet(t)
		matched := site.matched(t, m)
		if opposite, err := Compile("not ( "+tgt+" )", "compound", "", nil); err == nil {
			for _, id := range site.matched(t, opposite) {
				if slices.Contains(matched, id) {
					t.Errorf("%s matches the target and its opposite", id)
				}
			}
		}
	})
}
