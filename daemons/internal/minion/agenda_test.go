package minion

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/scope"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

func mapOf(text string) *value.Map { return must(yaml.Load([]byte(text))).(*value.Map) }

// open starts a minion whose insides the test can see.
func (r *rig) open() *minion {
	s := scope.New(r.ctx)
	r.t.Cleanup(func() { r.check(s.Close()) })
	m := must(start(r.ctx, s, r.cfg, quiet))
	r.untilStarted()
	return m
}

// ask calls a function with keyword arguments, and not as a job.
func (r *rig) ask(m *minion, fun, kwargs string) *value.Map {
	r.t.Helper()
	result := m.env.Funcs.Run(r.ctx, m.env, fun, args.Join(nil, mapOf("{"+kwargs+"}")), nil)
	r.check(result.Err)
	return result.Return.(*value.Map)
}

func TestTheScheduleComesFromConfigurationAndPillar(t *testing.T) {
	r := newRig(t, `schedule:
  both: {function: test.arg, args: [own], kwargs: {k: 1}, hours: 1, metadata: {team: db}, run: true, splay: null, stray: 1}
  broken: {function: test.ping, cron: never}
  __master_alive_salt: {function: status.master, seconds: 1}
  silent: {function: test.ping, hours: 1, return_job: false}`)
	r.pillar.Store(mapOf("schedule: {both: {function: test.echo, args: [pillar], hours: 1}}"))
	m := r.open()
	ret := r.next(r.returns)
	r.want([]any{ret.Get("jid"), ret.Get("schedule"), ret.Get("fun_args"), ret.Map("return").Get("args"), ret.Map("metadata").Keys()},
		"['req', 'both', ['own', {'k': 1}], ['own'], ['team', '_TOS', '_TS', '_TT']]")
	r.wantPart(r.ask(m, "schedule.job_status", "name: broken").Text("_error"), "cron: expected five fields")

	r.pillar.Store(mapOf("schedule: {new: {function: test.echo, args: [new], hours: 1, return_job: nocache}}"))
	r.check(m.env.RefreshPillar(r.ctx))
	ret = r.next(r.returns) // and not that of "both", which is as it was
	r.want([]any{ret.Get("jid"), ret.Get("return")}, "['nocache', 'new']")
	r.want(r.ask(m, "schedule.list", "return_yaml: false, show_all: true").Keys(), "['new', 'both', 'broken', 'silent']")
	for _, fun := range []string{"delete", "modify", "disable_job"} {
		r.wantPart(r.ask(m, "schedule."+fun, "name: new").Text("comment"), "configured in the pillar")
	}
	r.want(r.ask(m, "schedule.purge", "").Map("changes").Keys(), "['both', 'broken', 'silent']")
}

func TestAScheduledJobCountsUntilItEnds(t *testing.T) {
	r := newRig(t, "")
	m := r.open()
	const job = "name: slow, function: test.sleep, job_args: [600], days: 1"
	r.ask(m, "schedule.add", job)
	r.until("it runs", func() bool { return len(m.jobs.Running()) == 1 })
	status := r.ask(m, "schedule.job_status", "name: slow")
	r.want(status.Text("_next_fire_time") > status.Text("_last_run") && status.Has("_last_run"), "True")
	r.ask(m, "schedule.delete", "name: slow")
	r.ask(m, "schedule.add", job+", enabled: false")
	r.wantPart(r.ask(m, "schedule.run_job", "name: slow, force: true").Text("comment"), "maxrunning")
	m.jobs.Kill(m.jobs.Running()[0].Text("jid"))
	r.until("it can run again", func() bool { return r.ask(m, "schedule.run_job", "name: slow, force: true").Bool("result") })
}

func TestAChangeThatCannotRunOrBeSavedIsRefused(t *testing.T) {
	r := newRig(t, "")
	m := r.open()
	r.check(os.WriteFile(filepath.Join(r.cfg.ConfigDir, "minion.d"), nil, 0o600))
	for kwargs, cause := range map[string]string{
		"name: a, function: test.ping, cron: '61 * * * *'": "cron: cannot read",
		"name: a, seconds: 1":                              "function: expected",
		"name: enabled, function: test.ping":               "cannot be called",
		"name: a, function: test.ping, when: 5pm":          "cannot save",
	} {
		r.wantPart(r.ask(m, "schedule.add", kwargs).Text("comment"), cause)
	}
	r.want(r.ask(m, "schedule.list", "return_yaml: false"), "{}")
	r.want(r.ask(m, "schedule.add", "name: a, function: test.ping, persist: false").Get("changes"), "{'a': 'added'}")
}

func TestTheMineIsUpdatedAtEachInterval(t *testing.T) {
	r := newRig(t, "mine_interval: 0.001\nmine_return_job: true")
	r.pillar.Store(mapOf("mine_functions: {test.ping: []}"))
	m := r.open()
	for range 2 {
		ret := r.next(r.returns)
		r.want([]any{ret.Get("fun"), ret.Get("schedule")}, "['mine.update', '__mine_interval']")
	}
	r.want(must(m.env.Funcs.Call(r.ctx, m.env, "config.get", []any{"mine_functions"}, nil)), "{'test.ping': []}")
}

func TestBeaconsReachTheMasterAndOutlastIt(t *testing.T) {
	r := newRig(t, "loop_interval: 0.02")
	r.pillar.Store(mapOf("beacons: {memory: [{beacon_module: memusage}, {percent: 0}]}"))
	m := r.open()
	e := r.next(r.events).List("events")[0].(*value.Map)
	r.want([]any{e.Get("tag"), e.Get("beacon_name"), e.Map("data").Keys()}, "['salt/beacon/web/memory/', 'memusage', ['memusage', 'id']]")
	r.turnAway()
	r.until("the link is down", func() bool { return r.refusals.Load() > 1 })
	for len(r.events) > 0 {
		<-r.events
	}
	r.readmit()
	r.want(r.next(r.events).Has("events"), "True")
	r.wantPart(r.ask(m, "beacons.delete", "name: memory").Text("comment"), "configured in pillar")
}

func TestEventsForAMasterAreBounded(t *testing.T) {
	r := &relay{line: new(line), queue: make(chan *value.Map, 2)}
	r.offer(make([]*value.Map, 5))
	whileDown := len(r.queue)
	r.line.up.Store(true)
	if r.offer(make([]*value.Map, 5)); whileDown != 0 || r.dropped.Load() != 3 {
		t.Errorf("%d were kept for a master that is down, and %d dropped for a slow one", whileDown, r.dropped.Load())
	}
}

func TestAStateAsksForABeacon(t *testing.T) {
	dir := t.TempDir()
	r := newRig(t, fmt.Sprintf("master_type: disable\nfile_roots: {base: [%s]}\npillar_roots: {base: [%[1]s]}", dir))
	r.check(os.WriteFile(dir+"/a.sls", []byte(dir+"/f: {file.managed: [{contents: x}, {beacon: true}, {beacon_data: {interval: 5}}]}"), 0o600))
	s := scope.New(context.Background())
	defer func() { r.check(s.Close()) }()
	m := must(start(r.ctx, s, r.cfg, quiet))
	for _, result := range r.ask(m, "state.sls", "mods: a").All() {
		r.want([]any{result.(*value.Map).Get("result"), result.(*value.Map).Get("warnings")}, "[True, None]")
	}
	r.want(r.ask(m, "beacons.list", "return_yaml: false").Get("beacon_inotify_"+dir+"/f"),
		"[{'files': {'"+dir+"/f': {'mask': ['create', 'delete', 'modify']}}}, {'interval': 5}, {'coalesce': False}, {'beacon_module': 'inotify'}]")
}

func TestAScheduledArgumentIsNeverAKeyword(t *testing.T) {
	r := newRig(t, "schedule: {job: {function: test.arg, args: ['LANG=C backup'], kwargs: {k: 1}, hours: 1}}")
	r.start()
	ret := r.next(r.returns).Map("return")
	r.want([]any{ret.Get("args"), ret.Map("kwargs").Get("k")}, "[['LANG=C backup'], 1]")
}
