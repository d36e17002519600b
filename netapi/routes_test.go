package netapi

import (
	"crypto/tls"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/brine/brine/framing/value"
)

const form = "Content-Type: application/x-www-form-urlencoded"

func TestRoutes(t *testing.T) {
	r := newRig(t, Config{})
	r.call("GET /", "").want(200, "'return': 'Welcome'", "application/json")
	r.call("GET /login/", "").want(200, "Please log in", "Www-Authenticate: Session")
	r.call("GET /<b>", "").want(404, "'/&lt;b&gt;' was not found")
	r.call("GET /app", "").want(404)
	r.call("PUT /run", "").want(405, "Allow: ")
	r.call("GET /", "x").want(400, "takes no body")
	r.call("POST /", `[{"fun": "a", "token": "f00"}, {"fun": "b"}]`, auth).
		want(200, "[{'fun': 'a', 'token': 'abc1'}, {'fun': 'b', 'token': 'abc1'}]", "Cache-Control: private")
	r.call("POST /", `{"fun": "break"}`, auth).want(500, "An unexpected error occurred", "!private detail")
	r.call("POST /run", `{"fun": "a"}`, auth).want(200, "[{'fun': 'a'}]")
	r.call("POST /run", `{"token": "../key"}`).want(401, "Invalid token")
	r.call("POST /run", `{"token": null, "eauth": "file"}`).want(401, "Invalid token")
	r.call("POST /token", `{"username": "a", "password": "secret", "eauth": "file"}`).want(200, "[{'token': 'abc2'")
	r.call("POST /token", `{"username": "a"}`).want(400, "Require")
	r.call("GET /minions", "", auth).want(200, "'tgt': '*', 'fun': 'grains.items'")
	r.call("GET /minions/web", "", auth).want(200, "'tgt': 'web'")
	r.call("GET /minions?mid=web", "", auth).want(200, "'tgt': 'web'")
	r.call("GET /minions?id=web", "", auth).want(404, "Unexpected query string parameters: id")
	r.call("POST /minions", `{"client": "wheel"}`, auth).want(202, "local_async", "'href': '/jobs/7'")
	r.call("GET /jobs", "", auth).want(200, "jobs.list_jobs")
	r.call("GET /jobs/7", "", auth).want(200, "'info': [{", "'jid': '7'", "'return': [{'one': True}]")
	r.call("GET /keys", "", auth).want(200, "key.list_all")
	r.call("GET /keys/web", "", auth).want(200, "key.finger", "'match': 'web'")
	r.call("POST /keys", `{"mid": "a\"b"}`).want(200, "minion.pem", "PRIVATE", `filename="saltkeys-a%22b.tar"`)
	r.call("POST /keys", `{"mid": "taken"}`).want(409)
	r.call("POST /keys", `{"force": true}`).want(400, "mid")
	r.call("GET /stats", "", auth).want(200, "'Total Requests': 26")
}

func TestEveryGuardedRouteNeedsASession(t *testing.T) {
	r, other := newRig(t, Config{}), newRig(t, Config{})
	for _, line := range []string{"POST /", "POST /logout", "GET /minions", "POST /minions", "GET /jobs/1", "POST /jobs",
		"GET /keys", "POST /hook/a", "GET /stats", "GET /events", "GET /ws"} {
		for _, id := range []string{"", "zz", "00", r.session[2:], other.session} {
			r.call(line, "", "X-Auth-Token: "+id).want(401)
		}
	}
	r.call("POST /", "[]", "X-Auth-Token: abc1").want(401)
	r.fake.with(func() {
		if r.fake.ran+len(r.fake.fired) != 0 {
			t.Error("something was done for a stranger")
		}
		clear(r.fake.tokens)
	})
	for _, line := range []string{"POST /hook", "GET /stats", "GET /events", "GET /ws"} {
		r.call(line, "", auth).want(401, "no such token")
	}
}

func TestBodies(t *testing.T) {
	r := newRig(t, Config{})
	r.call("POST /run", "z=a+b%26&arg=1&batch=25%&e=&l=1&l=2&kwarg=k", form).
		want(200, "{'z': 'a b&', 'arg': ['parsed 1'], 'batch': '25%', 'l': ['1', '2'], 'kwarg': 'parsed k'}")
	r.call("POST /run", `{"a": "b"}`, "Content-Type: Text/Plain; charset=utf-8").want(200, "'a': 'b'")
	r.call("POST /run", "{", "Content-Type: text/yaml").want(400, "Invalid YAML document")
	r.call("POST /run", "{").want(400, "Invalid JSON document")
	r.call("POST /run", "\xff", form).want(400, "UTF-8")
	r.call("POST /run", "a", "Content-Type: image/png").want(406, "Content type not supported")
	r.call("POST /run", "").want(400, "Lowstates must be a list")
	r.call("POST /run", `[{}, 1]`).want(400, "Lowstate 2")
	r.call("POST /login", `[]`).want(400)
	r.dial().write("POST /run HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n[]\r\n0\r\n\r\n").answer().want(200, "[]")
}

func TestNegotiation(t *testing.T) {
	r := newRig(t, Config{})
	for accept, want := range map[string]string{
		"*/*": jsonType, "application/*": jsonType, "*/*, application/x-yaml": yamlType,
		"application/x-yaml;q=0.1, application/json;q=0.2": jsonType, "application/json;q=0, application/x-yaml;q=0.1": yamlType,
	} {
		r.call("GET /", "", "Accept: "+accept).want(200, "Content-Type: "+want)
	}
	r.call("POST /run", `{"fun": "a"}`, "Accept: text/html").want(406)
	r.call("POST /run", `{"fun": "a"}`, "Accept: "+yamlType).want(200, "yaml {")
	r.fake.with(func() {
		if r.fake.ran != 1 {
			t.Errorf("%d jobs ran; one whose result is not acceptable must not", r.fake.ran)
		}
	})
}

func TestLoginAndLogout(t *testing.T) {
	for _, keeps := range []bool{false, true} {
		r := newRig(t, Config{})
		r.fake.with(func() { r.fake.keeps = keeps })
		r.call("POST /login", `{"password": "no"}`).want(401, "!Set-Cookie")
		got := r.call("POST /login", "username=bo&password=secret", form).
			want(200, "'user': 'bo'", "'perms': ['.*']", "HttpOnly", "SameSite=Lax", "!'abc2'")
		cookie := "Cookie: session_id=" + got.header.Get(tokenHeader)
		r.call("GET /jobs", "", cookie).want(200, "abc2")
		r.call("GET /jobs", "", cookie, auth).want(200, "abc1")
		r.call("POST /logout", "", cookie).want(200, "cleared", "Max-Age=0")
		for _, line := range []string{"GET /jobs", "GET /stats", "GET /events"} {
			r.call(line, "", cookie).want(401)
		}
		r.call("GET /jobs", "", auth).want(200)
		r.stop()
		if remembered := len(r.sessions.ended) > 0; remembered != keeps {
			t.Errorf("the master keeps the token: %v; the session is remembered: %v", keeps, remembered)
		}
	}
}

func TestEndedSessionsAreBoundedAndStayEnded(t *testing.T) {
	s := newSessions()
	issue := func(lifetime time.Duration) string {
		return s.issue(Token{Data: value.NewMap("token", "ab", "expire", time.Now().Add(lifetime).Unix())})
	}
	stands := func(id string) bool { _, ok := s.open(id); return ok }
	bystander, first := issue(time.Hour), issue(time.Hour)
	s.issued = maxEnded + 10
	endMany := func(from, to uint64, expiry time.Time) {
		for serial := from; serial < to; serial++ {
			s.end(session{serial: serial, expiry: expiry})
		}
	}
	endMany(2, 4, time.Unix(1, 0))
	endMany(1, 2, time.Now().Add(time.Hour))
	endMany(4, maxEnded+3, time.Now().Add(time.Hour))
	if len(s.ended) != maxEnded || !stands(bystander) || stands(first) {
		t.Fatalf("at the limit: %d are remembered, and the bystander stands: %v", len(s.ended), stands(bystander))
	}
	endMany(maxEnded+3, maxEnded+4, time.Now().Add(time.Hour))
	if len(s.ended) != 0 || stands(first) || !stands(issue(time.Hour)) || stands(issue(-time.Hour)) {
		t.Error("past the limit, only sessions that are new and unexpired may stand")
	}
}

func TestHook(t *testing.T) {
	r := newRig(t, Config{})
	r.call("POST /hook/a/b/", `{"n": true}`, auth, "Cookie: session_id=x", "X-Sig: s", "Remote-Addr: 192.0.2.1").want(200, "'success': True")
	r.call("POST /hook/a%0A%0Ab", "", auth).want(400, "control characters")
	r.stop()
	want := `{'body': '{"n": true}', 'post': {'n': True}, 'headers': {'Host': 'api', 'Content-Length': '11', ` +
		`'Content-Type': 'application/json', 'Remote-Addr': '127.0.0.1', 'X-Sig': 's'}}`
	if fired := r.fake.fired; len(fired) != 1 || fired[0].Tag != "salt/netapi/hook/a/b" || fired[0].Data.String() != want {
		t.Errorf("fired %v", fired)
	}
}

func TestSettingsThatMoveOrOpenRoutes(t *testing.T) {
	r := newRig(t, Config{Prefix: "/api/", HookPath: "in", OpenHook: true, OpenStats: true, NoSessions: true})
	r.call("GET /api", "").want(200)
	r.call("POST /api/in/x", "").want(200)
	r.call("GET /api/stats", "").want(200)
	for _, line := range []string{"GET /", "GET /apistats", "POST /api/hook", "POST /api/login", "GET /api/jobs"} {
		r.call(line, "").want(404)
	}
	for _, cfg := range []Config{{HookPath: "/run"}, {HookPath: "/"}, {AppPath: "/hook/x"}, {AppPath: "/:id"}, {StaticPath: "/.."}} {
		if _, err := New(nil, cfg); err == nil {
			t.Errorf("took the paths %q %q %q", cfg.HookPath, cfg.AppPath, cfg.StaticPath)
		}
	}
}

func TestAddressesAndUsers(t *testing.T) {
	r := newRig(t, Config{Allow: func(a netip.Addr) bool { return !a.IsLoopback() }})
	r.call("GET /", "", "Remote-Addr: 192.0.2.1", "X-Forwarded-For: 192.0.2.1").want(403, "Bad IP")

	r = newRig(t, Config{AllowUser: func(user string, a netip.Addr) bool { return user == "ann" && a.IsLoopback() }})
	for _, line := range []string{"POST /login", "POST /token", "POST /run", "POST /keys"} {
		r.call(line, "eauth=file&password=secret&mid=m&username=ann", form).want(200)
		r.call(line, "eauth=file&password=secret&mid=m&username=bo", form).want(401)
	}
}

func TestCORS(t *testing.T) {
	const origin = "Origin: https://gui.example"
	r := newRig(t, Config{Origins: []string{"https://gui.example"}})
	r.call("OPTIONS /minions", "", origin, "Access-Control-Request-Method: POST").
		want(200, "Allow-"+origin, "Allow-Credentials: true", "Allow-Methods: GET, POST")
	r.call("OPTIONS /", "", "Access-Control-Request-Method: PUT").want(200, "!Allow-Methods")
	r.call("GET /jobs", "", "Origin: https://other.example").want(401, "Allow-Origin: *", "!Credentials")
	newRig(t, Config{Origins: []string{"*", "https://gui.example"}}).call("GET /", "", origin).want(200, "Allow-Origin: *", "!Credentials")
}

func TestFilesStayInTheirFolder(t *testing.T) {
	dir := t.TempDir()
	static := filepath.Join(dir, "static")
	must(t, os.MkdirAll(filepath.Join(static, "sub"), 0o755))
	for name, text := range map[string]string{"app.html": "the app", "icon": "the icon", "private": "SECRET", "static/sub/a.css": "a {}"} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	must(t, os.Symlink("../private", filepath.Join(static, "out")))
	must(t, os.Symlink("sub/a.css", filepath.Join(static, "in")))
	must(t, syscall.Mkfifo(filepath.Join(static, "pipe"), 0o644))
	r := newRig(t, Config{App: filepath.Join(dir, "app.html"), Favicon: filepath.Join(dir, "icon"), Static: static})
	modified := r.call("GET /static/sub/a.css", "").want(200, "a {}", "text/css").header.Get("Last-Modified")
	r.call("GET /static/sub/a.css", "", "If-Modified-Since: "+modified).want(304)
	r.call("GET /static/in", "").want(200, "a {}")
	for _, name := range []string{"../private", "%2e%2e/private", "..%2fprivate", "sub/../../private", dir + "/private", "out", "pipe", "sub", "", "a%00"} {
		r.call("GET /static/"+name, "", "Accept: text/html").want(404, "!SECRET")
	}
	r.call("GET /favicon.ico", "").want(200, "the icon")
	r.call("GET /app/a/b", "").want(200, "the app")
	r.call("GET /jobs", "", "Accept: text/html,*/*;q=0.8").want(200, "the app")
	r.call("GET /", "", "Accept: */*").want(200, "Welcome")
	r.call("POST /run", "[]", "Accept: text/html,*/*;q=0.8").want(200, "!the app")
}

func TestAccessLogHoldsNoToken(t *testing.T) {
	var log strings.Builder
	r := newRig(t, Config{AccessLog: &log})
	c := r.dial()
	c.send("GET /ws/f00d", "").answer().want(401)
	c.send("GET /events?token=f00d", "").answer().want(400)
	r.stop()
	if got := log.String(); strings.Contains(got, "f00d") || !strings.Contains(got, `"GET /ws HTTP/1.1" 401`) || strings.Count(got, "\n") != 2 {
		t.Error(got)
	}
}

func TestTLS(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // of a certificate, and a client that trusts it
	defer lender.Close()
	r := newRig(t, Config{TLS: &tls.Config{Certificates: lender.TLS.Certificates}})
	resp, err := lender.Client().Post("https://"+r.addr+"/login", jsonType, strings.NewReader(`{"password": "secret"}`))
	must(t, err)
	defer resp.Body.Close()
	if cookies := resp.Cookies(); len(cookies) != 1 || !cookies[0].Secure {
		t.Errorf("cookies: %v", cookies)
	}
	r.call("GET /", "").want(400, "HTTPS")
}

func TestOtherOriginsNeitherUseNorSetTheCookie(t *testing.T) {
	const cookie, other, login = "Cookie: session_id=SESSION", "Origin: https://other.example", "username=bo&password=secret"
	r := newRig(t, Config{Origins: []string{"https://gui.example"}})
	for _, from := range []string{other, "Origin: http://api:81", "Origin: null", "Sec-Fetch-Site: same-site"} {
		for _, line := range []string{"POST /", "POST /minions", "POST /jobs", "POST /hook/a", "POST /logout"} {
			r.call(line, "fun=a", form, cookie, from).want(403, "cors_origin")
		}
		r.call("POST /login", login, form, from).want(200, tokenHeader, "!Set-Cookie")
	}
	for _, from := range []string{"Origin: https://gui.example", "Origin: http://api", "Origin: https://proxy.example\r\nSec-Fetch-Site: same-origin"} {
		r.call("POST /", "fun=a", form, cookie, from).want(200)
		r.call("POST /login", login, form, from).want(200, "Set-Cookie")
	}
	r.call("POST /", "fun=a", form, auth, cookie, other).want(200)
}
