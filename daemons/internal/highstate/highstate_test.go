package highstate

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/grains"
	"github.com/brine/brine/framing/value"
)

func TestTopFilesAreMergedAsTheMasterSays(t *testing.T) {
	files := map[string]string{
		"base/top.sls": "{base: {'*': [a], db: [no]}, dev: {'*': [from-base]}}",
		"dev/top.sls":  "{base: {'*': [from-dev]}, dev: {'*': [b]}}",
		"base/alt.sls": "{base: {webs: [{match: nodegroup}, c, {dev: d}]}, dev: {web: [subfilter: {'w*': [e], db: [f]}]}}",
	}
	const groups = "state_top: alt.sls\nnodegroups: {webs: 'L@web'}\n"
	for master, want := range map[string]string{
		"":                                "{'base': ['a'], 'dev': ['from-base']}",
		"top_file_merging_strategy: same": "{'base': ['a'], 'dev': ['b']}",
		"top_file_merging_strategy: merge_all\nenv_order: [dev, base]": "{'base': ['from-dev', 'a'], 'dev': ['b', 'from-base']}",
		"state_top_saltenv: dev": "{'dev': ['b']}",
		groups:                   "{'base': ['c'], 'dev': ['d', 'e']}",
		groups + "top_file_merging_strategy: same": "{'base': ['c'], 'dev': ['d', 'e']}",
	} {
		newRig(t, master, "state_top: ignored.sls", files).want("state.show_top", 0, want)
	}
}

func TestMasterTopsJoinTheTopFile(t *testing.T) {
	for minion, want := range map[string]string{"": "['a', 'b', 'c']", "master_tops_first: true": "['c', 'b', 'a']"} {
		r := newRig(t, "", minion, map[string]string{"base/top.sls": "base: {'*': [a, b]}"})
		r.masterTops = value.NewMap("base", []string{"c", "b"}, "dev", []string{"d"})
		r.want("state.show_top", 0, "{'base': "+want+", 'dev': ['d']}")
	}
}

func TestABrokenTopFileAppliesNothingAndSaysWhy(t *testing.T) {
	for top, want := range map[string]string{
		"base: {'*': [a, {{ nope }}]}":           "nope",
		"just text":                              "not a dictionary of environments",
		"{include: a, base: {'*': [a]}}":         "is not a list",
		"base: {'*': [a], x: [{match: magic}]}":  "the matcher 'magic'",
		"{base: {'*': [a]}, dev: [not, a, map]}": "No targets found",
	} {
		r := newRig(t, "", "", map[string]string{"base/top.sls": top, "base/a.sls": "a: probe.ok"})
		r.want("state.apply", 2, want)
		r.want("state.show_top", 1, want)
		r.wantApplied("")
	}
}

func TestTheMasterSaysHowFilesAreRendered(t *testing.T) {
	r := newRig(t, "renderer: jinja|json\njinja_sls_env: {variable_start_string: '<<', variable_end_string: '>>'}\nfailhard: true", "",
		map[string]string{"base/a.sls": `{"<< sls >>": "probe.fails", "b": "probe.ok"}`})
	r.want("state.apply a", 2, "")
	r.wantApplied("a")
	if r.env.Opts.Bool("failhard") {
		t.Error("the run changed the minion's own settings")
	}
}

func TestIncludesRunFirstAndEachFileIsFetchedOnce(t *testing.T) {
	const imports = "{% import 'map.jinja' as m %}\n"
	r := newRig(t, "", "", map[string]string{
		"base/map.jinja":    "{% set x = 1 %}",
		"base/app/init.sls": imports + "{include: [.conf, {dev: 'tool*'}, other], app: probe.ok, dropped: probe.ok}",
		"base/app/conf.sls": imports + "{include: [app, ..other], conf: probe.ok, exclude: [{id: dropped}]}",
		"base/other.sls":    imports + "{other: probe.ok, extend: {tool: {probe: [name: renamed]}}}",
		"dev/tools.sls":     "tool: probe.ok",
	})
	for run := 1; run <= 2; run++ {
		r.want("state.apply app,other", 0, "")
		r.wantApplied("other conf renamed app")
		for _, asked := range []string{"_file_hash_and_stat map.jinja", "_file_hash_and_stat other.sls", "_file_list", "_master_opts"} {
			if r.asked[asked] != run {
				t.Errorf("%s was asked %d times in %d runs", asked, r.asked[asked], run)
			}
		}
	}
	r.want("state.sls_id tool app", 0, "")
	r.wantApplied("renamed")
}

func TestATreeWithAnErrorAppliesNothing(t *testing.T) {
	for text, want := range map[string]string{
		"good: probe.fails":            "The conflicting ID is 'good' and is found in SLS 'base:good' and SLS 'base:bad'",
		"include: [absent]":            "Specified SLS absent in saltenv base is not available",
		"include: [/../../minion]":     "is not available",
		"include: [7]":                 "Badly formatted include 7",
		"include: [{}]":                "Badly formatted include {}",
		"include: [..up]":              "goes beyond top level package",
		"exclude:":                     "Exclude Declaration in SLS bad is not formed as a list",
		"x:":                           "ID x in SLS bad is not a dictionary",
		"[a, list]":                    "SLS bad does not render to a dictionary",
		"7: probe.ok":                  "is not formed as a string",
		"{{ 1 / 0 }}":                  "Rendering SLS 'base:bad' failed: ",
		"#!py\n":                       "is not supported",
		"extend: {absent: {x: [y]}}":   "Cannot extend ID 'absent'",
		"x: {probe.ok: [], probe: []}": "multiple state declarations of the same type",
	} {
		r := newRig(t, "", "", map[string]string{"base/good.sls": "good: probe.ok", "base/bad.sls": text})
		r.want("state.apply good,bad", 1, want)
		r.wantApplied("")
	}
}

func TestAnchorsMayShareArguments(t *testing.T) {
	r := newRig(t, "", "", map[string]string{"base/a.sls": "{z: {probe.ok: &args []}, y: {probe.ok: *args}}"})
	r.want("state.apply a", 0, "")
	r.wantApplied("z y")
}

func TestEveryWayToAskForATestRun(t *testing.T) {
	files := map[string]string{"base/top.sls": "base: {'*': [a]}", "base/a.sls": "a: probe.ok"}
	local := filepath.Join(t.TempDir(), "local")
	must(0, os.WriteFile(local+".sls", []byte("include: [a]"), 0o600))
	calls := []string{
		"state.apply", "state.apply a", "state.top top.sls", "state.sls_id a a", "state.single probe.ok a", "state.high {'a':{'probe':['ok']}}",
		"state.low {'state':'probe','fun':'ok','name':'a'}", "state.template " + local, `state.template_str "{'a':'probe.ok'}"`,
	}
	for _, c := range []struct{ minion, flag, applied string }{
		{"", "", "a"}, {"", "test=True", ""}, {"", "Test=True", ""}, {"", "test=maybe", ""},
		{"test: true", "", ""}, {"grains: {test: true}", "", ""}, {"test: true", "test=False", "a"},
	} {
		r := newRig(t, "", c.minion, files)
		for _, call := range calls {
			code := 0
			if c.applied == "" && strings.HasPrefix(call, "state.low") {
				code = 1 // of any function that returns a result which is not true
			}
			r.want(call+" "+c.flag, code, "'result': ")
			r.wantApplied(c.applied)
		}
		r.want("state.test a "+c.flag, 0, "'result': None")
		r.want("state.apply a mock=True", 0, "mocked")
		r.wantApplied("")
	}
}

func TestARunHasAFreshPillarOfItsOwn(t *testing.T) {
	r := newRig(t, "", "", map[string]string{"base/a.sls": "{{ pillar.name }}: probe.ok"})
	stale := value.NewMap("name", "stale")
	r.env.Pillar = func() *value.Map { return stale }
	r.pillar = value.NewMap("name", "fresh")
	r.want("state.apply a", 0, "")
	r.want("state.apply a pillar={'name':'given'}", 0, "")
	r.want("state.single probe.nests a pillar={'name':'inherited'}", 0, "")
	r.want(`state.apply a pillar="{'name':'text'}" pillar_enc=gpg`, 0, "")
	r.wantApplied("fresh given a inherited text")
	r.want("state.apply a pillar=text", 1, "must be formatted as a dictionary")
	r.want("state.apply a pillar=text pillar_enc=rot13", 1, "not supported")

	r.pillar.Set("_errors", []string{"broken"})
	r.want("state.apply a", 5, "['Pillar failed to render with the following messages:', 'broken']")
	r.want("state.show_sls a", 1, "Pillar failed to render. Additional info follows:\n\n- broken")
	r.wantApplied("")
	r.want("state.apply a force=True", 0, "")
	r.wantApplied("fresh")
}

func TestRefusals(t *testing.T) {
	r := newRig(t, "", "saltenv: base\nlock_saltenv: true\ngrains: {state_runs_disabled: [highstate, a, b.*]}",
		map[string]string{"base/top.sls": "base: {'*': [c]}", "base/a.sls": "a: probe.ok", "base/c.sls": "c: probe.ok", "dev/c.sls": "c: probe.ok"})
	r.want("state.apply", 0, "Salt highstate run is disabled")
	r.want("state.apply c,a", 1, `"a" is currently disabled, to re-enable`)
	r.want("state.apply b.x", 1, `"b.x" is currently disabled by "b.*"`)
	r.want("state.apply c saltenv=dev", 1, "lock_saltenv is enabled")
	r.want("state.apply c cache=True", 1, "not supported")
	r.want("state.single probe.absent x", 1, "Specified state 'probe.absent' was not found")
	r.wantApplied("")
}

func TestModuleListsConfineStates(t *testing.T) {
	for minion, applied := range map[string]string{
		"disable_modules: [probe]": "", "disable_modules: [probe.ok]": "", "whitelist_modules: [state]": "",
		"disable_states: [probe]": "", "whitelist_state_modules: [file]": "",
		"disable_modules: [cmd]": "a", "whitelist_modules: [state, probe]": "a", "whitelist_state_modules: [probe]": "a",
	} {
		r := newRig(t, "", minion, nil)
		if applied == "" {
			r.want("state.single probe.ok a", 1, "'probe.ok' was not found")
		} else {
			r.want("state.single probe.ok a", 0, "'result': True")
		}
		r.wantApplied(applied)
	}
}

func TestDisablingIsKeptInAGrain(t *testing.T) {
	r := newRig(t, "", "", map[string]string{"base/a.sls": "a: probe.ok"})
	r.env.ConfigDir = t.TempDir()
	set := grains.New(grains.Config{Opts: r.env.Opts, ConfigDir: r.env.ConfigDir, Log: r.env.Log})
	r.env.Grains, r.env.RefreshGrains = set, func(context.Context) error {
		set.Refresh(r.env.Opts)
		return nil
	}
	r.want("state.disable a,b,a", 0, `Info: a state disabled.\nInfo: b state disabled.\nInfo: a state already disabled.`)
	r.want("state.apply a", 1, "currently disabled")
	r.want("state.enable a,c", 0, `Info: a state enabled.\nInfo: c state already enabled.`)
	r.want("state.list_disabled", 0, "['b']")
	r.want("state.apply a", 0, "")
	r.wantApplied("a")
}

func TestSysDescribesStates(t *testing.T) {
	r := newRig(t, "", "", nil)
	r.want("sys.list_state_modules", 0, "['probe']")
	r.want("sys.list_state_functions *.[fo]*", 0, "['probe.fails', 'probe.ok']")
	r.want("sys.state_doc probe.ok", 0, "Usage: probe.ok name")
	r.want("sys.state_argspec probe.ok", 0, "'args': ['name']")
}

func BenchmarkApply(b *testing.B) {
	for _, n := range []int{1000, 4000, 16000} {
		files := map[string]string{"base/all.sls": "include: ['part*']"}
		for i := range n / 20 {
			files[fmt.Sprintf("base/part%d.sls", i)] = strings.Join([]string{
				"{% for i in range(20) %}", "{{ sls }}-{{ i }}: probe.ok", "{% endfor %}"}, "\n")
		}
		r := newRig(b, "", "", files)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				if got := r.job(b.Context(), "state.test", "all"); asMap(got.Return).Len() != n {
					b.Fatal(got.Return)
				}
			}
		})
	}
}
