package data

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/framing/value"
)

// The file is the output of "record.py 1 300".
func TestAgreesWithRecordedPython(t *testing.T) {
	lines, err := os.ReadFile("testdata/salt.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	checkCases(t, lines, 300)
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
		row, _ := value.Items(load(t, line))
		a, b, before := row[0].(*value.Map), row[1].(*value.Map), value.Repr(value.Tuple(row))
		found, ok := Traverse(a, row[5].(string), "")
		if !ok {
			found = "absent"
		}
		if !value.Equal(found, row[6]) {
			t.Errorf("Traverse gave %v for %s", found, line)
		}
		merged, err := Merge(a, b, row[2].(string), "yaml", row[3].(bool))
		if err != nil || value.Repr(merged) != value.Repr(row[4]) {
			t.Errorf("Merge gave %v, %v for %s", merged, err, line)
		}
		if scribble(merged); value.Repr(value.Tuple(row)) != before {
			t.Errorf("Merge changed or shares its inputs for %s", line)
		}
	}
	if count != 0 {
		t.Fatalf("%d cases are missing", count)
	}
}

// scribble changes every container in v.
func scribble(v any) {
	switch v := v.(type) {
	case *value.Map:
		for _, item := range v.All() {
			scribble(item)
		}
		v.Set("changed", true)
	case *value.List:
		for _, item := range v.Items {
			scribble(item)
		}
		v.Append("changed")
	}
}

func TestTraverseTriesTypedKeys(t *testing.T) {
	m := value.NewMap(80, "int", true, "bool", nil, "none", 1.5, "float", 644, "mode", "2", "text", 2, "shadowed",
		"list", value.NewList("first", value.NewMap(0, "keyed")))
	for key, want := range map[string]any{
		"80": "int", "0x50": "int", "yes": "bool", "None": "none", "1.5": "float", "0644": "mode",
		"2": "text", "'2'": "text", "list|0": "keyed", "list|-2": "first", "list|-3": nil, "81": nil, "": nil,
	} {
		if got, ok := Traverse(m, key, "|"); got != want || ok != (want != nil) {
			t.Errorf("%q gave %v, %v; want %v", key, got, ok, want)
		}
	}
}

func TestMergeRefusals(t *testing.T) {
	loop := value.NewMap()
	loop.Set("a", loop)
	if _, err := Merge(loop, loop, "recurse", "", false); !errors.Is(err, ErrTooDeep) {
		t.Errorf("a cycle gave %v", err)
	}
	if _, err := Merge(nil, nil, "deep", "", false); err == nil || !strings.Contains(err.Error(), `"deep"`) {
		t.Errorf("an unknown strategy gave %v", err)
	}
	if m, err := Merge(nil, nil, "smart", "", false); m == nil || err != nil {
		t.Errorf("nil maps gave %v, %v", m, err)
	}
}

func TestUpdateLeavesAliasesOfReplacedListsAlone(t *testing.T) {
	shared := value.NewList(1)
	dest := value.NewMap("a", shared, "b", shared)
	err := Update(dest, value.NewMap("a", value.NewList(1, 2)), true)
	if got := dest.String(); err != nil || got != "{'a': [1, 2], 'b': [1]}" {
		t.Errorf("got %s, %v", got, err)
	}
}
