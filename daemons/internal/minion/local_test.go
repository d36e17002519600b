package minion

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/scope"
	"github.com/brine/brine/framing/value"
)

func (r *rig) line(path string) (text string) {
	r.t.Helper()
	r.until(path+" has a line", func() bool {
		data, _ := os.ReadFile(path)
		text = string(data)
		return strings.HasSuffix(text, "\n")
	})
	return strings.TrimSpace(text)
}

func TestReturnersGetTheResultAndNeverCostTheMasterIt(t *testing.T) {
	dir := t.TempDir()
	r := newRig(t, "rawfile_json.filename: "+dir+"/plain")
	r.pillar.Store(value.NewMap("other.rawfile_json", value.NewMap("filename", dir+"/other")))
	r.start()
	r.publish("test.echo", []any{"a"}, "jid", "1", "user", "ops", "ret", "mysql,rawfile_json, rawfile_json")
	ret := r.next(r.returns)
	r.want([]any{ret.Get("return"), ret.Get("success")}, "['a', True]")
	r.wantPart(value.Str(ret.Get("returner_errors")), "mysql: there is no such returner")
	r.want(r.line(dir+"/plain"), `'{"success": true, "return": "a", "retcode": 0, "jid": "1", "fun": "test.echo", "fun_args": ["a"], "user": "ops", "id": "web"}'`)

	r.publish("test.ping", nil, "ret", "rawfile_json", "ret_config", "other")
	r.wantPart(r.line(dir+"/other"), `"ret_config": "other", "id": "web"}`)
	r.publish("test.ping", nil, "ret", "rawfile_json", "ret_kwargs", value.NewMap("filename", dir+"/asked"))
	r.wantPart(r.line(dir+"/asked"), `"ret_kwargs": {"filename"`)
}

func TestMultifuncOrdered(t *testing.T) {
	r := newRig(t, "multifunc_ordered: true")
	r.start()
	r.publish([]any{"test.echo", "cmd.run", "test.echo"}, []any{[]any{"a"}, []any{"exit 3"}, []any{"b"}})
	ret := r.next(r.returns)
	r.want([]any{ret.Get("return"), ret.Get("retcode"), ret.Get("success")}, "[['a', '', 'b'], [0, 3, 0], [True, False, True]]")
}

func TestStartupStatesRunOnce(t *testing.T) {
	for setting, want := range map[string]string{
		"highstate":               "'state.highstate', []",
		"sls\nsls_list: [a, b]":   "'state.sls', [['a', 'b']]",
		"top\ntop_file: boot.sls": "'state.top', ['boot.sls']",
	} {
		a, b := newPair(t, "startup_states: "+setting)
		b.turnAway()
		a.start()
		ret := a.next(a.returns)
		a.want([]any{ret.Get("jid"), ret.Get("fun"), ret.Get("fun_args")}, "['req', "+want+"]")
		b.readmit()
		b.untilStarted()
		a.want([]any{b.run("test.ping"), a.run("test.ping")}, "[True, True]")
	}
}

func TestAMinionWithoutAMasterAppliesItsStartupStates(t *testing.T) {
	dir := t.TempDir()
	r := newRig(t, fmt.Sprintf("master_type: disable\nstartup_states: highstate\nreturn: rawfile_json\nrawfile_json: {filename: %s/out}\n"+
		"file_roots: {base: [%[1]s]}\npillar_roots: {base: [%[1]s]}", dir))
	r.launch()
	r.wantPart(r.line(filepath.Join(dir, "out")), `"fun": "state.highstate"`)
	r.want(len(r.events)+len(r.returns), "0")
}

func TestLocalJobs(t *testing.T) {
	r := newRig(t, "")
	s := scope.New(r.ctx)
	defer func() { r.check(s.Close()) }()
	m := must(start(r.ctx, s, r.cfg, quiet))
	<-m.ready
	done := make(chan *value.Map, 1)
	local := localJob{Fun: "cmd.run", Arg: []any{"sleep 600"}, Fields: value.NewMap("schedule", "nightly"), Done: func(load *value.Map) { done <- load }}
	id := must(m.startLocal(local))
	r.want(m.jobs.Running()[0].Get("schedule"), "'nightly'")
	m.jobs.Kill(id)
	load := r.next(done)
	r.want([]any{load.Text("jid") == id, load.Get("return")}, "[True, 'ERROR: the job was killed']")

	local.Arg, local.ToMaster = []any{"echo a"}, true
	must(m.startLocal(local))
	ret := r.next(r.returns)
	r.want([]any{ret.Get("jid"), ret.Get("schedule"), ret.Get("return"), r.next(done).Get("return")}, "['req', 'nightly', 'a', 'a']")
}
