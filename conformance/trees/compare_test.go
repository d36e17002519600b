package trees

import (
	"slices"
	"strings"
	"testing"
)

func sample() *Outcome {
	run := func(files Files) Run {
		return Run{Status: "0", Files: files, Results: map[string]map[string]any{
			"a": {"__run_num__": 0.0, "duration": 1.0, "result": true, "changes": map[string]any{"diff": "New file"}},
			"b": {"__run_num__": 1.0, "result": true},
		}}
	}
	made := func() Files { return Files{"/no/such": {"-rw------- 0:0", "text"}} }
	return &Outcome{Before: Files{}, Test: run(Files{}), First: run(made()), Second: run(made())}
}

func TestEveryKindOfDifferenceIsReported(t *testing.T) {
	for want, plant := range map[string]func(*Outcome){
		"":                             func(o *Outcome) { o.First.Results["a"]["duration"] = 2.0 },
		"test: /no/such: changed by":   func(o *Outcome) { o.Test.Files = o.First.Files },
		"test: exit status":            func(o *Outcome) { o.Test.Status = "1" },
		"first: order at 0":            func(o *Outcome) { o.First.Results["a"]["__run_num__"] = 2.0 },
		"first: a: changes.diff: Salt": func(o *Outcome) { o.First.Results["a"]["changes"] = map[string]any{"diff": ""} },
		"first: a: duration: only":     func(o *Outcome) { delete(o.First.Results["a"], "duration") },
		"first: /no/such: kind":        func(o *Outcome) { delete(o.First.Files, "/no/such") },
		"second: b: only Salt":         func(o *Outcome) { delete(o.Second.Results, "b") },
		"second: b: result":            func(o *Outcome) { o.Second.Results["b"]["result"] = nil },
		"second: /no/such: content":    func(o *Outcome) { o.Second.Files["/no/such"] = File{"-rw------- 0:0", "other"} },
	} {
		brine := sample()
		plant(brine)
		lines := Compare(sample(), brine)
		if len(lines) != min(len(want), 1) || !strings.HasPrefix(strings.Join(lines, ""), want) {
			t.Errorf("want %q, got %q", want, lines)
		}
	}
}

func TestAnAcceptedDifferenceNeedsAReason(t *testing.T) {
	lines := []string{"first: a", "first: b"}
	if left, err := Unexplained(lines, "# why\n: a$\n"); err != nil || !slices.Equal(left, lines[1:]) {
		t.Errorf("got %q, %v", left, err)
	}
	if _, err := Unexplained(lines, "# why\n: a$\n\n: b$\n"); err == nil {
		t.Error("a pattern without a comment was taken")
	}
}
