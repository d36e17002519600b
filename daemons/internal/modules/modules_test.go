package modules

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/grains"
	"github.com/brine/brine/framing/value"
)

func TestBadCallsSayWhy(t *testing.T) {
	env := newEnv(t)
	env.Jobs, env.CompilePillar, env.RefreshGrains = nil, nil, nil
	env.Opts.Set("pillar_raise_on_missing", true)
	fifo, large := filepath.Join(t.TempDir(), "fifo"), filepath.Join(t.TempDir(), "large")
	if err := errors.Join(unix.Mkfifo(fifo, 0o600), os.WriteFile(large, nil, 0o600), os.Truncate(large, maxFileRead+1)); err != nil {
		t.Fatal(err)
	}
	for text, job := range map[string][]any{
		"'10.1.2.3/32' does not appear":  {"network.ip_in_subnet", "10.1.2.3/32", "10.0.0.0/8"},
		"'10.1.2.3/33' does not appear":  {"network.calc_net", "10.1.2.3", 33},
		"'web' does not appear":          {"network.is_private", "web"},
		"needs a renderer":               {"cmd.run", "echo", "template=mako"},
		"not valid: nosuch=1":            {"cmd.run", "echo", "nosuch=1"},
		"No closing quotation":           {"cmd.run", "echo 'a", "python_shell=false"},
		"The command is empty":           {"cmd.run", " ", "python_shell=false"},
		"Unable to run command":          {"cmd.run", "no-such-program", "python_shell=false"},
		"must be a number of seconds":    {"cmd.run", "echo", "timeout=-1"},
		"must be a dictionary or a list": {"cmd.run", "echo", "env=A"},
		"Group 'no-such-group'":          {"cmd.run", "echo", "group=no-such-group"},
		"needs a daemon":                 {"cmd.run_bg", "echo"},
		"needs a minion's list of jobs":  {"saltutil.running"},
		"needs a minion's own pillar":    {"saltutil.refresh_pillar"},
		"needs a minion's grains file":   {"grains.setval", "a", 1},
		"needs a minion's event bus":     {"event.send", "tag"},
		"needs a way to compile":         {"pillar.items"},
		"Signal 19 is not supported":     {"saltutil.signal_job", "1", 19},
		"Pillar key not found: absent":   {"pillar.get", "absent"},
		"not a regular file":             {"file.read", fifo},
		"is larger than":                 {"file.read", large},
		"from 0 to 100000":               {"test.fib", maxFib + 1},
		"needs characters":               {"random.get_str", maxRandomLength + 1},
	} {
		wantFailure(t, runJob(t.Context(), env, job[0].(string), job[1:]...), text)
	}
}

func TestResultsShareNothingWithTheHost(t *testing.T) {
	env := newEnv(t)
	state := func() string { return value.Repr(value.Tuple{env.Opts, env.pillar(), env.Grains.All(t.Context())}) }
	before := state()
	var spoil func(v any)
	spoil = func(v any) {
		if m, ok := v.(*value.Map); ok {
			for _, key := range m.Keys() {
				spoil(m.Get(key))
			}
			m.Set("spoiled", true)
		} else if list, ok := v.(*value.List); ok {
			list.Append("spoiled")
		}
	}
	for _, words := range [][]any{
		{"grains.get", "rack"}, {"grains.item", "rack"}, {"grains.items"}, {"test.get_opts"},
		{"pillar.get", "db"}, {"pillar.get", "db", value.NewMap(), true}, {"pillar.item", "db"}, {"pillar.raw"},
		{"config.get", "site"}, {"config.get", "db", "merge=recurse"}, {"config.option", "rack"}, {"config.option", "*", "wildcard=true"},
	} {
		if spoil(call(t, env, words[0].(string), words[1:]...)); state() != before {
			t.Fatalf("%v returned the host's own data", words)
		}
	}
}

func TestMergesChangeTheirArgument(t *testing.T) {
	env, dest := newEnv(t), value.NewMap("a", value.NewMap())
	call(t, env, "defaults.update", dest, value.NewMap("b", 1))
	call(t, env, "defaults.merge", dest, value.NewMap("c", 2))
	call(t, env, "slsutil.update", dest, value.NewMap("d", 3))
	call(t, env, "defaults.merge", dest, value.NewMap("e", 4), "in_place=false")
	wantRepr(t, dest, "{'a': {'b': 1}, 'c': 2, 'd': 3}")
}

func TestPillarIsMaskedForJobsOnly(t *testing.T) {
	env := newEnv(t)
	wantRepr(t, call(t, env, "pillar.get", "tier"), "'gold'")
	wantRepr(t, runJob(t.Context(), env, "pillar.get", "tier").Return, "'**********'")
	env.Opts.Set("pillar_mask_output", false)
	wantRepr(t, runJob(t.Context(), env, "pillar.get", "tier").Return, "'gold'")
}

func TestConcurrentGrainChangesAreAllKept(t *testing.T) {
	env := newEnv(t)
	var refreshes atomic.Int64
	env.RefreshPillar = func(context.Context) error {
		refreshes.Add(1)
		return nil
	}
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() { runJob(t.Context(), env, "grains.append", "list", i) })
	}
	wg.Wait()
	if stored := must(grains.ReadFile(env.ConfigDir)); len(stored.List("list")) != 8 || refreshes.Load() != 8 {
		t.Errorf("the file holds %v after %d refreshes", stored, refreshes.Load())
	}
}

func TestUnreadableGrainsFileIsKept(t *testing.T) {
	env := newEnv(t)
	path := filepath.Join(env.ConfigDir, "grains")
	if err := os.WriteFile(path, []byte("- a list\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	wantFailure(t, runJob(t.Context(), env, "grains.setval", "a", 1), "Unable to read existing grains file")
	wantRepr(t, call(t, env, "file.read", path), `'- a list\n'`)
	wantRepr(t, call(t, env, "file.readdir", env.ConfigDir), "['.', '..', 'grains']")
}

func TestEvents(t *testing.T) {
	env, sent := newEnv(t), value.NewList()
	env.FireLocal = func(_ context.Context, tag string, body *value.Map) error {
		sent.Append(tag, body)
		return nil
	}
	call(t, env, "event.fire", "data={a: 1}", "tag=one")
	call(t, env, "event.send", "two", "b=2", "with_pillar=[tier]")
	wantRepr(t, sent, "['one', {'a': 1}, 'two', {'pillar': {'tier': 'gold'}, 'b': 2}]")

	var refusal error
	env.Master = func(_ context.Context, command string, load *value.Map) (any, error) {
		sent = value.NewList(command, load)
		return nil, refusal
	}
	call(t, env, "event.send", "three", "data={c: 3}")
	wantRepr(t, sent, "['_minion_event', {'tag': 'three', 'data': {'c': 3}, 'pretag': None}]")
	refusal = errors.New("link down")
	wantFailure(t, runJob(t.Context(), env, "event.fire_master", 1, "four"), "did not reach the master: link down")
}

func TestJobControl(t *testing.T) {
	const other = "20000101000000000001"
	env := newEnv(t)
	jobs := &fakeJobs{running: []*value.Map{
		value.NewMap("jid", testJid, "fun", "saltutil.running", "pid", 9), value.NewMap("jid", other, "fun", "test.sleep", "pid", 9),
	}}
	env.Jobs = jobs
	const job = "{'jid': '" + other + "', 'fun': 'test.sleep', 'pid': 9}"
	wantRepr(t, runJob(t.Context(), env, "saltutil.running").Return, "["+job+"]")
	wantRepr(t, runJob(t.Context(), env, "saltutil.is_running", "cmd.*").Return, "[]")
	wantRepr(t, runJob(t.Context(), env, "saltutil.find_job", args.Yamlify(other)).Return, job)
	wantRepr(t, runJob(t.Context(), env, "saltutil.term_job", other).Return, "'Signal 15 sent to job "+other+" at pid 9'")
	wantRepr(t, runJob(t.Context(), env, "saltutil.kill_all_jobs").Return, "['Signal 9 sent to job "+other+" at pid 9']")
	if !slices.Equal(jobs.killed, []string{other, other}) {
		t.Errorf("killed %v", jobs.killed)
	}
}

func TestResultsThatVary(t *testing.T) {
	env := newEnv(t)
	wantRepr(t, call(t, env, "test.fib", 100).(value.Tuple)[0], "354224848179261915075")
	wantRepr(t, call(t, env, "sys.doc", "test.ping", "log.e*").(*value.Map).Keys()[0], "'log.error'")
	if now := call(t, env, "status.time").(string); !regexp.MustCompile(`^\w+day, \d\d\. \w+ \d{4} \d\d:\d\d[AP]M$`).MatchString(now) {
		t.Errorf("the time is %q", now)
	}
	first, second := call(t, env, "random.get_str", "punctuation=false").(string), call(t, env, "random.get_str", "punctuation=false")
	if !regexp.MustCompile(`^[a-zA-Z0-9]{20}$`).MatchString(first) || first == second {
		t.Errorf("got %q and %q", first, second)
	}
}
