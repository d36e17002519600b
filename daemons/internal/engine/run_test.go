package engine

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

func TestAPanicCostsOneState(t *testing.T) {
	h := newHost(t, probe("crash", func(context.Context, *state.Call) { panic("boom") }))
	r := h.run(t.Context(), "a: {probe: [crash]}\nb: {probe: [crash, parallel: true]}\nc: {test: [nop]}", Options{})
	r.want(t, "a", false, "boom")
	r.want(t, "b", false, "boom")
	r.want(t, "c", true, "")
}

func TestAKilledJobStopsBetweenStates(t *testing.T) {
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	h := newHost(t, probe("kill", func(context.Context, *state.Call) { kill() }))
	r := h.run(ctx, `
a: {probe: [kill, retry: {until: false, interval: 3600}]}
b: {test: [nop, listen: [a]]}
c: {test: [nop]}`, Options{})
	r.wantOrder(t, "a b")
	r.want(t, "b", false, "the job was stopped")
}

func TestNothingIsAppliedInATestRun(t *testing.T) {
	h := newHost(t, probe("change", func(_ context.Context, c *state.Call) { t.Errorf("applied %v", c.Low) }))
	h.run(t.Context(), "a: {probe: [change, test: false, parallel: true]}", Options{Test: true}).want(t, "a", nil, "")
	h.run(t.Context(), "a: {probe: [change, test: true]}", Options{}).want(t, "a", nil, "")
	h.run(t.Context(), "a: {probe: [change]}", Options{Mock: true}).want(t, "a", true, "mocked")
}

func TestAPrereqThatFailsHoldsBackItsTargetAndWhatNeedsIt(t *testing.T) {
	h := newHost(t, probe("change", func(_ context.Context, c *state.Call) { t.Errorf("applied %v", c.Low) }))
	r := h.run(t.Context(), `
stop: {test: [fail_without_changes, prereq: [deploy]]}
deploy: {probe: [change]}
start: {probe: [change, require: [deploy]]}`, Options{})
	r.want(t, "deploy", nil, "")
	r.want(t, "start", false, "One or more requisite failed: main.deploy")
}

func TestParallelStatesOverlapWithinTheirBound(t *testing.T) {
	var running, most atomic.Int32
	meet := make(chan struct{})
	h := newHost(t, probe("meet", func(context.Context, *state.Call) {
		if running.Add(1) > 2 {
			most.Store(3)
		}
		select { // only two at once get past
		case meet <- struct{}{}:
		case <-meet:
		}
		running.Add(-1)
	}))
	h.Env.Opts.Set("state_max_parallel", 2)
	r := h.run(t.Context(), `
a: {probe: [meet, parallel: true, names: [a1, a2, a3, a4, a5, a6]]}
b: {test: [nop, watch: [a]]}`, Options{})
	if changed := r.of("b").Map("changes").List("Requisites with changes"); len(changed) != 6 || most.Load() > 0 || !r.of("a").Bool("__parallel__") {
		t.Errorf("over the bound: %t; results: %v", most.Load() > 0, r)
	}
}

func TestLaterStatesPassAParallelOneThatWaits(t *testing.T) {
	gate := make(chan struct{})
	h := newHost(t, probe("wait", func(context.Context, *state.Call) { <-gate }), probe("open", func(context.Context, *state.Call) { close(gate) }))
	h.run(t.Context(), `
a: {probe: [wait, parallel: true]}
b: {test: [nop, parallel: true, require: [a]]}
c: {test: [nop, require: [b]]}
d: {probe: [open]}`, Options{}).wantOrder(t, "a d b c")
}

func TestFailhard(t *testing.T) {
	h := newHost(t)
	h.Env.Opts.Set("failhard", true)
	const states = `
a: {test: [fail_without_changes, failhard: false]}
b: {test: [fail_without_changes, parallel: true]}
c: {test: [nop, onfail: [b]]}
d: {test: [nop]}`
	h.run(t.Context(), states, Options{}).wantOrder(t, "a b")
	h.run(t.Context(), states, Options{Test: true}).wantOrder(t, "a b c d")
}

func TestEvents(t *testing.T) {
	h := newHost(t)
	var tags []string
	h.Env.Master = func(_ context.Context, _ string, load *value.Map) (any, error) {
		tags = append(tags, load.Text("tag")+" "+load.Map("data").Map("ret").Text("comment"))
		return nil, os.ErrClosed
	}
	const states = "a: {test: [nop, fire_event: true]}\nb: {test: [nop, fire_event: all/done, no_log: true]}\nc: {test: [nop]}"
	h.run(t.Context(), states, Options{Jid: "7"})
	h.Env.Opts.Set("state_events", true)
	h.run(t.Context(), states, Options{Jid: "7", ID: "c"}).want(t, "c", true, "")
	h.run(t.Context(), states, Options{OrchestrationJid: "8", ID: "a"})
	h.run(t.Context(), states, Options{ID: "a"})
	if want := []string{
		"salt/state_result/7/test/a Success!", "salt/state_result/7/test/all/done **********", "salt/job/7/prog/test/0 Success!",
		"salt/state_result/8/test/a Success!", "salt/state_result/None/test/a Success!",
	}; !slices.Equal(tags, want) {
		t.Errorf("got %q, want %q", tags, want)
	}
}

func TestAStateGetsItsContext(t *testing.T) {
	var seen []string
	h := newHost(t, probe("look", func(ctx context.Context, c *state.Call) {
		mask, _ := hostfile.OwnUmask(ctx)
		seen = append(seen, fmt.Sprintf("%o %s", mask, c.Low.Text("__orchestration_jid__")))
	}))
	h.Env.RefreshGrains = func(context.Context) error { seen = append(seen, "grains"); return nil }
	h.Env.RefreshPillar = func(context.Context) error { seen = append(seen, "pillar"); return nil }
	h.run(t.Context(), "a: {probe: [look, umask: 27, reload_grains: true]}\nb: {probe: [look, reload_pillar: true]}", Options{OrchestrationJid: "9"})
	if want := []string{"27 9", "grains", "0 9", "pillar"}; !slices.Equal(seen, want) {
		t.Errorf("got %q, want %q", seen, want)
	}
}

func TestStatesThatCannotRunSayWhy(t *testing.T) {
	h := newHost(t, state.Func("needy", "", func(context.Context, *state.Call, struct {
		Name     string `salt:"name,required"`
		Source   string `salt:"source,required"`
		CheckCmd string `salt:"check_cmd"`
	}) (state.Plan, error) {
		return state.Done("its own check")
	}))
	h.Grains.Set("state_runs_disabled", []string{"test.show_*"})
	h.Env.Opts.Set("global_state_conditions", value.NewMap("cmd", "G@id:other", "test.nop", []string{"other", "test"}))
	r := h.run(t.Context(), `
missing: {probe: [needy]}
invalid: {probe: [needy, source: a, b: 1, c: 2]}
checked: {probe: [needy, source: a, check_cmd: 'false']}
number: {test: [nop, names: [1]]}
disabled: {test: [show_notification, text: a]}
gated: {cmd: [run]}
condition: {test: [nop, unless: [fun: absent.function]]}
slot: {test: [nop, comment: '__slot__:salt:test.echo()']}
watched: {test: [nop, beacon: true]}`, Options{})
	r.want(t, "missing", false, "Missing parameter source for state probe.needy")
	r.want(t, "invalid", false, "'b' and 'c' are invalid keyword arguments for 'probe.needy'")
	r.want(t, "checked", true, "its own check")
	r.want(t, "number", false, "is not formed as a string, but is a int")
	r.want(t, "disabled", false, `currently disabled by "test.show_*"`)
	r.want(t, "gated", nil, "global state conditions")
	r.want(t, "condition", false, "unless could not be checked: 'absent.function' is not available")
	r.want(t, "slot", false, "the slot in 'comment' failed")
	r.want(t, "watched", true, "Success!")
	r.want(t, "beacon_watched", false, "'test.mod_beacon' was not found")
}

func TestWhatHasNoEffectIsWarnedOf(t *testing.T) {
	h := newHost(t)
	for arg, want := range map[string]string{
		"aggregate: true":            "'aggregate' is not supported",
		"require_in: b":              "not a list",
		"onlyif: false":              "holds a bool",
		"unless: ls, cwd: /absent":   "could not start",
		"retry: {attempts: several}": "'attempts: several' is not valid",
	} {
		if r := h.run(t.Context(), "a: {test: [nop, "+arg+"]}", Options{}); !strings.Contains(value.Str(r.of("a").Get("warnings")), want) {
			t.Errorf("%s: got %v, want a warning of %q", arg, r, want)
		}
	}
}

func TestRunChunksKeepsTheOrderOfCompile(t *testing.T) {
	h := newHost(t)
	chunks, _ := Compile(h.high(`
z: {test: [succeed_with_changes, require: [y]]}
x: {test: [nop, prereq: [z]]}
y: {test: [nop]}`), nil)
	results, _ := RunChunks(t.Context(), h.Env.ForRun(), h.States, chunks, Options{})
	reportOf(results).wantOrder(t, "y x z")
	if _, errs := RunChunks(t.Context(), h.Env.ForRun(), h.States, []*value.Map{h.Args("{state: test, name: a}")}, Options{}); !slices.Equal(errs, []string{`Missing "fun" data`}) {
		t.Errorf("got %q", errs)
	}
}

func TestSubStatesGetResultsOfTheirOwn(t *testing.T) {
	h := newHost(t, state.Func("outer", "", func(context.Context, *state.Call, state.Lenient) (state.Plan, error) {
		sub := state.Result{Comment: "written"}.Fields("n")
		sub.Set("low", value.NewMap("state", "file", "__id__", "inner", "name", "n", "fun", "managed"))
		return state.Plan{Result: state.Result{Extra: value.NewMap("sub_state_run", value.NewList(sub))}}, nil
	}))
	r := h.run(t.Context(), "{a: {probe: [outer]}, b: {test: [nop]}}", Options{})
	r.wantOrder(t, "a inner b")
	r.want(t, "inner", true, "written")
	if r.of("a").Has("sub_state_run") {
		t.Errorf("it is reported twice: %v", r.of("a"))
	}
	h.run(t.Context(), "{a: {probe: [outer, {no_log: true}]}}", Options{}).want(t, "inner", true, "****")
}
