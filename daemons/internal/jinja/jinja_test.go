package jinja

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/brine/brine/framing/value"
)

// Agreement with Python is tested in package render, through Salt's own code.

var testEnv = NewEnv(Extensions{})

func run(ctx context.Context, source string, in Input, files map[string]string) (string, error) {
	t, err := testEnv.Compile("main", source, Syntax{})
	if err != nil {
		return "", err
	}
	in.Name = "main"
	in.Load = func(name string) (Loaded, error) {
		text, ok := files[name]
		if !ok {
			return Loaded{}, fs.ErrNotExist
		}
		t, err := testEnv.Compile(name, text, Syntax{})
		return Loaded{Template: t, Name: name}, err
	}
	return t.Render(ctx, in)
}

func TestErrorsNameFileAndLine(t *testing.T) {
	files := map[string]string{"lib": "\n{% macro m() %}\n{{ 1 // 0 }}{% endmacro %}", "bad": "a\n{% if %}"}
	for _, c := range []struct{ source, want, marked string }{
		{"a\n\n{{ nope }}", "Jinja variable 'nope' is undefined; line 3 of main", "{{ nope }}"},
		{"{# a\nb #}{{ {}.x }}", "Jinja variable 'dict object' has no attribute 'x'; line 2 of main", "{{ {}.x }}"},
		{"{% if 0 %}\n{% elif x %}\n{% endif %}", "line 2 of main", "{% elif x %}"},
		{"{% import 'lib' as l %}{{ l.m() }}", "Jinja error: division by zero; line 3 of lib", "{% endmacro %}"},
		{"{% include 'bad' %}", "Jinja syntax error: unexpected 'end of statement block'; line 2 of bad", "{% if %}"},
		{"\n{% include 'none' %}", "TemplateNotFound: none; line 2 of main", "%}"},
		{"\r\n{{ 1|nope }}", "No filter named 'nope'.; line 2 of main", "}}"},
		{"{% for a in b %}\n{% endif %}", "unknown tag 'endif'. Jinja was looking for the following tags: 'endfor' or 'else'.; line 2", "%}"},
		{"{{ 'a'|indent(x=1) }}", "indent() got an unexpected keyword argument 'x'; line 1", "}}"},
		{"{% autoescape true %}{% endautoescape %}", "autoescaping is not supported", "%}"},
	} {
		_, err := run(t.Context(), c.source, Input{}, files)
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), c.marked+"    <====") {
			t.Errorf("%q: got %v, want %q marking %q", c.source, err, c.want, c.marked)
		}
	}
}

func TestExcerptIsBounded(t *testing.T) {
	got := Excerpt(strings.Repeat(strings.Repeat("x", 1e4)+"\n", 100), 50)
	if strings.Count(got, "\n") != 14 || len(got) > 6000 {
		t.Errorf("got %d lines and %d bytes", strings.Count(got, "\n")+1, len(got))
	}
}

func TestAllowUndefined(t *testing.T) {
	got, err := run(t.Context(), "[{{ a }}{{ a|length }}{% for i in a %}x{% endfor %}{{ 'n' if not a }}]", Input{AllowUndefined: true}, nil)
	if got != "[0n]" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := run(t.Context(), "{{ a.b }}", Input{AllowUndefined: true}, nil); !errors.Is(err, ErrUndefined) {
		t.Errorf("got %v", err)
	}
}

// doubled makes ns.v a structure of 2**60 leaves in a few hundred bytes.
const doubled = "{% set ns = namespace(v=(1,), w=(1,)) %}{% for i in range(60) %}{% set ns.v = (ns.v, ns.v) %}{% set ns.w = (ns.w, ns.w) %}{% endfor %}"

func TestSizeBudget(t *testing.T) {
	const limit = 1 << 20
	keep := func(e string) string {
		return "{% set l = [] %}{% for i in range(1000) %}{% do l.append(" + e + ") %}{% endfor %}"
	}
	for _, source := range []string{
		"{{ 'x' * 10**9 }}", "{{ [0] * 10**9 }}", "{{ range(10**9) }}", "{{ 9 ** (9 ** 9) }}",
		"{{ 'x'.center(10**10) }}", "{{ '%999999999999d' % 1 }}", "{{ '{:.999999999f}'.format(1.0) }}", "{{ 'x'|indent(10**10) }}",
		"{{ ('x' * 10**5).replace('x', 'y' * 10**5) }}", "{{ range(10**4)|join('x' * 10**5) }}", "{{ '\t'.expandtabs(10**10) }}",
		"{{ [1]|batch(10**9, 0)|list }}", "{{ [1]|slice(10**9)|list }}", "{{ (',' * 500000).split(',')|length }}",
		"{% set ns = namespace(v='x') %}{% for i in range(99) %}{% set ns.v = ns.v ~ ns.v %}{% endfor %}",
		"{% set ns = namespace(v=3) %}{% for i in range(99) %}{% set ns.v = ns.v * ns.v %}{% endfor %}",
		"{% set l = [1] %}{% for i in range(99) %}{% do l.extend(l) %}{% endfor %}",
		"{% set l = [1] %}{% for i in l %}{% do l.append(i) %}{% endfor %}",
		"{% for i in range(2000) %}{{ 'x' * 1000 }}{% endfor %}",
		"{% macro m(n) %}{% set s = 'x' * 10**5 %}{{ m(n - 1) if n }}{% endmacro %}{{ m(100) }}",
		"{% macro m() %}{{ 'x' * 10**5 }}{% endmacro %}{% do [" + strings.Repeat("m(), ", 100) + "] %}",
		keep("'x' * 10**4"), keep("('x' * 10**4).upper"), keep("cycler('x' * 10**4).next"), keep("joiner('x' * 10**4)"),
		keep("namespace(v='x' * 10**4)"), keep("{}['x' * 10**4]"), keep("{1: 'x' * 10**4}.values()"),
		doubled + "{{ ns.v }}", doubled + "{{ ns.v|string }}", doubled + "{{ ns.v|pprint }}", doubled + "{{ {ns.v: 1} }}",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := run(t.Context(), source, Input{MaxBytes: limit}, nil)
		runtime.ReadMemStats(&after)
		if spent := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, ErrTooLarge) || spent > 32*limit {
			t.Errorf("%.200s: got %v after allocating %d bytes", source, err, spent)
		}
	}
}

func TestSizeBudgetEdge(t *testing.T) {
	for size, want := range map[int]error{1000: nil, 1001: ErrTooLarge} {
		if _, err := run(t.Context(), strings.Repeat("x", size), Input{MaxBytes: 1000}, nil); !errors.Is(err, want) {
			t.Errorf("%d bytes: got %v, want %v", size, err, want)
		}
	}
}

func TestDroppedValuesAreGivenBack(t *testing.T) {
	const source = "{% set ns = namespace(s='', l=[]) %}{% for i in range(1000) %}{% set ns.s = ns.s ~ '0123456789' %}" +
		"{% set ns.l = ns.l + [i] %}{% endfor %}{{ ns.s|length }} {{ ns.l|length }}"
	if got, err := run(t.Context(), source, Input{MaxBytes: 1 << 20}, nil); got != "10000 1000" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestPartsOfTextDoNotKeepTheWhole(t *testing.T) {
	var held uint64
	measure := Def("kept", func(_ *State, a []any) any {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		runtime.KeepAlive(a)
		held = m.HeapAlloc
		return nil
	})
	const source = "{% set l = [] %}{% for i in range(50) %}{% set s = 'ab,' ~ 'x' * 200000 %}" +
		"{% do l.extend([s[:2], s[0], s.split(',')[0], s.partition(',')[0], s.removesuffix(s[2:])]) %}{% endfor %}{% do measure(l) %}"
	if _, err := run(t.Context(), source, Input{MaxBytes: 4 << 20, Vars: value.NewMap("measure", measure)}, nil); err != nil || held > 8<<20 {
		t.Errorf("the heap holds %d bytes: %v", held, err)
	}
}

func TestDepthBudget(t *testing.T) {
	many := func(text string) string { return strings.Repeat(text, 2000) }
	files := map[string]string{"inc": "{% include 'inc' %}", "imp": "{% import 'imp' as m %}", "ext": "{% extends 'ext' %}"}
	const cyclic = "{% set a, b = [], [] %}{% do a.append(a) %}{% do b.append(b) %}"
	for _, source := range []string{
		"{{ " + many("("), "{{ " + many("["), "{{ " + many("-"), "{{ " + many("not "), "{{ a" + many(".b"), "{{ a" + many("|d"), "{{ a" + many("()"),
		"{{ " + many("1 if 1 else "), "{{ 1" + many(" if 1"), "{{ " + many("a is b["), many("{% if 1 %}"), "{% set " + many("("), "{% set a" + many("|d"),
		files["inc"], files["imp"], files["ext"],
		"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
		"{% macro m(a=m()) %}{% endmacro %}{{ m() }}",
		"{% macro m() %}{{ m()" + strings.Repeat("|d", 200) + " }}{% endmacro %}{{ m() }}",
		"{% for i in [1] recursive %}{{ loop([1]) }}{% endfor %}",
		"{% block b %}{{ self.b() }}{% endblock %}",
		cyclic + "{{ a }}", cyclic + "{{ a == b }}", cyclic + "{{ a < b }}",
	} {
		if _, err := run(t.Context(), source, Input{}, files); !errors.Is(err, ErrTooDeep) {
			t.Errorf("%.80s: got %.200v", source, err)
		}
	}
}

func TestDepthBudgetEdge(t *testing.T) {
	// The template itself is the first level.
	const source = "{% macro m(n) %}{{ m(n - 1) if n > 1 }}{% endmacro %}{{ m(calls) }}"
	for calls, want := range map[int]error{MaxDepth - 1: nil, MaxDepth: ErrTooDeep} {
		if _, err := run(t.Context(), source, Input{Vars: value.NewMap("calls", calls)}, nil); !errors.Is(err, want) {
			t.Errorf("%d calls: got %v, want %v", calls, err, want)
		}
	}
}

func TestTimeBudget(t *testing.T) {
	for _, source := range []string{
		"{% set r = range(10000) %}{% for a in r %}{% for b in r %}{% for c in r %}{% endfor %}{% endfor %}{% endfor %}",
		"{% macro m(n) %}{{ m(n - 1) ~ m(n - 1) if n }}{% endmacro %}{{ m(99) }}",
		doubled + "{{ ns.v == ns.w }}",
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		_, err := run(ctx, source, Input{}, nil)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

func TestGoValuesAreOpaque(t *testing.T) {
	vars := value.NewMap("t", time.Unix(0, 0), "l", value.NewList())
	got, err := run(t.Context(), "{{ [t.Unix, l.Items, ''.__class__, range.run, self.top]|select('defined')|list }}", Input{Vars: vars}, nil)
	if got != "[]" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestConcurrentRendersShareNothing(t *testing.T) {
	vars := value.NewMap("p", value.NewMap("m", value.NewMap("l", []int{1}), "t", value.Tuple{value.NewList()}))
	original := vars.Clone()
	template, err := testEnv.Compile("", "{% do p.m.l.append(2) %}{% do p['t'][0].append(3) %}{% set f = p.get('m').update %}{% do f(k=4) %}"+
		"{% for v in p.values() if v is mapping %}{% do v.l.reverse() %}{% endfor %}{% do (p or 1).setdefault('n', 5) %}{{ p }}", Syntax{})
	if err != nil {
		t.Fatal(err)
	}
	var renders sync.WaitGroup
	for range 8 {
		renders.Go(func() {
			if got, err := template.Render(t.Context(), Input{Vars: vars}); got != "{'m': {'l': [2, 1], 'k': 4}, 't': ([3],), 'n': 5}" {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
	if renders.Wait(); !value.Equal(vars, original) {
		t.Errorf("the variables became %v", vars)
	}
}

func users(n int) *value.Map {
	all := value.NewMap()
	for i := range n {
		all.Set(fmt.Sprint("user", i), value.NewMap("uid", 1000+i, "groups", []string{"staff", "web"}))
	}
	return value.NewMap("pillar", value.NewMap("users", all))
}

func TestUntouchedVariablesAreNotCopied(t *testing.T) {
	const source = "{{ pillar.users['user1'].groups }}{{ pillar.get('users', {}).get('user2') }}{{ 'x' in pillar.users }}" +
		"{% if pillar.users is defined and pillar.users %}{% endif %}"
	allocations := func(n int) float64 {
		in := Input{Vars: users(n)}
		return testing.AllocsPerRun(3, func() {
			if _, err := run(t.Context(), source, in, nil); err != nil {
				t.Fatal(err)
			}
		})
	}
	if few, many := allocations(20), allocations(2000); many > few+100 {
		t.Errorf("%v allocations with 20 users, %v with 2000", few, many)
	}
}

func BenchmarkRender200Entries(b *testing.B) {
	template, err := testEnv.Compile("", `{% for name, u in pillar.users.items() %}
{{ name }}:
  uid: {{ u.uid }}
  shell: {{ u.get('shell', '/bin/sh') }}
  {% if 'web' in u.groups %}groups: {{ u.groups|join(',') }}{% endif %}
{% endfor %}`, Syntax{})
	in := Input{Vars: users(200)}
	for err == nil && b.Loop() {
		_, err = template.Render(b.Context(), in)
	}
	if err != nil {
		b.Fatal(err)
	}
}

func Benchmark50000Lines(b *testing.B) {
	source := strings.Repeat("{% set n = 'user1' %}\nuid: {{ pillar.users[n].uid + 1 }}\n", 25000)
	in := Input{Vars: users(200)}
	var template *Template
	var err error
	b.Run("compile", func(b *testing.B) {
		for err == nil && b.Loop() {
			template, err = testEnv.Compile("", source, Syntax{})
		}
	})
	b.Run("render", func(b *testing.B) {
		for err == nil && b.Loop() {
			_, err = template.Render(b.Context(), in)
		}
	})
	if err != nil {
		b.Fatal(err)
	}
}

func FuzzCompile(f *testing.F) {
	for _, source := range []string{
		"a {{- b.c[1:2]|d(1, x=2) if e is not f 3 else {'g': (1e3, 0x1f, '\\u00e9')} }} {# c -#}\r\n",
		"{% for a, (b, c) in d if e recursive %}{% break %}{% else %}{%+ raw %}{{{% endraw +%}{% endfor %}",
		"{% macro m(a, b=1) %}{% call(x) n(*a, **b) %}{% endcall %}{% endmacro %}{% from 'a' import b as c with context %}",
		"% extends 'a'\n% block b scoped:\n{% set a|e %}{% endset %} ## c\n% endblock",
	} {
		f.Add(source, true, "%", "##", "")
	}
	f.Fuzz(func(t *testing.T, source string, trim bool, statement, comment, end string) {
		syntax := Syntax{TrimBlocks: trim, LstripBlocks: trim, LineStatementPrefix: statement, LineCommentPrefix: comment, BlockEnd: end}
		_, err := testEnv.Compile("fuzz", source, syntax)
		if failure, ok := errors.AsType[*Error](err); err != nil && (!ok || failure.Line < 1 || errors.Is(err, ErrInternal)) {
			t.Fatal(err)
		}
	})
}
