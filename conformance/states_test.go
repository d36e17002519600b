//go:build conformance

package conformance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/framing/value"
)

// stateFiles are served in the environment base. OUT is a scratch folder.
var stateFiles = map[string]string{
	"top.sls":         "base: {'tier:*': [match: pillar, site]}",
	"site/map.jinja":  "{% set out = 'OUT/' ~ grains.id %}",
	"site/conf.jinja": "{{ grains.role }} {{ pillar.tier }} {{ pillar.word }}\n",
	"site/init.sls": `{% from 'site/map.jinja' import out %}
conf: {file.managed: [name: {{ out }}.conf, source: 'salt://site/conf.jinja', template: jinja, fire_event: written]}
reload: {cmd.run: [name: 'cat {{ out }}.conf >>{{ out }}.log', onchanges: [file: conf]]}`,
	"slow.sls": `{% from 'site/map.jinja' import out %}
beside: {cmd.run: [name: 'echo $$ >>OUT/pids; exec sleep 600', parallel: true, retry: {attempts: 9, interval: 0}]}
rescue: {cmd.run: [name: touch {{ out }}.late, parallel: true, onfail: [beside]]}
slow: {cmd.run: [name: 'echo $$ >>OUT/pids; exec sleep 600']}
late: {file.managed: [name: {{ out }}.late, contents: late]}`,
}

// checkStates has the minions apply the master's tree.
func (x *mix) checkStates(t *testing.T) {
	for name, text := range stateFiles {
		fleettest.Check(t, fleet.WriteFile(filepath.Join(x.master.FileRoot, name), strings.ReplaceAll(text, "OUT", x.Root)))
	}
	x.checkHighstate(t)
	x.checkKilledStates(t)
}

func (x *mix) checkHighstate(t *testing.T) {
	for _, run := range []struct {
		test    bool
		result  any
		changes bool
	}{{true, nil, true}, {false, true, true}, {false, true, false}} {
		job := x.Publish(t, "*", "state.apply", value.NewMap("__kwarg__", true, "test", run.test, "state_events", true, "pillar", value.NewMap("word", "given")))
		returns := x.Returns(t, job)
		x.expectFields(t, returns, "retcode", 0, "out", "highstate")
		for _, id := range x.ids() {
			if returns[id].Map("return").Len() != 2 {
				t.Fatalf("%s: %v", id, returns[id])
			}
			for _, tag := range []string{"salt/state_result/" + job.JID + "/" + id + "/written", "salt/job/" + job.JID + "/prog/" + id + "/1"} {
				if ret := x.Wait(t, tag).Map("data").Map("ret"); ret.Get("result") != run.result || ret.Bool("changes") != run.changes {
					t.Errorf("%s: got %v, want %+v", tag, ret, run)
				}
			}
		}
	}
	for _, id := range x.ids() {
		role := id[:len(id)-1]
		if got, err := os.ReadFile(filepath.Join(x.Root, id+".log")); string(got) != role+" "+role+" given\n" {
			t.Errorf("%s reloaded %q: %v", id, got, err)
		}
	}
}

// checkKilledStates kills a run while one state waits beside a parallel one.
func (x *mix) checkKilledStates(t *testing.T) {
	pidFile := filepath.Join(x.Root, "pids")
	job := x.Publish(t, "*", "state.apply", "slow")
	x.killWithChildren(t, job, pidFile, 2*len(x.minions))
	x.expectFields(t, x.Run(t, "*", "state.running"), "return", value.NewList())
	pids, _ := os.ReadFile(pidFile)
	if late, _ := filepath.Glob(x.Root + "/*.late"); len(late) > 0 || len(strings.Fields(string(pids))) != 2*len(x.minions) {
		t.Errorf("the killed run went on: it made %v and ran %q", late, pids)
	}
}
