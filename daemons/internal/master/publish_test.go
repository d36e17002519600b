package master

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/value"
)

// ping publishes test.ping to everyone, unless the pairs say otherwise.
func (r *rig) ping(pairs ...any) *value.Map {
	return r.command("publish", append([]any{"fun", "test.ping", "tgt", "*"}, pairs...)...)
}

func errorName(reply *value.Map) string { return reply.Map("error").Text("name") }

func TestAJobIsStoredAnnouncedAndSent(t *testing.T) {
	r := newRig(t, "")
	nextJob, nextEvent := r.minion("web").subscribe(), r.listen()
	jid := r.ping("arg", []any{1}, "tgt", "web,db", "tgt_type", "list", "kwargs", value.NewMap("metadata", "note")).Map("load").Text("jid")
	job := must(nextJob())
	r.want([]any{job.Get("fun"), job.Get("arg"), job.Get("metadata"), job.Text("jid") == jid}, "['test.ping', [1], 'note', True]")
	e := nextEvent("salt/job/" + jid + "/new")
	r.want([]any{e.Data.Get("minions"), e.Data.Get("missing")}, "[['web'], ['db']]")
	if stored := must(r.store.Job(r.ctx, jid)); !value.Equal(stored.Load, job) {
		t.Errorf("stored %v, sent %v", stored.Load, job)
	}
}

func TestTargeting(t *testing.T) {
	r := newRig(t, "nodegroups: {front: 'web* and G@os:Debian'}")
	r.minion("web1", "os", "Debian", "ipv4", []any{"192.0.2.1"})
	r.minion("web2", "os", "Fedora", "ipv4", []any{"192.0.2.200"})
	r.minion("db", "os", "Debian", "ipv4", []any{"198.51.100.1"})
	for _, c := range [][3]string{
		{"glob", "web?", "['web1', 'web2']"},
		{"pcre", "(db|web2)$", "['db', 'web2']"},
		{"grain", "os:deb*", "['db', 'web1']"},
		{"ipcidr", "192.0.2.0/25", "['web1']"},
		{"compound", "not ( N@front )", "['db', 'web2']"},
		{"nodegroup", "front", "['web1']"},
		{"glob", "mail*", "[]"},
	} {
		load := r.ping("tgt_type", c[0], "tgt", c[1]).Map("load")
		r.want(load.Get("minions"), c[2])
		if (load.Get("jid") == nil) != (c[2] == "[]") {
			t.Errorf("%v: jid %v", c, load.Get("jid"))
		}
	}
}

func TestBadJobsAreRefusedWithTheCause(t *testing.T) {
	r := newRig(t, "ipc_write_buffer: 400000")
	r.minion("web")
	for cause, pairs := range map[string][]any{
		"job id":           {"jid", "../../x"},
		"function's name":  {"fun", 7},
		"for each":         {"fun", []any{"a.b", "c.d"}},
		"missing":          {"tgt_type", "nodegroup", "tgt", "missing"},
		"range":            {"tgt_type", "range"},
		"ipc_write_buffer": {"arg", []any{strings.Repeat("x", 100000)}},
	} {
		if got := r.ping(pairs...).Map("error").Text("message"); !strings.Contains(got, cause) {
			t.Errorf("want %q in %q", cause, got)
		}
	}
	for job, err := range r.store.Jobs(r.ctx, store.OldestFirst) {
		t.Errorf("stored %v, %v", job, err)
	}
	if reply := r.ping("arg", []any{strings.Repeat("x", 90000)}); reply.Has("error") {
		t.Errorf("a job within the limit: %v", reply)
	}
}

func TestADeletedMinionReadsNoLaterJob(t *testing.T) {
	r := newRig(t, "autoreject_file: ROOT/reject")
	kept, deleted := r.minion("web"), r.minion("db")
	nextKept, nextDeleted := kept.subscribe(), deleted.subscribe()
	r.write("reject", "db")
	r.check(r.roster.Keys.Delete(pki.Accepted, "db"))
	r.check(pki.RequestRotation(r.cfg.CacheDir, r.cfg.ID))
	r.ping("tgt_type", "compound") // goes to every subscriber
	must(nextKept())
	if job, err := nextDeleted(); err == nil {
		t.Errorf("the deleted minion read %v", job)
	}
	if _, err := deleted.Call(r.ctx, "_mine_get", nil); !errors.Is(err, channel.ErrRejected) {
		t.Errorf("its request: %v", err)
	}
	r.until("its data and subscription are gone", func() bool {
		return must(r.roster.Data(r.ctx, store.Grains, "db")) == nil && r.identified() == 1
	})
}

func TestPingOnRotate(t *testing.T) {
	r := newRig(t, "ping_on_rotate: true")
	next := r.minion("web").subscribe()
	r.want(r.minion("db").call("revoke_auth"), "True")
	r.want(must(next()).Get("fun"), "'test.ping'")
	r.want(must(r.roster.Keys.List(pki.Accepted)), "['web']")
}

func TestKeyRevocationCanBeForbidden(t *testing.T) {
	r := newRig(t, "allow_minion_key_revoke: false")
	r.want(r.minion("db").call("revoke_auth"), "False")
	r.want(must(r.roster.Keys.List(pki.Accepted)), "['db']")
}

func TestJobsExpire(t *testing.T) {
	r := newRig(t, "{keep_jobs_seconds: 3600}")
	r.minion("web")
	jid := r.ping().Map("load").Text("jid")
	r.check(r.expire(r.ctx))
	must(r.store.Job(r.ctx, jid))

	r = newRig(t, "{keep_jobs_seconds: 1, loop_interval: 0.05}")
	r.minion("web")
	start := time.Now()
	jid = r.ping().Map("load").Text("jid")
	r.until("the job has expired", func() bool {
		_, err := r.store.Job(r.ctx, jid)
		return errors.Is(err, store.ErrNotFound)
	})
	if time.Since(start) < time.Second {
		t.Error("it expired early")
	}
}

func TestPresenceAndMaxMinions(t *testing.T) {
	r := newRig(t, "{presence_events: true, loop_interval: 0.02, max_minions: 1}")
	next := r.listen()
	r.minion("web").subscribe()
	r.want(next("salt/presence/change").Data.Get("new"), "['web']")
	r.want(next("salt/presence/present").Data.Get("present"), "['web']")
	late := must(channel.NewClient(channel.ClientConfig{ID: "db", Key: minionKey}, r))
	if _, err := late.SignIn(r.ctx); !errors.Is(err, channel.ErrFull) {
		t.Errorf("got %v", err)
	}
	r.want(next("salt/auth").Data.Get("act"), "'full'")
}

func TestAnonymousSubscribersAreKnownByAddress(t *testing.T) {
	subscribers := map[string]bool{"192.0.2.1": true, "127.0.0.1": true}
	for want, own := range map[string][]string{
		"192.0.2.1": {"127.0.0.1", "192.0.2.1"},
		"127.0.0.1": {"127.0.0.1"},
		"":          {"127.0.0.1", "203.0.113.77"},
	} {
		if got, ok := connectedFrom(own, subscribers); ok != (want != "") || ok && got != want {
			t.Errorf("%v: %q, %v", own, got, ok)
		}
	}
}

func TestMinionsWithoutCachedDataAreExpectedOnlyWithoutACache(t *testing.T) {
	for settings, want := range map[string]string{"": "['web']", "minion_data_cache: false": "['new', 'web']"} {
		r := newRig(t, settings)
		r.minion("web", "os", "Debian")
		r.check(r.roster.Keys.Put(pki.Accepted, "new", minionKey.Public().PEM()))
		r.want(r.ping("tgt_type", "grain", "tgt", "os:Debian").Map("load").Get("minions"), want)
	}
}
