package yaml

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/brine/brine/framing/value"
)

func TestLoad(t *testing.T) {
	for src, want := range map[string]string{
		"":                                    "None",
		"# only a comment\n":                  "None",
		"[0644, -0644, 089, 0o644, 22:22]":    "[644, -420, '089', '0o644', 1342]",
		"[yes, y, Off, 1e3, 2024-01-02]":      "[True, 'y', False, '1e3', '2024-01-02']",
		"z: 1\na: 2\n":                        "{'z': 1, 'a': 2}",
		"\ufeffa: |\r\n  x\r\n  y\r\n":        `{'a': 'x\ny\n'}`,
		"\xff\xfea\x00:\x00 \x00\xe9\x00":     "{'a': 'é'}",
		"\xfe\xff\x00a\x00:\x00 \x001":        "{'a': 1}",
		"[http://x/?q=1, {? a : b}]":          "['http://x/?q=1', {'a': 'b'}]",
		`["\/", "\\/", "\\\/", '\/', a\/b]`:   `['/', '\\/', '\\/', '\\/', 'a\\/b']`,
		"%YAML 1.2\n---\na":                   "'a'",
		"é: !\r\nb:\r\n!!str c: ! # locked":   "{'é': '', 'b': None, 'c': ''}",
		"{a:: b}":                             "{'a:': 'b'}",
		"- &a {x: 1, y: 2}\n- {y: 3, <<: *a}": "[{'x': 1, 'y': 2}, {'x': 1, 'y': 3}]",
		"- !!omap {b: 1}\n- !!pairs [b: 1]":   "[{'b': 1}, [('b', 1)]]",
		"!!set {a, b}":                        "['a', 'b']",
	} {
		if v, err := Load([]byte(src)); err != nil || value.Repr(v) != want {
			t.Errorf("Load(%q) = %s, %v; want %s", src, value.Repr(v), err, want)
		}
	}
}

func TestLoadNamesLineAndCause(t *testing.T) {
	for src, want := range map[string]string{
		"a: 1\nb: 2\na: 3":                         "line 3: found conflicting ID 'a'",
		"- &a {x: 1}\n- &b {x: 2}\n- <<: [*a, *b]": "line 1: found conflicting ID 'x'",
		"a: 1\n---\nb: 2":                          "line 2: expected a single document",
		"a:\n\tb: 1":                               "line 2: found character that cannot start any token (indent with spaces, not tabs)",
		"a: 1\nb:\n  c: 1\n  d: 2\n  - e\nf: 3":    "line 5: did not find expected key",
		"a: 1\n  b:\u00a0c: 2":                     "line 2: mapping values are not allowed in this context (the line holds a no-break space",
		"a:\u00a01\r\n\r\nb: 2":                    "line 3: mapping values are not allowed in this context (line 1 holds a no-break space",
		"a: b: c":                                  "line 1: mapping values are not allowed",
		"a: 1\nb: 2\n- c":                          "line 3: did not find expected key",
		"a: 1\nb: [c\n":                            "line 2: did not find expected ',' or ']'",
		"a: 1\nb: *c":                              "line 2: found undefined alias 'c'",
		"a: &x 1\nb: &x 2":                         "line 2: found duplicate anchor 'x'",
		"a: &x\n  - *x":                            "line 2: alias 'x' refers to a node that contains it",
		"a: {{ b }}":                               "line 1: found unacceptable key",
		"a: {b:}":                                  "line 1: found unexpected ':'",
		"a: 1\nb: caf\xe9 x\n":                     "line 2: invalid trailing UTF-8",
		"a: 1\nb: \x00":                            "line 2: control characters",
		"<<: 1":                                    "line 1: expected a mapping or list of mappings",
		"!!binary aGk=aGk=":                        "line 1: failed to decode base64",
		"!!python/object/apply:os.getcwd []":       "line 1: could not determine a constructor",
		"[a?b, \"\\U0010FFFC\"]":                   "line 1: did not find expected ','",
		"a: " + strings.Repeat("1", maxDigits+1):   "line 1: an integer has more than 4300 digits",
		"a: 1" + strings.Repeat(":59", maxDigits/3+1): "line 1: an integer has more than 4300 digits",
	} {
		_, err := Load([]byte(src))
		if _, ok := errors.AsType[*Error](err); !ok || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("Load(%.60q): %v; want %s", src, err, want)
		}
	}
}

func TestLoadLines(t *testing.T) {
	_, lines, err := LoadLines([]byte("# note\na:\n  b: 1\n\nc: 2\n"))
	if want := map[string]int{"a": 2, "c": 5}; err != nil || !maps.Equal(lines, want) {
		t.Errorf("got %v, %v; want %v", lines, err, want)
	}
}

func TestDepthLimit(t *testing.T) {
	nest := func(n int, core string) string { return strings.Repeat("[", n) + core + strings.Repeat("]", n) }
	aliased := func(n int) string { return "- &a " + nest(200, "") + "\n- " + nest(n-201, "*a") }
	for _, shape := range []func(int) string{func(n int) string { return nest(n, "x") }, aliased} {
		v, err := Load([]byte(shape(value.MaxDepth)))
		if err != nil {
			t.Errorf("at the limit: %v", err)
		}
		if _, err := Load([]byte(shape(value.MaxDepth + 1))); err == nil || !strings.Contains(err.Error(), "256 levels") {
			t.Errorf("past the limit: %v", err)
		}
		if _, err := Dump(v, Options{}); err != nil {
			t.Errorf("Dump at the limit: %v", err)
		}
	}
	v, _ := Load([]byte(nest(value.MaxDepth, "")))
	if _, err := Dump(value.NewList(v), Options{}); err == nil {
		t.Error("Dump took a value past the limit")
	}
}

func TestAliasExpansionLimit(t *testing.T) {
	const each = 64 << 10
	atLimit := "- &a " + strings.Repeat("x", each-nodeCost) + strings.Repeat("\n- *a", maxAliased/each)
	if _, err := Load([]byte(atLimit)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	doubling, merging := "a0: &a0 {x: 1}\n", "a0: &a0 {x: 1}\n"
	for i := range 100 {
		doubling += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
		merging += fmt.Sprintf("a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	for _, src := range []string{atLimit + "\n- *a", doubling, merging} {
		if _, err := LoadPlain([]byte(src)); err == nil || !strings.Contains(err.Error(), "aliases expand to more than 64 MiB") {
			t.Errorf("%.40q: %v", src, err)
		}
	}
}

func TestDumpAnchorsACycle(t *testing.T) {
	list := value.NewList(1)
	list.Append(list)
	if out, err := Dump(list, Options{}); err != nil || string(out) != "&id001\n- 1\n- *id001\n" {
		t.Errorf("got %q, %v", out, err)
	}
}

func BenchmarkLoad(b *testing.B) {
	var src []byte
	for i := range 500 {
		src = fmt.Appendf(src, "user%d:\n  uid: %[1]d\n  home: /home/user%[1]d\n  groups: [wheel, users]\n  address: 10.0.0.1\n", i)
	}
	b.SetBytes(int64(len(src)))
	for b.Loop() {
		if _, err := Load(src); err != nil {
			b.Fatal(err)
		}
	}
}
