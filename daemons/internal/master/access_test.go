package master

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/value"
)

// as returns the credentials of a user in publisher_acl, followed by more pairs.
func (r *rig) as(name string, pairs ...any) []any {
	return append([]any{"user", name, "key", must(os.ReadFile(filepath.Join(r.cfg.CacheDir, "."+name+"_key")))}, pairs...)
}

func TestClearCommandsNeedAKey(t *testing.T) {
	r := newRig(t, "")
	r.minion("web")
	for _, pairs := range [][]any{{"key", "guess"}, {"key", nil}, {"key", ""}, {"key", nil, "kwargs", value.NewMap("token", "../.root_key")}} {
		r.want(errorName(r.ping(pairs...)), "'AuthenticationError'")
		for _, cmd := range []string{"runner", "wheel"} {
			if reply := r.command(cmd, append(pairs, "fun", "key.list_all")...); !reply.Has("error") {
				t.Errorf("%s with %v: %v", cmd, pairs, reply)
			}
		}
	}
	// Nothing meant for minions, and nothing internal, answers in clear.
	for _, cmd := range []string{"_return", "_pillar", "_serve_file", "_send_pub", "_prep_auth_info", "minion_pub"} {
		r.want(r.command(cmd), "{}")
	}
}

// The account "daemon" exists on every Unix, and tests never run as it.
func TestPublisherACL(t *testing.T) {
	r := newRig(t, `
publisher_acl:
  daem*: [test.ping, {'web*': [cmd.run]}, {'G@role:db': [{pkg.install: {args: [vim]}}]}]
publisher_acl_blacklist: {modules: [system.*], users: [sudo_intern]}
sudo_acl: true`)
	nextJob := r.minion("web1", "role", "db").subscribe()
	r.minion("db")
	allowed, denied := "''", "'AuthorizationError'"
	r.want(errorName(r.ping(r.as("daemon", "fun", "cmd.run", "tgt", "role:db", "tgt_type", "grain")...)), allowed)
	job := must(nextJob())
	r.want([]any{job.Get("tgt_type"), job.Get("tgt"), job.Get("user")}, "['list', ['web1'], 'daemon']")
	for _, c := range []struct {
		pairs []any
		want  string
	}{
		{r.as("daemon"), allowed},
		{r.as("daemon", "fun", "cmd.run"), denied},
		{r.as("daemon", "fun", "cmd.run", "tgt", "matches-nobody"), denied},
		{r.as("daemon", "fun", []any{"test.ping", "cmd.run"}, "arg", []any{[]any{}, []any{}}), denied},
		{r.as("daemon", "fun", []any{"saltutil.find_job", "cmd.run"}, "arg", []any{[]any{}, []any{}}), denied},
		{r.as("daemon", "fun", "saltutil.find_job"), allowed},
		{r.as("daemon", "fun", "pkg.install", "tgt", "web1", "arg", []any{"vim"}), allowed},
		{r.as("daemon", "fun", "pkg.install", "tgt", "web1", "arg", []any{"emacs"}), denied},
		{r.as("daemon", "fun", "cmd.run", "user", r.superuser), "'AuthenticationError'"},
		{r.as("daemon", "fun", "cmd.run", "user", "sudo_anyone"), denied},
		{r.as("daemon", "fun", "cmd.run", "user", nil), denied},
		{[]any{"user", "sudo_daemon"}, allowed},
		{[]any{"user", "sudo_daemon", "fun", "cmd.run"}, denied},
		{[]any{"user", "sudo_intern"}, denied},
		{[]any{"fun", "system.reboot"}, denied},
	} {
		if got := value.Repr(errorName(r.ping(c.pairs...))); got != c.want {
			t.Errorf("%s: got %s, want %s", value.Repr(value.Of(c.pairs)), got, c.want)
		}
	}
	for _, cmd := range []string{"runner", "wheel"} {
		if reply := r.command(cmd, r.as("daemon", "fun", "key.list_all")...); !reply.Has("error") {
			t.Errorf("%s without a grant: %v", cmd, reply)
		}
	}
}

func TestCredentialsAreNeverKept(t *testing.T) {
	r := newRig(t, "")
	nextJob, nextEvent := r.minion("web").subscribe(), r.listen()
	r.ping("key", "SECRET", "jid", "1")
	r.ping("jid", "2", "kwargs", value.NewMap("token", "SECRET"))
	r.ping("password", "SECRET", "kwargs", value.NewMap("password", "SECRET"))
	seen := []any{must(nextJob()), nextEvent("salt/job/").Data, nextEvent("salt/job/").Data, r.logs.String()}
	for job, err := range r.store.Jobs(r.ctx, store.OldestFirst) {
		r.check(err)
		seen = append(seen, job.Load)
	}
	if text := value.Repr(value.Of(seen)); len(seen) != 5 || strings.Contains(text, "SECRET") || strings.Contains(text, string(r.userKeys[r.superuser])) {
		t.Errorf("seen: %s", text)
	}
}

// A client takes every return under its job's id for its own.
func TestARestrictedUserCannotJoinAnothersJob(t *testing.T) {
	r := newRig(t, "publisher_acl: {daemon: [test.ping]}")
	r.minion("web")
	own, others := r.ping(r.as("daemon")...).Map("load").Get("jid"), r.ping().Map("load").Get("jid")
	r.want(errorName(r.ping(r.as("daemon", "jid", others)...)), "'AuthorizationError'")
	r.want(r.ping(r.as("daemon", "jid", own)...).Map("load").Get("jid") == own, "True")
	r.want(r.ping("jid", own).Map("load").Get("jid") == own, "True")
}
