package master

import (
	"database/sql"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

const (
	secret = "open-sesame"
	logins = `
sharedsecret: ` + secret + `
token_expire_user_override: {sharedsecret: [ann]}
external_auth:
  file: {^filename: ROOT/users, ann: [test.ping]}
  sharedsecret:
    ann: [test.ping, {'web*': [{test.echo: {args: [hi]}}]}, '@jobs', {'@wheel': [key.list_all]}]
`
	notAuthenticated = "{'error': {'name': 'AuthenticationError', 'message': 'Authentication error occurred.'}}"
	notAuthorized    = "{'error': {'name': 'AuthorizationError', 'message': 'Authorization error occurred.'}}"
)

func password(user, password string) []any {
	return []any{"eauth", "sharedsecret", "username", user, "password", password}
}

func (r *rig) token(user string, more ...any) string {
	return r.command("mk_token", append(password(user, secret), more...)...).Text("token")
}

func TestTokensAreMadeReadAndRemoved(t *testing.T) {
	r := newRig(t, logins)
	r.write("users", "ann:other\n")
	made := r.command("mk_token", "eauth", "file", "username", "ann", "password", "other", "token_expire", 5)
	r.want(made.Keys(), "['start', 'expire', 'name', 'eauth', 'token']")
	lifetime := func(token *value.Map) int {
		return int(token.Get("expire").(float64) - token.Get("start").(float64) + 0.5)
	}
	r.want(lifetime(made), "43200")
	r.want(r.command("get_token", "token", made.Get("token")), value.Repr(made))
	r.command("rm_token", "token", made.Get("token"))
	r.want(r.command("get_token", "token", made.Get("token")), "{}")

	r.want(lifetime(r.command("get_token", "token", r.token("ann", "token_expire", "60"))), "60")
	r.want(r.command("mk_token", append(password("ann", secret), "token_expire", "nan")...).Map("error").Get("name"), "'SaltInvocationError'")
	brief := r.token("ann", "token_expire", 0.01)
	r.until("the token expires", func() bool { return r.command("get_token", "token", brief).Len() == 0 })

	for want, load := range map[string]*value.Map{
		"''":    value.NewMap("cmd", "mk_token", "eauth", "pam", "username", "ann", "password", secret),
		"False": value.NewMap("cmd", "get_token"),
	} {
		reply := r.handle(r.ctx, must(pack.Encode(value.NewMap("enc", "clear", "version", 3, "load", load))), "test")
		r.want(must(pack.Decode(reply, pack.Limits{})), want)
	}
}

// The rig adds the superuser's key to each command, and it must count for nothing here.
func TestLoginsAreHeldToTheirGrants(t *testing.T) {
	r := newRig(t, logins)
	r.minion("web1")
	r.minion("db1")
	for _, c := range []struct {
		kind, name, badSuffix string
		good, bad, stranger   []any
	}{
		{"token", "Token", "", []any{"token", r.token("ann")}, []any{"token", "0"}, []any{"token", r.token("bob")}},
		{"eauth", "Eauth", " for user ann", password("ann", secret), password("ann", "wrong"), password("bob", secret)},
	} {
		publish := func(who []any, tgt, fun string, arg ...any) *value.Map {
			return r.command("publish", "tgt", tgt, "fun", fun, "arg", value.NewList(arg...), "kwargs", value.NewMap(who...))
		}
		id := publish(c.good, "web1", "test.echo", "hi").Map("load").Text("jid")
		r.want(must(r.store.Job(r.ctx, id)).Load.Get("user"), "'ann'")
		r.want(publish(c.bad, "web1", "test.ping"), notAuthenticated)
		r.want(publish(c.good, "*", "test.echo", "hi"), notAuthorized)
		r.want(publish(c.good, "web1", "test.echo", "bye"), notAuthorized)
		r.want(publish(c.stranger, "web1", "saltutil.find_job"), notAuthorized)

		returns := func(who []any, id string) *value.Map {
			return r.command("job_returns", append(who, "jid", id, "minions", []string{"web1"})...)
		}
		r.want(returns(c.good, id), "{'returns': {}, 'searched': 1}")
		r.want(returns(c.bad, id), notAuthenticated)
		r.want(returns(c.stranger, id), notAuthorized)
		namesake := r.command("publish", "user", "ann", "tgt", "web1", "fun", "pillar.items").Map("load").Text("jid")
		r.want(returns(c.good, namesake), notAuthorized)

		refused := "{'error': {'name': '" + c.name + `AuthenticationError', 'message': 'Authentication failure of type "` + c.kind + `" occurred`
		for cmd, funs := range map[string][2]string{"runner": {"jobs.list_jobs", "manage.up"}, "wheel": {"key.list_all", "key.delete"}} {
			r.want(r.command(cmd, append(c.good, "fun", funs[0])...).Has("tag"), "True")
			r.want(r.command(cmd, append(c.good, "fun", funs[1])...), refused+" for user ann.'}}")
			r.want(r.command(cmd, append(c.bad, "fun", funs[0])...), refused+c.badSuffix+".'}}")
		}
	}
}

func TestSecretsReachNoFileEventOrLog(t *testing.T) {
	r := newRig(t, logins)
	r.minion("web1")
	next, token := r.listen(), r.token("ann")
	for _, who := range [][]any{{"token", token}, password("ann", secret), password("ann", secret+"x")} {
		r.command("publish", "tgt", "*", "fun", "test.ping", "kwargs", value.NewMap(who...))
		r.command("runner", append(who, "fun", "jobs.list_jobs", "kwarg", value.NewMap(who...))...)
		r.command("wheel", append(who, "fun", "key.list_all")...)
	}
	seen := r.logs.String()
	for ended := 0; ended < 4; {
		e := next("")
		if seen += value.Repr(e.Data); strings.HasSuffix(e.Tag, "/ret") {
			ended++
		}
	}
	r.check(filepath.WalkDir(filepath.Join(r.root, "var"), func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			content, _ := os.ReadFile(path) // it may have gone
			seen += string(content)
		}
		return err
	}))
	r.want([]any{strings.Contains(seen, "SQLite format"), strings.Contains(seen, secret), strings.Contains(seen, token)}, "[True, False, False]")
}

func TestSlowBackendHoldsNoCommandsWorker(t *testing.T) {
	var asked atomic.Int64
	answer := make(chan struct{})
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		<-answer
		_, _ = w.Write([]byte(`["@wheel"]`))
	}))
	defer service.Close()
	r := newRig(t, logins+"  rest: {^url: '"+service.URL+"'}\nworker_threads: 3")
	var waiting sync.WaitGroup
	defer waiting.Wait()
	defer close(answer)
	for range 8 {
		waiting.Go(func() {
			r.want(r.command("wheel", "fun", "key.list_all", "eauth", "rest", "username", "bob", "password", "x").Has("tag"), "True")
		})
	}
	r.until("more logins wait than the wheel has workers", func() bool { return asked.Load() == 8 })
	r.want(r.command("wheel", "fun", "key.list_all").Has("tag"), "True")
	r.want(r.command("wheel", "fun", "key.list_all", "token", r.token("ann")).Has("tag"), "True")
}

func TestExpiredTokensAreSwept(t *testing.T) {
	r := newRig(t, logins+"loop_interval: 1")
	r.token("ann", "token_expire", 0.001)
	db := must(sql.Open("sqlite3", must(filepath.Glob(filepath.Join(roster.StateDir(r.cfg), "*.db")))[0]))
	defer db.Close()
	kept := r.token("ann")
	r.until("one token is left", func() bool {
		var n int
		r.check(db.QueryRowContext(r.ctx, "SELECT count(*) FROM tokens").Scan(&n))
		return n == 1
	})
	r.want(r.command("get_token", "token", kept).Get("name"), "'ann'")
}
