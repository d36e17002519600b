package api

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/core/bus"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
	"github.com/brine/brine/netapi"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t testing.TB, settings string) (*config.API, error) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "master"), []byte("id: master\nroot_dir: "+dir+"\n"+settings), 0o600))
	return config.LoadAPI(dir, nil)
}

// A standIn is a master whose minions a, b and c answer at once, and d never.
type standIn struct {
	t       testing.TB
	feed    *feed
	server  *netapi.Server
	session string
	loads   []*value.Map // of the latest request
}

func newStandIn(t testing.TB, rest ...string) *standIn {
	cfg, err := load(t, `
rest_cherrypy: {port: 1, disable_ssl: true, `+strings.Join(rest, ", ")+`}
netapi_enable_clients: [local, local_async, local_batch, local_subset, runner, runner_async, wheel, wheel_async, ssh]
external_auth: {sharedsecret: {ann: ['.*']}}
sharedsecret: pw
timeout: 0.01
gather_job_timeout: 0.01
`)
	must(t, err)
	log := slog.New(slog.DiscardHandler)
	settings, err := serverConfig(cfg, log)
	must(t, err)
	m := &standIn{t: t, feed: &feed{log: log}}
	m.feed.returns.Store(bus.New(bus.Config{}))
	sender := event.NewSender(filepath.Join(t.TempDir(), "none"), 0)
	t.Cleanup(sender.Close)
	m.server, err = netapi.New(&backend{cfg: cfg, log: log, feed: m.feed, sender: sender, quick: m, passwords: m, wheel: m}, settings)
	must(t, err)
	m.session = m.post("/login", "eauth=sharedsecret&username=ann&password=pw").Header().Get("X-Auth-Token")
	return m
}

func (m *standIn) Request(_ context.Context, payload []byte) ([]byte, error) {
	decoded, err := pack.Decode(payload, pack.Limits{})
	if err != nil {
		m.t.Errorf("a command is malformed: %v", err)
		return nil, err
	}
	load := decoded.(*value.Map).Map("load")
	m.loads = append(m.loads, load)
	cmd, credentials := load.Text("cmd"), load
	if cmd == "publish" {
		credentials = load.Map("kwargs")
	}
	if load.Bool("key") || cmd != "mk_token" && !credentials.Has("token") && !credentials.Has("eauth") {
		m.t.Errorf("a command is not in the caller's name: %v", load)
	}
	if load.Text("token") == "bad" {
		return pack.Encode("some exception")
	}
	return pack.Encode(m.answer(cmd, load))
}

func (m *standIn) answer(cmd string, load *value.Map) *value.Map {
	switch cmd {
	case "mk_token", "get_token":
		return value.NewMap("token", "abc", "name", "ann", "eauth", "sharedsecret", "start", 0, "expire", 1<<36)
	case "runner":
		if load.Text("fun") != "never" {
			m.fire("salt/run/2/ret", value.NewMap("jid", "2", "return", load.Get("kwarg")))
		}
		return value.NewMap("tag", "salt/run/2", "jid", "2")
	case "publish":
		minions := []string{"a", "b", "c", "d"}
		if load.Text("tgt_type") == "list" {
			minions = load.Strings("tgt")
		}
		for _, id := range minions {
			ret := value.NewMap("return", value.NewList("f"), "retcode", 0)
			if load.Text("fun") == "fail" {
				ret.Set("retcode", 1)
			}
			if slices.Contains([]string{"a", "b", "c"}, id) && load.Text("fun") != "saltutil.find_job" {
				m.fire("salt/job/1/ret/"+id, ret)
			}
		}
		return value.NewMap("load", value.NewMap("jid", "1", "minions", minions), "server", "brine")
	}
	return value.NewMap("tag", "salt/wheel/3", "data", value.NewMap("jid", "3"))
}

func packed(t testing.TB, tag string, data *value.Map) event.Packed {
	raw, err := pack.Encode(data)
	must(t, err)
	return event.Packed{Tag: tag, Data: raw}
}

func (m *standIn) fire(tag string, data *value.Map) { m.feed.toWaiters(packed(m.t, tag, data)) }

func (m *standIn) serve(r *http.Request) *httptest.ResponseRecorder {
	m.loads = nil
	r.Header.Set("X-Auth-Token", m.session)
	w := httptest.NewRecorder()
	m.server.ServeHTTP(w, r)
	if n := m.feed.returns.Load().Stats().Subscribers; n != 0 {
		m.t.Errorf("%d listeners outlive their request", n)
	}
	return w
}

// post sends a form or, if it begins with a brace, YAML.
func (m *standIn) post(path, body string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if body[0] == '{' {
		r.Header.Set("Content-Type", "text/yaml")
	}
	return m.serve(r)
}

// lowstates gives a part of the answer to each request.
var lowstates = []struct {
	body   string
	status int
	part   string
}{
	{"client=local&tgt=*&fun=f", 200, `"c": ["f"], "d": "Minion did not return.`},
	{"client=local&tgt=*&fun=f&full_return=False", 200, `{"a": ["f"]`},
	{"client=local&tgt=*&fun=f&full_return=True", 200, `{"a": {"ret": ["f"], "retcode": 0}`},
	{"{client: local, tgt: [], tgt_type: list, fun: f}", 200, `{"return": [{}]}`},
	{"{client: local_async, tgt: '*', fun: f, key: k, user: root, auth_list: ['.*']}", 200, `{"jid": "1", "minions": ["a", "b", "c", "d"]}`},
	{"client=local_batch&tgt=*&fun=f&batch=50%&batch_wait=0.01", 200, `[{"a": ["f"]}, {"b": ["f"]}, {"c": ["f"]}]`},
	{"client=local_batch&tgt=*&fun=fail&batch=1&failhard=true", 200, `[{"a": ["f"]}]`},
	{"client=local_batch&tgt=*&fun=f&raw=true", 200, `"tag": "salt/job/1/ret/c"`},
	{"client=local_subset&tgt=*&fun=other", 200, `{"return": [{}]}`},
	{"{client: local_subset, tgt: [a, d], tgt_type: list, fun: f}", 200, `[{"a": ["f"]}]`},
	{"{client: runner, fun: f, arg: ['1', a=2], kwarg: {b: 3}, c: 4, password: p, __user__: root}", 200, `{"arg": [1], "kwarg": {"a": 2, "b": 3, "c": 4}}`},
	{"client=runner&fun=never&timeout=0.01", 504, "may still be running"},
	{"client=runner_async&fun=never", 200, `{"tag": "salt/run/2", "jid": "2"}`},
	{"client=wheel_async&fun=f&key=k&cmd=publish", 200, `{"tag": "salt/wheel/3", "jid": "3"}`},
	{"client=ssh&tgt=*&fun=f", 400, "ssh client is not implemented"},
	{"client=local&tgt=*", 400, "The field fun"},
	{"client=local&tgt=*&fun=f&timeout=soon", 400, "The field timeout"},
	{"client=local&tgt=*&fun=f&kwarg=1", 400, "The field kwarg"},
	{"client=local_batch&tgt=*&fun=f&batch=0", 400, "The field batch"},
	{"{client: local, tgt: '*', fun: f, arg: &a [*a]}", 400, "Invalid YAML"},
	{"{a: &a [" + strings.Repeat("x", 1000) + "], b: &b [" + strings.Repeat("*a,", 50) + "], c: [" + strings.Repeat("*b,", 50) + "]}", 400, "too large"},
	{"{client: wheel, fun: f, arg: " + strings.Repeat("[", 200) + strings.Repeat("]", 200) + "}", 400, "nests deeper"},
}

func TestClients(t *testing.T) {
	m := newStandIn(t)
	for _, c := range lowstates {
		if w := m.post("/", c.body); w.Code != c.status || !strings.Contains(w.Body.String(), c.part) {
			t.Errorf("%.100s: want %d and %s; got %d %s", c.body, c.status, c.part, w.Code, w.Body)
		}
	}
}

// The stand-in itself fails a command that lacks credentials; this shows that it met each kind.
func TestWaitingIsDoneInTheCallersName(t *testing.T) {
	m := newStandIn(t)
	m.post("/run", "client=local_batch&tgt=*&fun=f&batch=2&eauth=sharedsecret&username=ann&password=pw")
	var sent []string
	for _, load := range m.loads {
		sent = append(sent, load.Text("cmd")+" "+load.Text("fun")+" "+value.Str(load.Get("tgt")))
	}
	want := []string{"publish test.ping *", "publish saltutil.find_job ['d']", "job_returns  None", "publish f ['a', 'b']", "publish f ['c']"}
	if sent = slices.Compact(sent); !slices.Equal(sent, want) {
		t.Errorf("sent %q", sent)
	}
}

func TestAMastersFaultIsNotARefusal(t *testing.T) {
	if w := newStandIn(t).serve(httptest.NewRequest(http.MethodGet, "/ws/bad", nil)); w.Code != http.StatusServiceUnavailable {
		t.Errorf("%d %s", w.Code, w.Body)
	}
}

func TestAWaiterGetsOnlyWhatConcernsIt(t *testing.T) {
	m, in, jid := newStandIn(t), new(interest), "1"
	listener, err := m.feed.listen(in)
	must(t, err)
	m.fire("salt/job/0/ret/early", value.NewMap())
	in.jid.Store(&jid)
	m.fire("salt/job/2/ret/other", value.NewMap())
	m.fire("salt/job/1/new", value.NewMap())
	m.fire("salt/job/3/ret/asked", value.NewMap("fun", "saltutil.find_job"))
	m.fire("salt/job/1/ret/own", value.NewMap())
	for _, want := range []string{"early", "asked", "own"} {
		if e, err := listener.Next(t.Context()); err != nil || !strings.HasSuffix(e.Tag, want) {
			t.Fatalf("want %s; got %s, %v", want, e.Tag, err)
		}
	}
	m.feed.returns.Load().Close()
	if _, err := listener.Next(t.Context()); !errors.Is(err, event.ErrLost) {
		t.Errorf("after the bus is lost: %v", err)
	}
}

func TestSettings(t *testing.T) {
	const plain = "port: 1, disable_ssl: true, "
	build := func(settings string) (*config.API, netapi.Config, error) {
		cfg, err := load(t, "rest_cherrypy: {"+settings+"}")
		if err != nil {
			return nil, netapi.Config{}, err
		}
		c, err := serverConfig(cfg, nil)
		return cfg, c, err
	}
	for settings, want := range map[string]string{
		"":                                       "port must be set",
		"port: 1":                                "ssl_crt and ssl_key",
		"port: 1, ssl_crt: none, ssl_key: none":  "the certificate",
		plain + "webhook_disable_auth: 'False'":  "webhook_disable_auth: expected True or False",
		plain + "authorized_ips: [10.0.0.0/8]":   "not an IP address",
		plain + "api_acl: {user: {ann: ['*']}}":  "api_acl",
		plain + "api_acl: {users: {ann: [web]}}": "ann",
	} {
		if _, _, err := build(settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", settings, err)
		}
	}
	cfg, c, err := build(plain + "authorized_ips: 10.0.0.1, api_acl: {users: {ann: [10.0.0.2], '*': [10.0.0.1]}}, log_error_file: x")
	must(t, err)
	one, two := netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("10.0.0.2")
	if !c.Allow(one) || c.Allow(two) || c.AllowUser("ann", one) || !c.AllowUser("ann", two) || !c.AllowUser("bo", one) || c.AllowUser("bo", two) {
		t.Error("the lists of addresses are misread")
	}
	if !slices.ContainsFunc(cfg.Notices, func(n config.Notice) bool { return n.Setting == "rest_cherrypy:log_error_file" }) {
		t.Errorf("notices: %v", cfg.Notices)
	}
	if !strings.HasSuffix(cfg.PidFile, "/salt-api.pid") || !strings.HasSuffix(cfg.LogFile, "/salt/api") {
		t.Errorf("it would share the master's files: %s, %s", cfg.PidFile, cfg.LogFile)
	}
}

// FuzzHandler sends any request through the routes, the codecs and the clients.
// None may be a fault, keep a listener, or reach the master in another's name.
func FuzzHandler(f *testing.F) {
	for _, c := range lowstates {
		f.Add("POST", "/", "application/x-www-form-urlencoded", "", c.body)
		f.Add("POST", "/run", "text/yaml", "application/x-yaml", c.body)
	}
	for _, path := range []string{"/login", "/token", "/keys", "/minions", "/hook/a", "/jobs/1", "/events", "/ws/abc", "/stats", "/static/../x"} {
		f.Add("POST", path, "application/json", "*/*", `{"eauth": "e", "username": "u", "password": "p", "mid": "m", "tgt": "*", "fun": "f"}`)
		f.Add("GET", path, "", "application/*;q=0.5", "")
	}
	m := newStandIn(f)
	f.Fuzz(func(t *testing.T, method, path, contentType, accept, body string) {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		r, err := http.NewRequestWithContext(ctx, method, "/", strings.NewReader(body))
		if err != nil || strings.Contains(path, "logout") { // which would end the session for later inputs
			return
		}
		r.URL.Path, r.URL.RawQuery, _ = strings.Cut(path, "?")
		r.Header.Set("Content-Type", contentType)
		r.Header.Set("Accept", accept)
		m.t = t
		if w := m.serve(r); w.Code == http.StatusInternalServerError {
			t.Errorf("%d %s", w.Code, w.Body)
		}
	})
}
