package runner

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// site is a master's folders, with the master down.
type site struct {
	*Env
	t *testing.T
}

func newSite(t *testing.T, settings ...any) site {
	overrides := value.NewMap(append(settings, "root_dir", t.TempDir(), "id", "boss")...)
	cfg := must(config.LoadMaster(t.TempDir(), overrides))
	r := must(roster.Open(t.Context(), cfg))
	t.Cleanup(func() { check(r.Store.Close()) })
	check(r.Keys.Init())
	return site{&Env{
		Config: cfg, Log: slog.New(slog.DiscardHandler), Funcs: NewTable(), Roster: r,
		Fire: func(context.Context, string, *value.Map) error { return errors.New("no bus") },
	}, t}
}

// run runs a command line whose words are apart by "|".
func (s site) run(line string) *value.Map {
	words := strings.Split(line, "|")
	c := Call{Fun: words[0], User: "ann"}
	c.Args, c.Kwargs = args.Parse(words[1:], nil)
	return s.Run(s.t.Context(), c)
}

func (s site) expect(line, want string) {
	s.t.Helper()
	if got := value.Str(s.run(line).Get("return")); got != want {
		s.t.Errorf("%s\n got %s\nwant %s", line, got, want)
	}
}

const first, second, third = "20250301100000000000", "20250302100000000000", "20250303100000000000"

func siteWithJobs(t *testing.T) site {
	s := newSite(t, "runner_returns", false)
	for _, job := range []store.Job{
		{JID: first, Minions: []string{"c", "b", "a"}, Load: value.NewMap("fun", "state.apply", "tgt", "*", "tgt_type", "glob", "user", "ann")},
		{JID: second, Load: value.NewMap("fun", "cmd.run", "tgt", []any{"a", "db"}, "metadata", value.NewMap("why", "fix"))},
		{JID: third, Load: value.NewMap("fun", "saltutil.find_job", "tgt", "a")},
	} {
		check(s.Roster.Store.SaveJob(t.Context(), job))
	}
	for id, ret := range map[string]any{"a": "done", "b": false} {
		load := value.NewMap("id", id, "return", ret, "retcode", 0, "out", "highstate")
		must(s.Roster.Store.SaveReturn(t.Context(), store.Return{JID: first, Minion: id, Load: load}))
	}
	return s
}

func TestJobsAreLookedUpWithTheMasterDown(t *testing.T) {
	s := siteWithJobs(t)
	s.expect("jobs.lookup_jid|"+first, "{'outputter': 'highstate', 'data': {'a': 'done', 'b': False}}")
	s.expect("jobs.lookup_jid|jid="+first+"|returned=False|missing=True", "{'outputter': 'highstate', 'data': {'c': 'Minion did not return'}}")
	s.expect("jobs.exit_success|"+first, "{'a': True, 'b': False, 'c': False}")
	s.expect("jobs.list_job|"+first, "{'jid': '"+first+"', 'Function': 'state.apply', 'Arguments': [], 'Target': '*', 'Target-type': 'glob', "+
		"'User': 'ann', 'Minions': ['a', 'b', 'c'], 'StartTime': '2025, Mar 01 10:00:00.000000', 'Result': {"+
		"'a': {'return': 'done', 'retcode': 0, 'out': 'highstate'}, 'b': {'return': False, 'retcode': 0, 'out': 'highstate'}}}")
	s.expect("jobs.print_job|7", "{'7': {'Error': 'Cannot contact returner or no job with this jid', 'StartTime': '', 'Result': {}}}")
	s.expect("jobs.last_run|function=none", "False")
}

func TestJobsAreSearched(t *testing.T) {
	s := siteWithJobs(t)
	for line, want := range map[string][]any{
		"jobs.list_jobs": {first, second, third},
		"jobs.list_jobs|search_function=state.*, cmd.*": {first, second},
		"jobs.list_jobs|search_target=d?":               {second},
		"jobs.list_jobs|search_metadata={why: fix}":     {second},
		"jobs.list_jobs|start_time=2025, Mar 2 10:00":   {second, third},
		"jobs.list_jobs|end_time=2025-03-02":            {first},
		"jobs.last_run|target=a":                        {third},
	} {
		if got := s.run(line).Map("return").Keys(); !slices.Equal(got, want) {
			t.Errorf("%s gives %v", line, got)
		}
	}
	if got := s.run("jobs.list_jobs_filter|1").List("return"); len(got) != 1 || got[0].(*value.Map).Get("JID") != second {
		t.Errorf("the latest job is %v", got)
	}
}

func TestCachedDataIsReadMatchedAndCleared(t *testing.T) {
	s := newSite(t)
	for _, id := range []string{"a", "b"} {
		check(s.Roster.Keys.Put(pki.Accepted, id, "key"))
		for _, bank := range []string{store.Grains, store.Pillar, store.Mine} {
			check(s.Roster.Store.PutData(t.Context(), bank, id, must(pack.Encode(value.NewMap("k", id+bank))), time.Now()))
		}
	}
	s.expect("cache.grains|k:ag*|grain", "{'a': {'k': 'agrains'}}")
	s.expect("mine.get|b|k", "{'b': 'bmine'}")
	s.expect("match.compound_matches|I@k:apillar|a", "{'res': 'a'}")
	for _, no := range []string{"I@k:a*|a", "( a|a", "c*|c", "b*|../minions/b"} {
		s.expect("match.compound_matches|"+no, "{'res': False}")
	}
	s.expect("cache.clear_all", "False")
	s.expect("cache.clear_pillar|a", "True")
	s.expect("cache.clear_mine_func|b|clear_mine_func_flag=k", "True")
	s.expect("cache.pillar", "{'a': {}, 'b': {'k': 'bpillar'}}")
	s.expect("cache.mine", "{'a': {'k': 'amine'}, 'b': {}}")
	s.expect("cache.clear_all|b", "True")
	s.expect("cache.grains|*", "{'a': {'k': 'agrains'}, 'b': {}}")
}

func TestFailuresSaySoAndAreRecorded(t *testing.T) {
	s := newSite(t)
	for line, want := range map[string]string{
		"no.such":                         "'no.such' is not available.",
		"saltutil.sync_runners":           "Python code cannot be synced here",
		"jobs.list_jobs|ext_source=mysql": "ext_source",
		"jobs.list_jobs|start_time=soon":  "must be a time",
		"event.send|a/b":                  "no bus",
		"state.event":                     "nowhere to print",
		"salt.cmd|no.such":                "'no.such' is not available.",
	} {
		got := s.run(line)
		if got.Bool("success") || got.Int("retcode") != 1 || !strings.Contains(got.Text("return"), want) {
			t.Errorf("%s gives %v", line, got)
		}
		if stored := s.run("jobs.lookup_jid|" + got.Text("jid")).Map("return").Get("boss"); !value.Equal(stored, got) {
			t.Errorf("%s was stored as %v", line, stored)
		}
	}
}

func TestSettingsAreShownWithoutSecrets(t *testing.T) {
	opts := newSite(t, "gitfs_password", "hunter2").run("test.get_opts").Map("return")
	if opts.Get("id") != "boss" || strings.Contains(opts.String(), "hunter2") {
		t.Errorf("got %v", opts)
	}
}

func TestDocsPickByFunctionModuleOrGlob(t *testing.T) {
	for name, want := range map[string]string{"mine": "[mine.get mine.update]", "mine.get": "[mine.get]", "m*.up": "[manage.up]", "min": "[]"} {
		if got := strings.NewReplacer("'", "", ",", "").Replace(value.NewList(Docs(NewTable(), name).Keys()...).String()); got != want {
			t.Errorf("%s picks %s", name, got)
		}
	}
}

func TestReleasesCompareByNumber(t *testing.T) {
	if !slices.IsSortedFunc([]string{"junk", "3006.9", "3006.10+5.gabc", "3008.0rc1", "3008.6"}, func(a, b string) int {
		return slices.Compare(releaseNumbers(a), releaseNumbers(b))
	}) {
		t.Error("they are out of order")
	}
}

// A template could otherwise reach a disabled module through saltutil.runner.
func TestSaltCmdObeysTheModuleLists(t *testing.T) {
	for setting, name := range map[string]string{"disable_modules": "file", "whitelist_modules": "test"} {
		s := newSite(t, setting, []string{name})
		s.expect("salt.cmd|test.ping", "True")
		s.expect("salt.cmd|file.basename|/a/b", "Exception occurred in runner salt.cmd: 'file.basename' is not available.")
	}
}
