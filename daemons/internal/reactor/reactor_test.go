package reactor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/brine/brine/daemons/internal/stamp"
)

const (
	everything = "['*': DIR/a.sls]"
	echoTag    = "echo: {runner.test.arg: [arg: [{{ tag }}]]}"
)

func echoed(tags ...string) (lines []string) {
	for _, tag := range tags {
		lines = append(lines, "runner test.arg ['"+tag+"'] {}")
	}
	return lines
}

func TestSyntaxes(t *testing.T) {
	for body, want := range map[string]string{
		"local.a.b: [tgt: m, arg: [1, '2'], kwarg: {k: v}]":              "{'fun': 'a.b', 'arg': [1, '2', {'__kwarg__': True, 'k': 'v'}], 'tgt': 'm'}",
		"local.a.b: [tgt: m, args: [name: x, k: [1]]]":                   "{'fun': 'a.b', 'arg': [{'__kwarg__': True, 'name': 'x', 'k': [1]}], 'tgt': 'm'}",
		"cmd: [a.b, {tgt: [m], tgt_type: list}, ret: r, metadata: {}]":   "{'fun': 'a.b', 'arg': [], 'tgt': ['m'], 'tgt_type': 'list', 'ret': 'r', 'metadata': {}}",
		"runner.a.b: [args: {name: {{ opts.id }}, n: {{ data.n + 1 }}}]": "runner a.b [] {'name': 'boss', 'n': 2}",
		"runner.a.b: [k: v, order: 1, name: x, key: y]":                  "runner a.b [] {'k': 'v'}",
		"runner.a.b: [arg: [1], kwarg: {k: v}]":                          "runner a.b [1] {'k': 'v'}",
		"runner.takes.name: []":                                          "runner takes.name [] {'name': 'id'}",
		"runner.takes.name: [arg: [x]]":                                  "runner takes.name ['x'] {}",
		"wheel.takes.key: [key: x]":                                      "wheel takes.key [] {'key': 'x'}",
		"runner.a.b":                                                     "runner a.b [] {}",
	} {
		r := newRig(t, "a.sls", "id:\n  "+body).start(everything)
		r.fire("t", "n", 1)
		if r.want(want); r.log != nil {
			t.Errorf("%s logged %s", body, r.log)
		}
	}
}

func TestFaultsAreLoggedAndCostOnlyTheirOwn(t *testing.T) {
	for source, want := range map[string]string{
		"\n\n{{ data.absent }}":                    "line 3",
		"a: 1\nb: [\nc: 2":                         "line ",
		"#!py\ndef run(): pass":                    "not supported",
		"[x]":                                      "a mapping of IDs",
		"id: {local.a.b: }":                        "expected a list",
		"id: {local: [tgt: m]}":                    "no function",
		"id: {local.a.b: ['tgt:m']}":               "second function",
		"id: {local.a.b: [names: [x]]}":            "names is not supported",
		"id: {local.a.b: [arg: [1]]}":              "needs tgt",
		"id: {local.a.b: [tgt: m, arg: text]}":     "arg: expected a list",
		"id: {local.a.b: [tgt: m, kwarg: 'a: 1']}": "kwarg: expected a mapping",
		"id: {runner.a.b: [args: '[a: 1]']}":       "args: expected a list",
		"id: {runner.a.b: [args: [x]]}":            "item 1",
		"id: {caller.a.b: []}":                     "only on a minion",
		"id: {file.managed: []}":                   "not a kind of reaction",
	} {
		r := newRig(t, "bad.sls", source, "a.sls", echoTag).start("['*': [DIR/bad.sls, DIR/a.sls]]")
		r.fire("t")
		r.want(echoed("t")...)
		r.wantLog("ERROR", "DIR/bad.sls", want)
	}
}

func TestKeysWithoutEffectAreNamed(t *testing.T) {
	r := newRig(t, "a.sls", "{a: {local.a.b: [tgt: m, mods: x]}, b: {runner.a.b: [args: [], arg: [1]]}}").start(everything)
	r.fire("t")
	r.want("{'fun': 'a.b', 'arg': [], 'tgt': 'm'}", "runner a.b [] {}")
	r.wantLog("id=a", "[mods]")
	r.wantLog("id=b", "[arg]")
}

func TestEventDataStaysText(t *testing.T) {
	r := newRig(t, "a.sls", "id: {local.a.b: [tgt: m, arg: {{ [tag, data.x, data.y] | json }}]}").start(everything)
	r.fire("{{ 1 + 1 }}", "x", "{% raw %}{{ opts }}\n- b: [", "y", []byte("[1, 2]"))
	r.want(`{'fun': 'a.b', 'arg': ['{{ 1 + 1 }}', '{% raw %}{{ opts }}\n- b: [', '[1, 2]'], 'tgt': 'm'}`)
}

func TestOrder(t *testing.T) {
	var source string
	for _, c := range []string{"8 last", "6 null", "5 null", "7 -1", "4 1000", "3 2.5", "2 2", "1 first"} {
		id, order, _ := strings.Cut(c, " ")
		source += fmt.Sprintf("id%s: {runner.test.arg: [arg: ['%[1]s'], order: %s]}\n", id, order)
	}
	r := newRig(t, "a.sls", source).start(everything)
	r.fire("t")
	r.want(echoed(strings.Split("12345678", "")...)...)
}

func TestOwnEventsAreSkipped(t *testing.T) {
	r := newRig(t, "a.sls", echoTag).start(everything)
	for _, tag := range []string{"salt/run/1/ret", "salt/wheel/1/new", "salt/job/1/new", "salt/job/1/ret/m"} {
		r.fire(tag, "user", User)
	}
	r.fire("salt/run/2/ret", "user", "root")
	r.want(echoed("salt/job/1/ret/m", "salt/run/2/ret")...)
}

func TestWhereFilesComeFrom(t *testing.T) {
	sls := func(id, text string) string { return id + ": {runner.test.arg: [arg: [" + text + "]]}" }
	r := newRig(t, "1.sls", sls("a", "one"), "2.sls", sls("b", "replaced"), "3.sls", sls("b", "three"), ".4.sls", sls("c", "hidden"), "5.sls", "{# nothing #}")
	r.served = map[string]string{
		"base:x.sls": "{% from 'lib.jinja' import word %}" + sls("d", "{{ word }}"), "base:lib.jinja": "{% set word = grains.os %}",
		"dev:x.sls": sls("e", "dev"),
	}
	r.start(`['a/*': ['DIR/*.sls', 'DIR/*.none'], '*/b': [DIR/1.sls, 'salt://x.sls', 'salt://x.sls?saltenv=dev', 'salt://y.sls'], c: DIR/.4.sls, {x: 1, y: 2}]`)
	r.fire("a/b")
	r.want(echoed("one", "three", "base", "dev")...)
	r.wantLog("*.none", "no file matches")
	r.wantLog("salt://y.sls", "does not exist")
	r.wantLog("replaced", "file=DIR/2.sls", "by=DIR/3.sls")
	r.wantLog("left out", "item=4")
}

func TestEditsCountAtOnce(t *testing.T) {
	ran := make(chan struct{}, 1)
	r := newRig(t, "a.sls", echoTag, "rules", "[a: DIR/a.sls]")
	r.during = func(context.Context) { ran <- struct{}{} }
	for !stamp.At(r.dir + "/rules").Settled(time.Now()) {
		time.Sleep(5 * time.Millisecond)
	}
	r.start("DIR/rules")
	for _, edit := range [][2]string{{"other", ""}, {"rules", "[b: DIR/a.sls]"}, {"rules", "[a: DIR/a.sls]"}, {"rules", "[broken"}, {"a.sls", "id: runner.a.b"}} {
		r.write(edit[0], edit[1])
		r.fire("a")
		r.fire("b")
		<-ran
	}
	r.want(append(echoed("a", "b", "a", "a"), "runner a.b [] {}")...)
	r.wantLog("Cannot read the reactor's rules", "DIR/rules")
}

func TestBurstRunsEveryReactionInOrder(t *testing.T) {
	r := newRig(t, "a.sls", echoTag).start(everything)
	var tags []string
	for i := range 5000 {
		tags = append(tags, fmt.Sprint("t", i))
		r.fire(tags[i])
	}
	r.events.workers.Close() // with no time limit, unlike Close
	r.calls.workers.Close()
	if !slices.Equal(r.done, echoed(tags...)) {
		t.Errorf("%d reactions ran, or not in order", len(r.done))
	}
}

func TestOverflowIsCountedAndSparesLocalReactions(t *testing.T) {
	for limit, change := range map[string]func(*Config){
		"reactor_worker_hwm": func(c *Config) { c.QueueLength = 2 },
		"ipc_write_buffer":   func(c *Config) { c.QueueBytes = 12 },
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, "a.sls", echoTag, "b.sls", "id: {local.a.b: [tgt: m]}")
			r.during = func(context.Context) { time.Sleep(time.Second) }
			r.start("['?': DIR/a.sls, 'job': DIR/b.sls]", change)
			for _, tag := range []string{"a", "b", "c", "d", "e", "job"} {
				r.fire(tag)
				synctest.Wait()
			}
			r.want(append([]string{"{'fun': 'a.b', 'arg': [], 'tgt': 'm'}"}, echoed("a", "b", "c")...)...)
			r.wantLog("queue is full", "tag=e", "limit="+limit, "total=2")
		})
	}
}

func TestCloseCancelsWhatOutlastsItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "a.sls", echoTag)
		r.during = func(ctx context.Context) { <-ctx.Done() }
		r.start(everything)
		r.fire("a")
		r.fire("b")
		began := time.Now()
		r.want(echoed("a")...)
		if took := time.Since(began); took != drainTime {
			t.Errorf("Close took %v", took)
		}
		r.wantLog("A reaction failed", "canceled")
		r.wantLog("shutdown=1")
	})
}
