//go:build conformance

package conformance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/conformance/internal/probe"
	"github.com/brine/brine/framing/value"
)

// runJobCases holds every mix of implementations to the same expectations.
func (x *mix) runJobCases(t *testing.T) {
	x.ready(t)
	x.checkData(t)
	x.checkLargeReturn(t)
	x.checkTargets(t)
	x.checkSeveralFunctions(t)
	x.checkSlowJob(t)
	x.checkKillJob(t)
	x.checkEventSend(t)
	x.checkSaltCall(t)
	x.checkEventFields(t)
	x.checkKeyDeletion(t)
}

// expectFields checks that every minion's return has the fields.
func (x *mix) expectFields(t *testing.T, returns map[string]*value.Map, fields ...any) {
	t.Helper()
	for _, n := range x.minions {
		for key, want := range value.NewMap(fields...).All() {
			if got := returns[n.ID].Get(key); !value.Equal(got, want) {
				t.Errorf("%s: %v is %.300s, want %.300s", n, key, value.Repr(got), value.Repr(want))
			}
		}
	}
}

func (x *mix) checkData(t *testing.T) {
	x.expectFields(t, x.Run(t, "*", "test.ping"), "return", true, "retcode", 0, "success", true)
	x.expectFields(t, x.Run(t, "*", "cmd.run", "echo 'größe 世界 🧂'; exit 3"), "return", "größe 世界 🧂", "retcode", 3, "success", false)
	binary := []byte{0, 0xff, 0xfe, '\n', '\n', 0x80}
	x.expectFields(t, x.Run(t, "*", "test.echo", binary), "return", binary)
	x.expectFields(t, x.Run(t, "*", "cmd.run", `printf 'a\377\000b'`), "return", "a\ufffd\x00b")
}

// checkLargeReturn reads the return from the job cache, since events are trimmed.
func (x *mix) checkLargeReturn(t *testing.T) {
	const size = 5 << 20
	job := x.Publish(t, "*", "cmd.run", fmt.Sprintf("yes 0123456789abcde | head -c %d", size))
	x.expectFields(t, x.Returns(t, job), "return", "VALUE_TRIMMED", "retcode", 0)
	want := strings.TrimSpace(strings.Repeat("0123456789abcde\n", size/16))
	// A Python master announces a return before it stores it.
	fleettest.Check(t, x.master.Wait(t.Context(), "the whole return", func(context.Context) error {
		stored := x.JSON(x.master.Daemon, "salt-run", "jobs.lookup_jid", job.JID)
		for _, n := range x.minions {
			if got, _ := stored[n.ID].(string); got != want {
				return fmt.Errorf("%s: %d bytes are stored, starting %.40q", n, len(got), got)
			}
		}
		return nil
	}))
}

func (x *mix) checkTargets(t *testing.T) {
	all := slices.Sorted(slices.Values(x.ids()))
	web, dbs := all[len(all)-1:], all[:len(all)-1]
	cases := []struct {
		kind   string
		target any
		want   []string
	}{
		{"glob", "d?[0-9]*", dbs},
		{"list", []string{"web1", "db2"}, []string{"db2", "web1"}},
		{"pcre", `w(?=eb)\w+\d$`, web},
		{"grain", "role:d*", dbs},
		{"pillar", "tier:web", web},
		{"ipcidr", "127.0.0.0/8", all},
		{"compound", "S@127.0.0.1 and not ( G@role:db or S@203.0.113.0/24 )", web},
	}
	var jobs []probe.Job
	for _, c := range cases {
		job, err := x.TryPublish(t.Context(), c.kind, c.target, "test.ping")
		fleettest.Check(t, err)
		if !slices.Equal(job.Minions, c.want) {
			t.Fatalf("%s %v: the master expects %v, want %v", c.kind, c.target, job.Minions, c.want)
		}
		x.Returns(t, job)
		jobs = append(jobs, job)
	}
	r, err := x.master.Run(t.Context(), "salt", "--out=txt", "-t", "60", "-N", "front", "cmd.run", "echo größe; exit 3")
	fleettest.Check(t, err)
	if r.Stdout != "web1: größe\n" || r.Code != 1 {
		t.Errorf("a failing command on a nodegroup: %s", r)
	}
	x.Run(t, "*", "test.ping") // by its answer, a minion has seen the jobs before
	for i, job := range jobs {
		for _, id := range all {
			if !slices.Contains(job.Minions, id) && x.Find(job.ReturnTag(id)) != nil {
				t.Errorf("%s ran the job for %s %v", id, cases[i].kind, cases[i].target)
			}
		}
	}
}

func (x *mix) checkSeveralFunctions(t *testing.T) {
	returns := x.Run(t, "*", []string{"test.echo", "cmd.run"}, []string{"one"}, []string{"echo two; exit 2"})
	x.expectFields(t, returns,
		"return", value.NewMap("test.echo", "one", "cmd.run", "two"),
		"retcode", value.NewMap("test.echo", 0, "cmd.run", 2),
		"success", value.NewMap("test.echo", true, "cmd.run", false))
}

// checkSlowJob runs a job that ends only once salt has asked after it twice.
func (x *mix) checkSlowJob(t *testing.T) {
	gate, before := filepath.Join(x.Root, "gate"), len(x.Seen())
	var stdout strings.Builder
	p, err := x.Start(x.master.Command(x.master.Impl(), "salt", "--out=json", "-t", "1", "*", "cmd.run",
		"until [ -e "+gate+" ]; do sleep 0.1; done; echo late"), &stdout, nil)
	fleettest.Check(t, err)
	fleettest.Check(t, x.master.Wait(t.Context(), "salt to ask after its job", func(context.Context) error {
		asked := map[string]int{}
		for _, e := range x.Seen()[before:] {
			if e.Data.Text("fun") == "saltutil.find_job" && e.Data.Map("return").Text("fun") == "cmd.run" {
				asked[e.Data.Text("id")]++
			}
		}
		if p.Running() && slices.ContainsFunc(x.ids(), func(id string) bool { return asked[id] < 2 }) {
			return fmt.Errorf("the answers so far number %v", asked)
		}
		return nil
	}))
	fleettest.Check(t, fleet.WriteFile(gate, ""))
	code, err := p.Wait(t.Context())
	fleettest.Check(t, err)
	if code != 0 || strings.Count(stdout.String(), `"late"`) != len(x.minions) {
		t.Errorf("salt ended with %d and printed %s", code, &stdout)
	}
}

func (x *mix) checkKillJob(t *testing.T) {
	pidFile := filepath.Join(x.Root, "sleepers")
	job := x.Publish(t, "*", "cmd.run", "echo $$ >>"+pidFile+"; exec sleep 600")
	x.killWithChildren(t, job, pidFile, len(x.minions))
}

// killWithChildren kills a job once so many of its children are listed in a
// file, and waits until they and the job are gone.
func (x *mix) killWithChildren(t *testing.T, job probe.Job, pidFile string, children int) {
	var pids []string
	fleettest.Check(t, fleet.Wait(t.Context(), "the job to start", func(context.Context) error {
		text, err := os.ReadFile(pidFile)
		if pids = strings.Fields(string(text)); len(pids) < children {
			return errors.Join(err, fmt.Errorf("it runs as %v", pids))
		}
		return nil
	}))
	for id, load := range x.Run(t, "*", "saltutil.kill_job", job.JID) {
		if want := "Signal 9 sent to job " + job.JID; !strings.HasPrefix(load.Text("return"), want) {
			t.Errorf("%s: kill_job returned %v", id, load.Get("return"))
		}
	}
	for _, pid := range pids {
		fleettest.Check(t, fleet.Wait(t.Context(), "the job's child to end", func(context.Context) error {
			if line, _ := os.ReadFile("/proc/" + pid + "/cmdline"); len(line) > 0 {
				return fmt.Errorf("process %s runs %q", pid, line)
			}
			return nil
		}))
	}
	fleettest.Check(t, fleet.Wait(t.Context(), "the job to be forgotten", func(context.Context) error {
		for id, load := range x.Run(t, "*", "saltutil.find_job", job.JID) {
			if load.Bool("return") {
				return fmt.Errorf("%s reports %v", id, load.Get("return"))
			}
		}
		return nil
	}))
}

func (x *mix) checkEventSend(t *testing.T) {
	x.expectFields(t, x.Run(t, "*", "event.send", "site/deployed", value.NewMap("build", 7, "by", "zoë")), "return", true)
	for _, n := range x.minions {
		if data := x.Wait(t, "site/deployed", "id", n.ID).Map("data"); data.Int("build") != 7 || data.Text("by") != "zoë" {
			t.Errorf("%s sent %v", n, data)
		}
	}
}

// checkSaltCall runs salt-call beside each daemon. The master files its return
// as a job of its own.
func (x *mix) checkSaltCall(t *testing.T) {
	for _, n := range x.minions {
		if got := x.JSON(n.Daemon, "salt-call", "pillar.ls")["local"]; fmt.Sprint(got) != "[tier]" {
			t.Errorf("%s: its pillar's keys are %v", n, got)
		}
		fleettest.Check(t, x.master.Wait(t.Context(), "the return of salt-call on "+n.String(), func(context.Context) error {
			for _, e := range x.Seen() {
				if e.Tag == "salt/job/"+e.Data.Text("jid")+"/ret/"+n.ID && e.Data.Text("fun") == "pillar.ls" && len(e.Data.Text("jid")) == 20 {
					return nil
				}
			}
			return errors.New("it has not come")
		}))
	}
}

// checkEventFields holds Python's masters and minions to the list that Brine's are held to.
func (x *mix) checkEventFields(t *testing.T) {
	job := x.Publish(t, "*", "test.echo", "fields")
	x.Returns(t, job)
	want := map[string]string{
		"salt/auth":                    "_stamp act id pub result",
		"salt/job/" + job.JID + "/new": "_stamp arg fun jid minions missing tgt tgt_type user",
	}
	if x.master.Impl().Name != "3006" {
		want["salt/job/"+job.JID+"/publish"] = "_stamp arg fun jid ret tgt tgt_type user"
	}
	for _, id := range x.ids() {
		want[job.ReturnTag(id)] = "_stamp cmd fun fun_args id jid retcode return success user"
		want["salt/minion/"+id+"/start"] = "_stamp cmd data id pretag tag"
	}
	want["minion_start"] = "_stamp cmd data id pretag tag"
	want["site/deployed"] = "_stamp cmd data id pretag tag"
	for tag, fields := range want {
		data := x.Wait(t, tag)
		var got []string
		for key := range data.All() {
			// A request's time and signature reach the bus or not by release and settings.
			if key != "ts" && key != "sig" {
				got = append(got, value.Str(key))
			}
		}
		if slices.Sort(got); strings.Join(got, " ") != fields {
			t.Errorf("%s has the fields %v, want %s", tag, got, fields)
		}
		if _, err := time.Parse("2006-01-02T15:04:05", strings.TrimSuffix(data.Text("_stamp"), "+00:00")); err != nil {
			t.Errorf("%s: %v", tag, err)
		}
	}
}

// checkKeyDeletion deletes the key of a minion that has stopped. The others are
// told nothing, and must sign in again to read the next job.
func (x *mix) checkKeyDeletion(t *testing.T) {
	gone := x.StartMinion(x.master, fleettest.Impl(t, fleet.Brine), "gone", nil)
	fleettest.Check(t, x.master.WaitKey(t.Context(), "minions", gone.ID))
	fleettest.Check(t, gone.Kill(t.Context()))
	before := len(x.Seen())
	x.key("-d", gone.ID)
	x.Wait(t, "salt/key", "act", "delete", "id", gone.ID)
	// An earlier event does not count: 3006 also rotates each publish_session.
	fleettest.Check(t, x.master.Wait(t.Context(), "a new shared key", func(context.Context) error {
		for _, e := range x.Seen()[before:] {
			if e.Tag == "key" && e.Data.Bool("rotate_aes_key") {
				return nil
			}
		}
		return errors.New("none was announced")
	}))
	x.Reach(t, x.minions...)
	signedIn := map[string]bool{}
	for _, e := range x.Seen()[before:] {
		if e.Tag == "salt/auth" && e.Data.Text("act") == "accept" {
			signedIn[e.Data.Text("id")] = true
		}
	}
	for _, n := range x.minions {
		if !signedIn[n.ID] {
			t.Errorf("%s read a job without signing in again", n)
		}
	}
	x.expectFields(t, x.Run(t, "*", "test.ping"), "return", true)
}

// checkServices has the minions use the master's mine, peers and file server.
func (x *mix) checkServices(t *testing.T) {
	// A file of several pieces, and one of none.
	content := strings.Repeat("0123456789abcde\n", 1<<16+1)
	fleettest.Check(t, fleet.WriteFile(filepath.Join(x.master.FileRoot, "app/large"), content))
	fleettest.Check(t, fleet.WriteFile(filepath.Join(x.master.FileRoot, "app/empty"), ""))
	x.expectFields(t, x.Run(t, "*", "cp.list_master", "base", "app"), "return", value.NewList("app/empty", "app/large"))
	x.expectFields(t, x.Run(t, "*", "cp.get_file_str", "salt://app/empty"), "return", "")
	x.expectFields(t, x.Run(t, "*", "cp.get_file_str", "salt://app/none"), "return", false)
	copies, ids, pings := x.Run(t, "*", "cp.cache_file", "salt://app/large"), value.NewMap(), value.NewMap()
	for _, n := range x.minions {
		local := copies[n.ID].Text("return")
		x.expectFields(t, x.Run(t, "*", "cp.push", local, false, "pushed"), "return", true)
		if got, err := os.ReadFile(filepath.Join(x.master.CacheDir, "minions", n.ID, "files/pushed")); string(got) != content {
			t.Errorf("%s: %d of %d bytes came back: %v", n, len(got), len(content), err)
		}
		ids.Set(n.ID, n.ID)
		pings.Set(n.ID, "hello")
	}
	x.expectFields(t, x.Run(t, "*", "mine.send", "grains.get", "id"), "return", true)
	x.expectFields(t, x.Run(t, "*", "mine.get", "*", "grains.get"), "return", ids)
	x.expectFields(t, x.Run(t, "*", "mine.delete", "grains.get"), "return", true)
	x.expectFields(t, x.Run(t, "*", "mine.get", "*", "grains.get"), "return", value.NewMap())
	x.expectFields(t, x.Run(t, "*", "publish.publish", "*", "test.echo", "hello", "glob", "", 60), "return", pings)
	x.expectFields(t, x.Run(t, "*", "publish.publish", "*", "test.ping"), "return", value.NewMap())
	for id, ret := range x.Run(t, "*", "publish.runner", "test.arg", "hello") {
		if got := ret.Map("return").Strings("args"); !slices.Equal(got, []string{"hello"}) {
			t.Errorf("%s: the runner gave %v", id, ret)
		}
	}
}
