package engine

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/brine/brine/framing/value"
)

func TestFaultsAreReportedByName(t *testing.T) {
	h := newHost(t)
	for text, want := range map[string]string{
		"a: {test: [nop, require: [b]]}\nb: {test: [nop, watch: [a]]}": "Recursive requisites were found: " +
			"({'SLS': 'main', 'ID': 'b'}, 'watch', {'SLS': 'main', 'ID': 'a'}), ({'SLS': 'main', 'ID': 'a'}, 'require', {'SLS': 'main', 'ID': 'b'})",
		"a: {test: [nop, prereq: [a]]}":             "Recursive requisites",
		"a: {test: [nop, onfail: [pkg: b]]}":        "does not exist for requisite [onfail: (pkg: b)] in state [a] in SLS [main]",
		"a: {test: [nop, require: [test: 'b*']]}":   "does not exist for requisite [require: (test: b*)]",
		"a: {test: [nop, require: [test: 1]]}":      "must have a string as the value",
		"a: {test: [nop, require_in: [pkg: b]]}":    "Cannot extend ID 'b' in 'base:main'",
		"a: {test: [nop, watch_in: [pkg: [b]]]}":    "Illegal requisite",
		"a: {test: [nop, watch_in: [test.nop: a]]}": "did you mean 'test'?",
		"a: {test: [nop, require: [test.nop: a]]}":  "did you mean 'test'?",
		"a: {test: [nop, require: [[a]]]}":          "not formed as a single key dictionary",
		"a: {test: [nop, require: a]}":              "The require statement in state 'a'",
		"a: {test: [nop, names: a]}":                "The 'names' argument in state 'a'",
		"a: {test: [nop, name b]}":                  "has whitespace",
		"a:\n  test.nop:\n  - name:\u00a0b":         "holds a no-break space",
		"a: {test: [nop, other]}":                   "one of the following: nop, other",
		"a: {test: [{}]}":                           "No function declared",
		"a: {test: }":                               "trailing colon",
		"a: {test: nop}":                            "is not formed as a list",
		"a: text":                                   "not formatted as a dictionary",
		"1: {test: [nop]}":                          "but is type int",
		"__extend__: [b: {test: []}]":               "Cannot extend ID 'b'",
	} {
		if _, errs := Compile(h.high(text), nil); !strings.Contains(strings.Join(errs, "\n"), want) {
			t.Errorf("%s\ngot %q, want %q", text, errs, want)
		}
	}
}

func TestCompileChangesNothingShared(t *testing.T) {
	high := newHost(t).high(`
a: {test: [nop]}
b: {file: [managed, require: &shared [a], watch: [a]]}
c: {test: [nop, require: *shared]}
d: {test: [nop, require_in: [id: b]]}
__extend__: [b: {file: [mode: 600]}]`)
	before := high.String()
	chunks, errs := Compile(high, nil)
	got := value.NewMap()
	for _, low := range chunks {
		got.Set(low.Get("__id__"), low.Get("require"))
	}
	if want := "{'a': None, 'd': None, 'b': ['a', {'test': 'd'}, 'a'], 'c': ['a']}"; got.String() != want || high.String() != before {
		t.Errorf("got %v %v, want %s; high data is now %v", got, errs, want, high)
	}
}

func TestDisabledRequisites(t *testing.T) {
	h := newHost(t)
	h.Env.Opts.Set("disabled_requisites", []string{"require", "watch_in"})
	h.run(t.Context(), "a: {test: [nop, require: [b, absent]]}\nb: {test: [nop, watch_in: [a]]}", Options{}).wantOrder(t, "a b")
}

// naiveOrder always takes the free state that is itself, or is needed by one
// that is, due soonest. It returns nil for a cycle.
func naiveOrder(orders []int, needs [][]int) (taken []int) {
	for len(taken) < len(orders) {
		best, bestKey := -1, []int{math.MaxInt}
		for i, order := range orders {
			key := []int{order, order}
			for j := range orders {
				if slices.Contains(needs[j], i) {
					key[0] = min(key[0], orders[j])
				}
			}
			free := !slices.ContainsFunc(needs[i], func(j int) bool { return !slices.Contains(taken, j) })
			if free && !slices.Contains(taken, i) && slices.Compare(key, bestKey) < 0 {
				best, bestKey = i, key
			}
		}
		if best < 0 {
			return nil
		}
		taken = append(taken, best)
	}
	return taken
}

func TestOrderMatchesANaiveModel(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1")
	}
	rapid.Check(t, func(t *rapid.T) {
		orders := rapid.SliceOfN(rapid.IntRange(1, 6), 1, 10).Draw(t, "orders")
		n := len(orders)
		hidden := rapid.Permutation([]int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}[:n]).Draw(t, "hidden")
		cyclic := rapid.IntRange(0, 4).Draw(t, "cyclic") == 4
		needs, high := make([][]int, n), value.NewMap()
		for i, order := range orders {
			high.Set(fmt.Sprint(i), value.NewMap("test", value.NewList("nop", value.NewMap("order", order),
				value.NewMap("require", value.NewList()), value.NewMap("require_in", value.NewList()))))
		}
		refer := func(from, arg, to int) {
			_, list, _ := entry(high.Map(fmt.Sprint(from)).List("test")[arg])
			list.(*value.List).Append(value.NewMap("test", fmt.Sprint(to)))
		}
		for range 2 * n {
			i, j := rapid.IntRange(0, n-1).Draw(t, "i"), rapid.IntRange(0, n-1).Draw(t, "j")
			if !cyclic && hidden[i] <= hidden[j] {
				continue
			}
			if needs[i] = append(needs[i], j); rapid.Bool().Draw(t, "inverted") {
				refer(j, 3, i)
			} else {
				refer(i, 2, j)
			}
		}
		chunks, errs := Compile(high, nil)
		var got []int
		for _, low := range chunks {
			got = append(got, int(low.Text("__id__")[0]-'0'))
		}
		if want := naiveOrder(orders, needs); !slices.Equal(got, want) || (want == nil) != (errs != nil) {
			t.Fatalf("got %v %v, want %v", got, errs, want)
		}
	})
}

// chain returns n states, each of which requires the next and watches a last one.
func chain(n int) *value.Map {
	high, all := value.NewMap(), value.NewList()
	add := func(id string, arg *value.Map) {
		high.Set(id, value.NewMap("test", value.NewList("nop", value.NewMap("order", high.Len()), arg), "__sls__", "main"))
	}
	for i := range n {
		add(fmt.Sprint("s", i), value.NewMap("require", value.NewList(fmt.Sprint("s", i+1))))
		all.Append(value.NewMap("test", fmt.Sprint("s", i)))
	}
	add(fmt.Sprint("s", n), value.NewMap("watch_in", all))
	return high
}

func TestALongChainRunsAndItsCycleIsFound(t *testing.T) {
	const n = 10000
	h, high := newHost(t), chain(n)
	results, errs := Run(t.Context(), h.Env.ForRun(), h.States, high, Options{ID: "s0"})
	if order := reportOf(results).order; len(order) != n+1 || order[n] != "s0" {
		t.Fatalf("ran %d states: %v", len(order), errs)
	}
	high.Set(fmt.Sprint("s", n), value.NewMap("test", value.NewList("nop", value.NewMap("require", []string{"s0"}))))
	if _, errs = Compile(high, nil); len(errs) != 1 || strings.Count(errs[0], "'require'") != n+1 {
		t.Fatalf("%d errors, which do not name the cycle", len(errs))
	}
}

func BenchmarkRun(b *testing.B) {
	for _, n := range []int{1000, 10000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			h, high := newHost(b), chain(n)
			for b.Loop() {
				if results, errs := Run(b.Context(), h.Env.ForRun(), h.States, high, Options{}); results.Len() != n+1 {
					b.Fatal(errs)
				}
			}
		})
	}
}
