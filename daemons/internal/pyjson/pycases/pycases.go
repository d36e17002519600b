// Package pycases gives tests generated inputs together with Python Salt's
// answers to them, either recorded or from a live run of cases.py.
//
// To record a kind of case again, in Salt 3008's environment:
//
//	python cases.py KIND COUNT > PACKAGE/testdata/KIND.jsonl
package pycases

import (
	"bytes"
	_ "embed"
	"encoding/hex"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/framing/value"
)

//go:embed cases.py
var script string

// Recorded returns the cases in the calling package's testdata.
func Recorded(t testing.TB, kind string) []*value.Map {
	t.Helper()
	lines, err := os.ReadFile(filepath.Join("testdata", kind+".jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	return parse(t, lines)
}

// Live returns count cases from the Salt that BRINE_SALT_3008 names.
func Live(t testing.TB, kind string, count int) []*value.Map {
	t.Helper()
	venv := os.Getenv("BRINE_SALT_3008")
	if venv == "" {
		t.Fatal("BRINE_SALT_3008 must name a virtual environment with Salt 3008")
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(venv, "bin", "python"), "-c", script, kind, strconv.Itoa(count))
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = t.TempDir(), &stderr
	lines, err := cmd.Output()
	if err != nil {
		t.Fatalf("cases.py: %v\n%s", err, &stderr)
	}
	return parse(t, lines)
}

// Compare runs answer on each case, and fails on the first few whose "want"
// differs. An answer of nil stands for a refusal.
func Compare(t *testing.T, cases []*value.Map, answer func(c *value.Map) any) {
	t.Helper()
	wrong := 0
	for _, c := range cases {
		if got := answer(c); got != c.Get("want") {
			if wrong++; wrong <= 5 {
				want, _ := c.Delete("want")
				t.Errorf("%v\n got: %s\nwant: %s", c, value.Repr(got), value.Repr(want))
			}
		}
	}
	t.Logf("%d of %d cases differ", wrong, len(cases))
}

func parse(t testing.TB, lines []byte) (cases []*value.Map) {
	t.Helper()
	for line := range bytes.Lines(lines) {
		v, err := pyjson.Load(line)
		if err != nil {
			t.Fatal(err)
		}
		d := decoder{t: t}
		cases = append(cases, d.decode(v).(*value.Map))
	}
	if len(cases) == 0 {
		t.Fatal("there are no cases")
	}
	return cases
}

// decoder undoes the function encode in cases.py.
type decoder struct {
	t          testing.TB
	containers []any
}

func (d *decoder) decode(v any) any {
	if list, ok := v.(*value.List); ok {
		d.containers = append(d.containers, list)
		d.each(list.Items)
		return list
	}
	tagged, _ := v.(*value.Map)
	var err error
	switch {
	case tagged.Has("map"):
		m := value.NewMap()
		d.containers = append(d.containers, m)
		m.Update(value.NewMap(d.each(tagged.List("map"))...))
		v = m
	case tagged.Has("tuple"):
		v = value.Tuple(d.each(tagged.List("tuple")))
	case tagged.Has("same"):
		v = d.containers[tagged.Int("same")]
	case tagged.Has("bytes"):
		v, err = hex.DecodeString(tagged.Text("bytes"))
	case tagged.Has("time"):
		v, err = time.Parse(time.DateTime, tagged.Text("time"))
	}
	if err != nil {
		d.t.Fatal(err)
	}
	return v
}

func (d *decoder) each(items []any) []any {
	for i, item := range items {
		items[i] = d.decode(item)
	}
	return items
}
