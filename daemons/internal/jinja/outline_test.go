package jinja

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/brine/brine/framing/value"
)

// outlineOf returns a template's lines as "number:text" and its uses as
// "line:kind name", with ? for what is unknown.
func outlineOf(ctx context.Context, source string, others map[string]string) (lines, uses []string, err error) {
	env := NewEnv(Extensions{})
	tpl, err := env.Parse("main", source, Syntax{})
	if err != nil {
		return nil, nil, err
	}
	found, err := tpl.Outline(ctx, Survey{
		Name: "main",
		Vars: value.NewMap("salt", Functions(""), "dir", "a/b", "grains", Partial{value.NewMap("os", &Except{[]string{"Windows"}})}),
		Load: func(name string) (Loaded, error) {
			if _, ok := others[name]; !ok {
				return Loaded{}, fs.ErrNotExist
			}
			t, err := env.Parse(name, others[name], Syntax{})
			return Loaded{Template: t, Name: name}, err
		},
		Use: func(u Use) any {
			if use := fmt.Sprintf("%d:%s %s", u.Line, u.Kind, strings.ReplaceAll(u.Name, Unknown, "?")); u.Kind == UseFunction || u.Kind == UseTemplate || u.Missing {
				if !slices.Contains(uses, use) {
					uses = append(uses, use)
				}
			}
			return nil
		},
	})
	for _, l := range found {
		lines = append(lines, fmt.Sprintf("%d:%s", l.Number, strings.ReplaceAll(l.Text, Unknown, "?")))
	}
	return lines, uses, err
}

func TestOutline(t *testing.T) {
	others := map[string]string{"a/lib": "{% macro m(f) %}\n- {{ salt[f]() }}{% endmacro %}", "self": "{% include 'self' %}x"}
	for _, c := range []struct{ source, lines, uses string }{
		{"a: {{ x }}\n\nb: {{ 1 + 2 }}", "1:a: ?|3:b: 3", ""},
		{"pkg.{% if x %}latest{% else %}installed{% endif %}:", "1:pkg.latest:|1:pkg.installed:", ""},
		{"{% if x %}{% set f = 'a' %}{% else %}{% set f = 'b' %}{% endif %}{{ f }}", "1:a|1:b", ""},
		{"{% if x %}{% set f = 'a' %}{% endif %}{{ f }}", "1:a|1:?", ""},
		{"{% set l = [] %}{% do l.append(1) %}{% if l %}kept{% endif %}", "1:kept", ""},
		{"{% for f in ['a', 'b'] %}\n{{ f }}.c\n{% endfor %}", "2:a.c|2:b.c", ""},
		{"{#\n#}\n{% set a = 1 -%}\n\n  a\n{%- if x %}\nb{% endif %}", "5:a|7:b|5:a", ""},
		{"{% if grains.os|lower == 'windows' and x %}w{% elif grains['os'] == 'Arch' %}a{% endif %}", "1:a", ""},
		{"{% if grains.get('os') not in ['Windows'] %}y{% else %}{{ salt.a.b() }}{% endif %}", "1:y", ""},
		{"{% if grains.os in ['Windows', 'Arch'] or x %}y{% endif %}", "1:y", ""},
		{"{{ salt['a.b']() }}\n{% set f = salt.c.d %}{% do f() %}{% do salt['e.' ~ x]() %}{% do salt['f.g'] is defined %}", "1:?", "1:function a.b|2:function c.d|2:function e.?"},
		{"{% from dir.split('/')[0] ~ '/lib' import m %}k:{{ m('a.b') | indent(2) }}", "1:k:|2:  - ?", "1:template a/lib|2:function a.b"},
		{"{% macro never() %}{{ salt.a.b() }}{% endmacro %}", "", "1:function a.b"},
		{"{% macro m() %}{{ caller() }}{% endmacro %}{% call m() %}in{% endcall %}", "1:in", ""},
		{"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}{% include 'self' %}", "1:?x", "1:template self"},
		{"{% include x ~ '.j' %}{% include 'no' ignore missing %}", "1:?", "1:template ?.j|1:template no"},
		{"{{ x | nope | map('never') is odder }}{{ x.bit_count() }}", "1:??", "1:filter nope|1:filter never|1:test odder|1:method bit_count"},
	} {
		lines, uses, err := outlineOf(t.Context(), c.source, others)
		if got, used := strings.Join(lines, "|"), strings.Join(uses, "|"); err != nil || got != c.lines || used != c.uses {
			t.Errorf("%q\n gives %q, %q, %v\n  want %q, %q", c.source, got, used, err, c.lines, c.uses)
		}
	}
}

func TestOutlineIsBounded(t *testing.T) {
	loops := strings.Repeat("{% for i in [1,2,3,4,5,6,7,8] %}", 12) + strings.Repeat("{% endfor %}", 12)
	if lines, _, err := outlineOf(t.Context(), "first\n"+loops, nil); !errors.Is(err, ErrTooIntricate) || len(lines) != 1 {
		t.Errorf("nested loops give %q, %v", lines, err)
	}
	doubling := "{% set a = ('x', 'y') %}{% set s = 'xy' %}" + strings.Repeat("{% set a = (a, a) %}{% set s = s ~ s %}{{ 1 if x else 2 }}", 80) + "{{ a }}{{ s }}"
	if lines, _, err := outlineOf(t.Context(), doubling, nil); err != nil || len(lines) == 0 || len(lines) > 2*maxDrafts {
		t.Errorf("doubling gives %d lines, %v", len(lines), err)
	}
}

func FuzzOutline(f *testing.F) {
	f.Add("{% macro m(a, b=[1]) %}{{ a ~ b[0:1] | indent(2) }}{% endmacro %}{% for k, v in {'a': 1}.items() if k %}\n{{ m(k) or '%s' % v }}{% endfor %}")
	f.Add("{% import 'lib' as l %}{% if grains.os == 'x' %}{{ l.x | default(salt.a.b(c=1)) }}{% else %}{% include ['lib'] %}{% endif %}")
	f.Fuzz(func(t *testing.T, source string) {
		if _, _, err := outlineOf(t.Context(), source, map[string]string{"lib": source}); errors.Is(err, ErrInternal) {
			t.Fatal(err)
		}
	})
}
