package master

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/api"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/daemons/internal/yaml"
)

const (
	asJSON = "Content-Type: application/json"
	asYAML = "Content-Type: text/yaml\nAccept: application/x-yaml"
	asForm = "Content-Type: application/x-www-form-urlencoded"
	// An empty X-Auth-Token or Cookie is given the role's session.
	inSession = "\nX-Auth-Token: "
	upgrade   = "Connection: Upgrade\nUpgrade: websocket\nSec-WebSocket-Version: 13\nSec-WebSocket-Key: MDEyMzQ1Njc4OWFiY2RlZg=="
)

type httpRequest struct{ line, headers, body string }

// goodHTTPRequests has each route and client as it is meant to be used, and a part of its answer.
var goodHTTPRequests = []struct {
	role role
	httpRequest
	answer string
}{
	{asStranger, httpRequest{"GET /", "Accept: application/*;q=0.5", ""}, "Welcome"},
	{asStranger, httpRequest{"OPTIONS /login", "Origin: http://a\nAccess-Control-Request-Method: POST", ""}, "200 "},
	{asStranger, httpRequest{"GET /static/a/init.sls", "Range: bytes=2-7", ""}, "filler"},
	{asStranger, httpRequest{"GET /static/../bait/top.sls", "", ""}, "404 "},
	{asStranger, httpRequest{"GET /app/a", "", ""}, "base:"},
	{asStranger, httpRequest{"GET /jobs/1", "Cookie: session_id=00", ""}, "401 "},
	{asStranger, httpRequest{"GET /events", "X-Auth-Token: 00", ""}, "401 "},
	{asStranger, httpRequest{"POST /hook/a", asJSON, `{"a": 1}`}, "401 "},
	{asStranger, httpRequest{"POST /run", asJSON, `[{"client": "local", "tgt": "*", "fun": "test.ping", "token": "00", "key": "$KEY"}]`}, "401 "},
	{asStranger, httpRequest{"POST /run", asYAML, `{"client": "runner", "fun": "cache.pillar", "token": "00"}`}, "401 "},
	{asStranger, httpRequest{"POST /login", asJSON, `{"eauth": "sharedsecret", "username": "boss", "password": "guess"}`}, "401 "},
	{asUser, httpRequest{"POST /", asJSON + inSession, `{"client": "local", "tgt": "web", "fun": "test.echo", "arg": ["hello"], "kwarg": {"a": 1}}`}, "200 "},
	{asUser, httpRequest{"POST /", asForm + "\nCookie: ", "client=local_async&tgt=web&fun=test.echo&arg=[1]&arg=a=b"}, `["web"]`},
	{asUser, httpRequest{"POST /run", asJSON, `{"client": "runner", "fun": "test.arg", "arg": ["1"], "a": 2, "token": "$TOKEN", "timeout": 60}`}, `{"a": 2}`},
	{asUser, httpRequest{"GET /keys", inSession, ""}, `["db", "web"]`},
	{asUser, httpRequest{"GET /minions/db", inSession, ""}, "401 "},
	{asUser, httpRequest{"POST /hook/a/b", asYAML + inSession, `{"a": [1]}`}, "success"},
	{asUser, httpRequest{"POST /logout", inSession, ""}, "cleared"},
	{asAdmin, httpRequest{"POST /login", asForm, "eauth=sharedsecret&username=boss&password=$PASSWORD"}, "@wheel"},
	{asAdmin, httpRequest{"POST /token", asJSON, `[{"eauth": "sharedsecret", "username": "boss", "password": "$PASSWORD"}]`}, "expire"},
	{asAdmin, httpRequest{"POST /keys", asJSON, `{"mid": "new", "token": "$TOKEN"}`}, "not fuzzed"},
	{asAdmin, httpRequest{"POST /", asJSON + inSession, `{"client": "local", "tgt": ["web", "db"], "tgt_type": "list", "fun": ["a", "b"], "arg": [[], []], "full_return": true}`}, "no_return"},
	{asAdmin, httpRequest{"POST /", asYAML + inSession, `{"client": "local_batch", "tgt": "web", "fun": "f", "batch": "50%", "raw": true}`}, "200 "},
	{asAdmin, httpRequest{"POST /", asJSON + inSession, `{"client": "local_subset", "tgt": "web", "fun": "f", "sub": 1}`}, "200 "},
	{asAdmin, httpRequest{"POST /", asJSON + inSession, `{"client": "runner_async", "fun": "manage.status", "tgt": "web"}`}, "salt/run/"},
	{asAdmin, httpRequest{"POST /", asYAML + inSession, `{"client": "runner", "fun": "pillar.show_pillar", "kwarg": {"minion": "web"}, "full_return": true}`}, "role: web"},
	{asAdmin, httpRequest{"POST /", asJSON + inSession, `{"client": "runner", "fun": "event.send", "arg": ["a", {"b": 1}]}`}, "[true]"},
	{asAdmin, httpRequest{"POST /", asJSON + inSession, `{"client": "wheel", "fun": "key.finger", "match": "*"}`}, `"web": "`},
	{asAdmin, httpRequest{"POST /", asJSON + inSession, `{"client": "wheel_async", "fun": "key.reject", "arg": ["new"]}`}, "salt/wheel/"},
	{asAdmin, httpRequest{"POST /minions", asJSON + inSession, `[{"tgt": "role:web", "tgt_type": "grain", "fun": "f", "jid": "2", "metadata": {"a": 1}}]`}, "/jobs/2"},
	{asAdmin, httpRequest{"GET /minions?mid=web", inSession, ""}, `"web"`},
	{asAdmin, httpRequest{"GET /jobs", inSession, ""}, "StartTime"},
	{asAdmin, httpRequest{"GET /jobs/1", "Accept: application/x-yaml" + inSession, ""}, "db: "},
	{asAdmin, httpRequest{"GET /keys/web", inSession, ""}, `"web": "`},
	{asAdmin, httpRequest{"GET /stats", inSession, ""}, "200 "},
	{asAdmin, httpRequest{"GET /events", "X-Auth-Token: $TOKEN", ""}, "200 "},
	{asAdmin, httpRequest{"GET /ws/$TOKEN", upgrade, ""}, "101 "},
}

// FuzzAPI sends HTTP requests through salt-api to a whole master.
func FuzzAPI(f *testing.F) {
	for _, good := range goodHTTPRequests {
		f.Add(uint8(good.role), good.line, good.headers, good.body, []byte{})
	}
	all := newSites(f)
	f.Fuzz(func(t *testing.T, who uint8, line, headers, body string, edits []byte) {
		s := all.of(t, who)
		if parsed, err := pyjson.Load([]byte(body)); err == nil && len(edits) >= 3 {
			text, err := pyjson.Dump(edit(parsed, edits), pyjson.Options{Repr: true})
			if strings.Contains(headers, "text/yaml") {
				text, err = yaml.Dump(parsed, yaml.Options{})
			}
			if err == nil {
				body = string(text)
			}
		}
		s.startAPI()
		ctx, cancel := s.patience(who, line+body)
		defer cancel()
		answer := s.fetch(ctx, httpRequest{line, headers, body})
		if err := s.httpVerdict(ctx, answer); err != nil {
			t.Fatalf("%v\nrole %d sent %q %q %.3000s\nand got %.3000s\nThe last error: %s", err, s.role, line, headers, body, answer, s.faults.last())
		}
	})
}

func TestFuzzingStartsFromEveryRoute(t *testing.T) {
	all := newSites(t)
	for _, good := range goodHTTPRequests {
		s := all.of(t, uint8(good.role))
		s.startAPI()
		ctx, cancel := s.patience(0, "")
		answer := s.fetch(ctx, good.httpRequest)
		if err := s.httpVerdict(ctx, answer); err != nil || !strings.Contains(answer, good.answer) {
			t.Errorf("%v: got %s, want %s in it; %v", good.httpRequest, answer, good.answer, err)
		}
		cancel()
	}
}

type apiState struct {
	conns   *http.Transport
	address string
	session string
}

// onReady passes records on, and tells of the one that says that the API listens.
type onReady struct {
	io.Writer
	ready func()
}

func (w onReady) Write(record []byte) (int, error) {
	if strings.Contains(string(record), `msg="The API is ready"`) {
		w.ready()
	}
	return w.Writer.Write(record)
}

// startAPI starts the site's API if it has none yet, and logs in if the role has no session.
func (s *site) startAPI() {
	for s.api.conns == nil {
		free := must(new(net.ListenConfig).Listen(s.ctx, "tcp", "127.0.0.1:0"))
		s.check(free.Close())
		cfg := must(config.LoadAPI(s.root, nil))
		cfg.RetPort, cfg.REST.Port = s.requestListener.Addr().(*net.TCPAddr).Port, free.Addr().(*net.TCPAddr).Port
		conns, outcome := &http.Transport{}, make(chan error, 2)
		log := slog.New(slog.NewTextHandler(onReady{&s.faults, func() { outcome <- nil }}, nil))
		s.tasks.Go(func() {
			outcome <- api.Run(s.ctx, cfg, log)
			conns.CloseIdleConnections()
		})
		if err := <-outcome; err == nil {
			s.api = apiState{conns: conns, address: free.Addr().String()}
		} else if exit, ok := errors.AsType[*daemon.ExitError](err); !ok || exit.Code != daemon.ExitPortsInUse {
			s.check(err)
		}
	}
	if s.role >= asUser && s.api.session == "" {
		answer := s.fetch(s.ctx, httpRequest{"POST /login", asForm, "eauth=sharedsecret&username=" + s.userName() + "&password=" + s.password})
		_, rest, _ := strings.Cut(answer, `"token": "`)
		s.api.session, _, _ = strings.Cut(rest, `"`)
	}
}

// fetch returns the status and the body, or of a stream just the status. It
// reaches only the site's API: a transport by itself has no proxy and follows no redirect.
func (s *site) fetch(ctx context.Context, r httpRequest) string {
	method, target, _ := strings.Cut(s.fill(r.line), " ")
	req, err := http.NewRequestWithContext(ctx, method, "/", strings.NewReader(s.fill(r.body)))
	if err != nil {
		return "not sent: " + err.Error()
	}
	req.URL = &url.URL{Scheme: "http", Host: s.api.address}
	req.URL.Path, req.URL.RawQuery, _ = strings.Cut(target, "?")
	for line := range strings.SplitSeq(r.headers, "\n") {
		switch name, text, ok := strings.Cut(line, ": "); {
		case line == "X-Auth-Token: ":
			req.Header.Add(name, s.api.session)
		case line == "Cookie: ":
			req.Header.Add(name, "session_id="+s.api.session)
		case ok:
			req.Header.Add(name, s.fill(text))
		}
	}
	if strings.Contains(target, "logout") {
		s.api.session = ""
	}
	reply, err := s.api.conns.RoundTrip(req)
	if err != nil {
		return "no answer: " + err.Error()
	}
	defer reply.Body.Close()
	var body []byte
	if reply.StatusCode != http.StatusSwitchingProtocols && !strings.HasPrefix(reply.Header.Get("Content-Type"), "text/event-stream") {
		body, _ = io.ReadAll(reply.Body) // the caller may have hung up
	}
	return fmt.Sprintf("%s %s", reply.Status, body)
}

// httpVerdict takes any 5xx for a fault, but for a runner that is slow or has no room.
func (s *site) httpVerdict(ctx context.Context, answer string) error {
	err := s.verdict(ctx, answer)
	if strings.HasPrefix(answer, "5") && !strings.HasPrefix(answer, "504 ") && !strings.Contains(answer, "Too many") {
		err = errors.Join(err, errors.New("the request was answered as a fault of the server's"))
	}
	probe, cancel := s.patience(0, "")
	defer cancel()
	// This one goes to the master and back.
	if answer := s.fetch(probe, httpRequest{"GET /events", "X-Auth-Token: 00", ""}); !strings.HasPrefix(answer, "401 ") {
		err = errors.Join(err, fmt.Errorf("the API no longer serves: %s", answer))
	}
	return err
}
