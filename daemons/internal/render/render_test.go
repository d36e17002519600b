package render

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/framing/value"
)

// outcome is the repr of what source renders to, or the error's text.
func outcome(t *testing.T, r *Renderer, in Input, source string) string {
	t.Helper()
	in.Source = []byte(source)
	v, err := r.Render(t.Context(), in)
	if err != nil {
		return err.Error()
	}
	return value.Repr(v)
}

func TestPipelines(t *testing.T) {
	r := newRenderer(t, Options{})
	for source, want := range map[string]string{
		"a: {{ 1 + 1 }}":                      "{'a': 2}",
		"a: {{ 1 }}\r\nb: |\r\n  x\r\n":       `{'a': 1, 'b': 'x\n'}`,
		"\ufeff{% set a = 1 %}\na: {{ a }}\n": "{'a': 1}",
		"":                                    "{}",
		" \n\n":                               "{}",
		"{# nothing #}\n":                     "{}",
		"#!yaml\na: '{{ b }}'":                "{'a': '{{ b }}'}",
		"#! jinja | yaml \r\na: {{ 1 }}":      "{'a': 1}",
		"#!yaml_jinja\na: {{ 1 }}":            "{'a': 1}",
		"#!json_jinja\n{\"a\": {{ 1 }} }":     "{'a': 1}",
		"#!json\n":                            "{}",
		"#!/bin/sh\na: {{ 1 }}":               "{'a': 1}",
		"#!jinja\r\n{{ 1 }}\r\n":              `'#!jinja\r\n1\r\n'`,
		"#!yaml|gpg\na: plain":                "{'a': 'plain'}",
		"#!mako\ndef run(): pass":             `f.sls: the renderer "mako" is not supported; Brine has jinja, yaml, json, gpg and py, and any other needs Python Salt`,
		"#!yaml_mako\na: 1":                   `f.sls: the renderer "mako" is not supported; Brine has jinja, yaml, json, gpg and py, and any other needs Python Salt`,
		"#!jinja -x\n":                        `f.sls: unknown option "-x" of the renderer jinja`,
		"#!yaml|jinja\na: 1":                  "f.sls: the renderer jinja needs text, but the one before it gave a dict",
		"a: \xff":                             "the byte 0xFF is not UTF-8; save the file as UTF-8; line 1 of f.sls",
		"#!jinja\n#jinja2: {\"trim_blocks\": 1}\n{% if 1 %}\nx{% endif %}": `'#!jinja\nx'`,
	} {
		if got := outcome(t, r, Input{Name: "f.sls"}, source); got != want {
			t.Errorf("%q: got %s, want %s", source, got, want)
		}
	}
}

func TestPipelineSettings(t *testing.T) {
	const source = `{"a": "{{ 1 }}"}`
	for _, c := range []struct {
		opts           Options
		override, want string
		warns          bool
	}{
		{Options{Pipeline: "json"}, "", "{'a': '{{ 1 }}'}", false},
		{Options{Pipeline: "json"}, "jinja|json", "{'a': '1'}", false},
		{Options{Blacklist: []string{"jinja"}}, "", "{'a': '{{ 1 }}'}", true},
		{Options{Whitelist: []string{"yaml"}}, "", "{'a': '{{ 1 }}'}", true},
		{Options{Whitelist: []string{"json"}}, "", `f: renderer_blacklist or renderer_whitelist disallows all of "jinja|yaml"`, true},
	} {
		var log bytes.Buffer
		c.opts.Log = slog.New(slog.NewTextHandler(&log, nil))
		if got := outcome(t, newRenderer(t, c.opts), Input{Name: "f", Pipeline: c.override}, source); got != c.want || (log.Len() > 0) != c.warns {
			t.Errorf("%+v: got %s and the log %q", c, got, &log)
		}
	}
}

func TestJinjaSettings(t *testing.T) {
	r := newRenderer(t, Options{Pipeline: "jinja", JinjaSLSEnv: value.NewMap("TRIM_BLOCKS", true), LstripBlocks: true, AllowUndefined: true})
	for sls, want := range map[string]string{"": `'\nx'`, "a": "'x'"} {
		if got := outcome(t, r, Input{SLS: sls}, "  {% if 1 %}\nx{{ nope }}{% endif %}"); got != want {
			t.Errorf("sls %q: got %s, want %s", sls, got, want)
		}
	}
	for _, settings := range []*value.Map{value.NewMap("newline_sequence", "x"), value.NewMap("block_start_string", 1)} {
		if _, err := New(Options{JinjaEnv: settings}); err == nil {
			t.Errorf("%v was accepted", settings)
		}
	}
}

func TestDataErrorsShowRenderedText(t *testing.T) {
	r := newRenderer(t, Options{})
	for source, want := range map[string]string{
		"{% for i in 'aa' %}{{ i }}: {{ loop.index }}\n{% endfor %}": "line 2 of f.sls\n\n---\na: 1\na: 2    <====",
		"#!jinja|json\n[\n{{ 'x' }}]":                                "line 3 of f.sls\n\n---\n\n[\nx]    <====",
	} {
		if got := outcome(t, r, Input{Name: "f.sls"}, source); !strings.Contains(got, want) {
			t.Errorf("%q: got %s", source, got)
		}
	}
}

func TestPathVariables(t *testing.T) {
	const source = "{{ tplfile }}|{{ tpldir }}|{{ tpldot }}|{{ slspath }}|{{ sls_path }}|{{ slscolonpath }}"
	r := newRenderer(t, Options{Pipeline: "jinja"})
	for _, c := range []struct{ name, sls, want string }{
		{"/srv/a/b/c.sls", "a.b.c", "'a/b/c.sls|a/b|a.b|a/b|a_b|a:b'"},
		{"a/init.sls", "a", "'a/init.sls|a|a|a|a|a'"},
		{"/srv/a.sls", "a", "'a.sls|.||||'"},
		{"/srv/a/motd", "", "'motd|.||||'"},
	} {
		if got := outcome(t, r, Input{Name: c.name, SLS: c.sls}, source); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestLoaderGetsOnlyCleanNames(t *testing.T) {
	var asked []string
	in := Input{Name: "a/b.sls", SLS: "a.b", Loader: func(_ context.Context, name string) ([]byte, error) {
		asked = append(asked, name)
		return nil, nil
	}}
	got := outcome(t, newRenderer(t, Options{}), in, "{% for n in ['./x', '../y', '../../z', 'a/../../z', '/etc/z', './x'] %}{% include n ignore missing %}{% endfor %}")
	if got != "{}" || fmt.Sprint(asked) != "[a/x y etc/z]" {
		t.Errorf("got %s after asking for %v", got, asked)
	}
}

func TestLoaderFailureIsNotAMissingFile(t *testing.T) {
	broken := errors.New("the master is away")
	_, err := newRenderer(t, Options{}).Text(t.Context(), Input{
		Source: []byte("{% include 'x' ignore missing %}"),
		Loader: func(context.Context, string) ([]byte, error) { return nil, broken },
	})
	if !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}

func TestCacheIsBoundedAndNeverStale(t *testing.T) {
	const limit = 10000
	r, files := newRenderer(t, Options{CacheBytes: limit}), value.NewMap()
	for i := range 200 {
		files.Set("v", fmt.Sprint(i))
		if got := outcome(t, r, Input{Loader: loaderOf(files)}, "a: {% include 'v' %}"); got != fmt.Sprintf("{'a': %d}", i) {
			t.Fatalf("edit %d gave %s", i, got)
		}
	}
	first, _ := r.compile("a", "same", r.syntax)
	second, _ := r.compile("b", "same", r.syntax)
	if entries, cost := r.cache.Size(); first != second || entries >= 200 || cost > limit {
		t.Errorf("reused: %v; %d entries cost %d", first == second, entries, cost)
	}
}

func TestFunctionCalls(t *testing.T) {
	shared := value.NewList()
	in := Input{
		Find: findIf(func(fun string) bool { return fun != "a.none" }),
		Call: func(_ context.Context, fun string, args []any, kwargs *value.Map) (any, error) {
			switch fun {
			case "a.shared":
				return shared, nil
			case "a.change":
				args[0].(*value.Map).Set("k", 1)
			case "a.fail":
				return nil, errors.New("no luck")
			}
			return value.NewList(fun, args, kwargs), nil
		},
	}
	r := newRenderer(t, Options{Pipeline: "jinja"})
	for source, want := range map[string]string{
		"{{ salt.a.b(range(2), k={1: 2}.keys()) }}":                 "['a.b', [[0, 1]], {'k': [1]}]",
		"{{ salt.get('a.b')() }}{{ ifelse('*', 1, 2) }}":            "['a.b', [], {}]['match.ifelse', ['*', 1, 2], {}]",
		"{% set d = {} %}{% do salt['a.change'](d) %}{{ d }}":       "{'k': 1}",
		"{% do salt.a.shared().append(1) %}<{{ salt.a.shared() }}>": "<[]>",
		"{{ salt.a.fail() }}":                                       "problem running salt function a.fail: no luck; line 1",
		"{{ salt['a.none']() }}":                                    "'salt' has no function 'a.none'",
		"{{ salt.a.b([nope]) }}":                                    "'nope' is undefined",
		"{% macro m() %}{% endmacro %}{{ salt.a.b(m) }}":            "expected plain data, not 'Macro'",
	} {
		if got := outcome(t, r, in, source); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}

func TestRendersWithinRendersAreBounded(t *testing.T) {
	r, in := newRenderer(t, Options{}), Input{Source: []byte("{{ salt.slsutil.renderer() }}")}
	in.Call = func(ctx context.Context, _ string, _ []any, _ *value.Map) (any, error) { return r.Render(ctx, in) }
	if _, err := r.Render(t.Context(), in); !errors.Is(err, jinja.ErrTooDeep) {
		t.Errorf("got %.300v", err)
	}
}

func TestTimeoutReachesFunctions(t *testing.T) {
	_, err := newRenderer(t, Options{Timeout: 10 * time.Millisecond}).Render(t.Context(), Input{
		Source: []byte("{{ salt.test.sleep() }}"),
		Call: func(ctx context.Context, _ string, _ []any, _ *value.Map) (any, error) {
			<-ctx.Done()
			return nil, nil
		},
	})
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestFiltersKeepTheSizeBudget(t *testing.T) {
	const doubled = "{% set ns = namespace(v=(1,)) %}{% for i in range(60) %}{% set ns.v = (ns.v, ns.v) %}{% endfor %}"
	r := newRenderer(t, Options{MaxBytes: 1 << 20})
	for _, e := range []string{
		"ns.v|json", "ns.v|yaml", "ns.v|flatten", "ns.v|python", "[[1]]|tojson(10**9)", "salt.a.b(ns.v)", "range(20)|permutations",
		"'::/0'|network_hosts", "(10**9)|random_str", "('x' * 10**4)|regex_replace('x', 'y' * 10**4)", "range(99)|product(repeat=9)",
		"('[' ~ '1,' * 5000 ~ ']')|load_yaml",
	} {
		in := Input{Source: []byte(doubled + "{{ " + e + " }}"), Call: func(context.Context, string, []any, *value.Map) (any, error) { return nil, nil }}
		if _, err := r.Text(t.Context(), in); !errors.Is(err, jinja.ErrTooLarge) {
			t.Errorf("%s: got %v", e, err)
		}
	}
}

func TestParsingKeepsTheSizeBudget(t *testing.T) {
	const limit = 1 << 20
	const most = limit / entryCost
	r := newRenderer(t, Options{MaxBytes: limit})
	list := func(n int) string { return "[" + strings.Repeat("1,", n-1) + "1]" }
	for _, c := range []struct {
		pipeline, grain string
		fits            bool
	}{
		{"jinja|yaml", list(most), true},
		{"jinja|yaml", list(most + 1), false},
		{"jinja|json", list(most + 1), false},
		{"jinja|yaml", strings.Repeat("-\n", most+1), false},
		{"jinja|yaml", strings.Repeat("-\u2028", most+1), false},
		{"jinja|yaml", "|\n" + strings.Repeat(" a-b:c\n", 10*most), true},
	} {
		_, err := r.Render(t.Context(), Input{Source: []byte("{{ grain }}"), Pipeline: c.pipeline, Vars: value.NewMap("grain", c.grain)})
		if c.fits && err != nil || !c.fits && !errors.Is(err, jinja.ErrTooLarge) {
			t.Errorf("%s of %.20q: got %v", c.pipeline, c.grain, err)
		}
	}
}

func FuzzRender(f *testing.F) {
	suite := recorded(f)
	for _, c := range suite.List("cases") {
		f.Add(c.(*value.Map).Text("template"))
	}
	for _, template := range generate(1, 200) {
		f.Add(template)
	}
	const limit = 1 << 20
	r, original := newRenderer(f, Options{MaxBytes: limit, Timeout: 200 * time.Millisecond}), suite.Map("variables").Clone()
	f.Fuzz(func(t *testing.T, template string) {
		text, err := r.Text(t.Context(), suiteInput(suite, template))
		if errors.Is(err, jinja.ErrInternal) || len(text) > limit+1 || !value.Equal(suite.Map("variables"), original) {
			t.Fatalf("%d bytes of output, the error %v and the variables %v", len(text), err, suite.Map("variables"))
		}
	})
}

func findIf(has func(string) bool) func(context.Context, string) error {
	return func(_ context.Context, fun string) error {
		if has(fun) {
			return nil
		}
		return errors.New("'" + fun + "' is not available.")
	}
}
