//go:build conformance

package engine

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/core/proc"
	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/framing/value"
)

var graphs = flag.Int("graphs", 150, "how many graphs to compare with Salt")

// randomHigh returns states whose requisites mostly follow a hidden order, so
// that most graphs have no cycle.
func randomHigh(r *rand.Rand) *value.Map {
	pick := func(words string) string { all := strings.Fields(words); return all[r.IntN(len(all))] }
	// In Salt use leaks the _any forms back to the lender, and the target of a
	// prereq can lose its listener, so those are not mixed.
	const anyForms = "require_any watch_any onchanges_any onfail_any onfail_all "
	kinds := "require watch onchanges onfail require_in watch_in onchanges_in onfail_in " +
		[]string{anyForms + "prereq prereq_in prereq", anyForms + "listen listen_in", "use use_in prereq prereq_in"}[r.IntN(3)]
	n := 2 + r.IntN(7)
	high := value.NewMap()
	for _, i := range r.Perm(n) {
		args := value.NewMap()
		switch r.IntN(12) {
		case 0:
			args.Set("order", []any{"first", "last", int64(-1), int64(3), 2.5}[r.IntN(5)])
		case 1:
		default:
			args.Set("order", 10000+high.Len())
		}
		if r.IntN(8) == 0 {
			args.Set("names", []string{fmt.Sprint("z", i), fmt.Sprint("a", i)})
		}
		if r.IntN(25) == 0 {
			args.Set("failhard", true)
		}
		for range r.IntN(3) {
			kind := pick(kinds)
			forward := strings.HasSuffix(kind, "_in") != strings.HasPrefix(kind, "prereq")
			refs := value.NewList()
			for range 1 + r.IntN(3) {
				if j := r.IntN(n); j != i && (j > i == forward || r.IntN(60) == 0) {
					refs.Append(value.NewMap("test", fmt.Sprint("s", j)))
				}
			}
			args.Set(kind, refs)
		}
		list := value.NewList(pick("nop nop succeed_with_changes succeed_with_changes succeed_with_changes fail_without_changes fail_with_changes"))
		for key, v := range args.All() {
			list.Append(value.NewMap(key, v))
		}
		high.Set(fmt.Sprint("s", i), value.NewMap("test", list, "__sls__", "main", "__env__", "base"))
	}
	return high
}

func askSalt(t *testing.T, cases []any) []any {
	venv := os.Getenv("BRINE_SALT_3008")
	if venv == "" {
		t.Fatal("BRINE_SALT_3008 must name a virtual environment with Salt 3008")
	}
	request, err := pyjson.Dump(value.NewMap("root", t.TempDir(), "cases", cases), pyjson.Options{})
	if err != nil {
		t.Fatal(err)
	}
	res, err := proc.Run(t.Context(), proc.Cmd{
		Args: []string{filepath.Join(venv, "bin", "python"), "testdata/ask_salt.py"}, Stdin: request, Timeout: 5 * time.Minute, MaxOutput: 1 << 28,
	})
	if err != nil || res.ExitCode != 0 {
		t.Fatalf("Python: %v\n%s", err, res.Stderr)
	}
	v, err := pyjson.Load(res.Stdout)
	if answers, _ := value.Items(v); len(answers) == len(cases) {
		return answers
	}
	t.Fatalf("Python did not answer every case: %v", err)
	return nil
}

// settled returns results without their times, and with sorted lists where
// Salt's come from a set. Salt leaves the target of a prereq out of the failed
// requisites that it names, so with prereqs the names are dropped.
func settled(results *value.Map, prereqs bool) *value.Map {
	for _, v := range results.All() {
		r := v.(*value.Map)
		r.Delete("start_time")
		r.Delete("duration")
		if names, ok := strings.CutPrefix(r.Text("comment"), "One or more requisite failed: "); ok && prereqs {
			r.Set("comment", "a requisite failed")
		} else if ok {
			r.Set("comment", slices.Sorted(strings.SplitSeq(names, ", ")))
		}
		if key, changes := "Requisites with changes", r.Map("changes"); changes.Has(key) {
			changes.Set(key, slices.Sorted(slices.Values(changes.Strings(key))))
		}
	}
	return results
}

// withholds reports whether the target of a prereq was kept from running, after
// which Salt runs what requires it, and Brine does not.
func withholds(results *value.Map) bool {
	for _, v := range results.All() {
		if r := v.(*value.Map); r.Has("__id__") && !r.Has("start_time") {
			return true
		}
	}
	return false
}

func TestGraphsAgainstSalt(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var cases []any
	for i := range *graphs {
		cases = append(cases, value.NewMap("high", randomHigh(r), "test", i%4 == 0))
	}
	h, ran := newHost(t), 0
	for i, answer := range askSalt(t, cases) {
		c, salt := cases[i].(*value.Map), answer.(*value.Map)
		differs := func(what string, got, want any) bool {
			if !value.Equal(value.Of(got), want) {
				t.Errorf("%s of %v\nBrine %v\n Salt %v", what, c, got, want)
				return true
			}
			return false
		}
		chunks, errs := Compile(c.Map("high"), h.Env.Opts)
		if errs != nil || salt.Has("errors") {
			if strings.Contains(strings.Join(errs, ""), "NAME") { // which of the names is up to a set
				differs("number of errors", len(errs), int64(len(salt.List("errors"))))
			} else {
				differs("errors", errs, salt.Get("errors"))
			}
			continue
		}
		list := value.NewList()
		for _, low := range chunks {
			list.Append(low)
		}
		if differs("chunks", list, salt.Get("chunks")) || withholds(salt.Map("results")) {
			continue
		}
		results, _ := Run(t.Context(), h.Env.ForRun(), h.States, c.Map("high"), Options{Test: c.Bool("test")})
		prereqs := slices.ContainsFunc(chunks, func(low *value.Map) bool { return low.Has("__prereq__") })
		differs("results", settled(results, prereqs), settled(salt.Map("results"), prereqs))
		ran++
	}
	if t.Logf("%d graphs compiled, %d also run", len(cases), ran); ran < len(cases)/2 {
		t.Error("too few graphs could be run")
	}
}
