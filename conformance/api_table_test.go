//go:build conformance

package conformance

import (
	"archive/tar"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// An apiCase is a request. It is a GET, or a POST of JSON if it has a body.
type apiCase struct {
	as                         string // whose session it shows
	method, path, header, body string
	// statusOnly is for answers whose bodies describe the implementation.
	statusOnly bool
	// differs is Brine's status and a part of its message, where it means to answer otherwise than Python.
	differs string
}

const (
	adminLogin = `{"eauth": "file", "username": "admin", "password": "secret"}`
	asAdmin    = `"eauth": "file", "username": "admin", "password": "secret", `
	formType   = "Content-Type: application/x-www-form-urlencoded"
	pingAll    = `"client": "local", "tgt": "*", "fun": "test.ping"`
)

func adminPost(body string) apiCase { return apiCase{as: "admin", path: "/", body: body} }

func (c apiCase) but(differs string) apiCase {
	c.differs = differs
	return c
}

var apiCases = []apiCase{
	// Routes and negotiation.
	{path: "/", header: "Accept: */*"},
	{path: "/", header: "Accept: application/x-yaml"},
	{path: "/", header: "Accept: application/json;q=0.2, application/x-yaml;q=0.5"},
	{path: "/", header: "Accept: image/png"},
	{path: "/", method: "HEAD"},
	{path: "/run"},
	{path: "/nowhere"},
	{path: "/login/"},
	{path: "/run", method: "DELETE"},
	{path: "/", header: "Accept: text/html,*/*;q=0.8"},
	{path: "/app/deep/link"},
	{path: "/static/a.css"},
	{path: "/static/none.css"},
	{path: "/static/../index.html", differs: "404 was not found"},
	{path: "/", header: "Origin: https://gui.example"},
	{path: "/", header: "Origin: https://other.example"},
	{path: "/minions", method: "OPTIONS", header: "Origin: https://gui.example\nAccess-Control-Request-Method: POST", differs: "200"},
	{path: "/run", method: "OPTIONS", header: "Origin: https://gui.example\nAccess-Control-Request-Method: POST"},
	{path: "/", method: "OPTIONS", header: "Access-Control-Request-Method: PUT"},

	// Logins and sessions.
	{path: "/login", body: adminLogin},
	{path: "/login", body: `[{"eauth": "file", "username": "pinger", "password": "secret"}]`},
	{path: "/login", header: formType, body: "eauth=file&username=admin&password=secret"},
	{path: "/login", body: `{"eauth": "file", "username": "admin", "password": "wrong"}`},
	{path: "/login", body: `{"eauth": "none", "username": "admin", "password": "secret"}`},
	{path: "/login", body: `{"username": "admin"}`},
	{path: "/login", method: "POST", differs: "400 must be a mapping"},
	{path: "/token", body: adminLogin},
	{path: "/token", body: `{"username": "admin"}`},
	{path: "/", body: "{" + pingAll + "}"},
	{path: "/", header: "X-Auth-Token: abcdef", body: "{" + pingAll + "}"},
	{path: "/", header: "Cookie: session_id=SESSION", body: "{" + pingAll + "}"},
	{path: "/minions"},
	{path: "/jobs"},
	{path: "/stats"},
	{path: "/events"},
	{path: "/hook", body: "{}"},
	{path: "/logout", method: "POST"},
	{path: "/keys", statusOnly: true},
	{as: "pinger", path: "/events"},
	{as: "admin", path: "/events?token=abc", statusOnly: true},
	{as: "admin", path: "/stats", statusOnly: true},

	// Bodies.
	{as: "admin", path: "/", header: "Content-Type: application/x-yaml\nAccept: application/x-yaml", body: "- {client: local, tgt: one, fun: test.ping}"},
	{as: "admin", path: "/", header: "Content-Type: text/plain", body: "[{" + pingAll + "}]"},
	{as: "admin", path: "/", header: formType, body: "client=local&tgt=one&fun=test.arg_clean&arg=1&arg=a+b%26&kwarg={k:+[2]}"},
	{as: "admin", path: "/", header: "Content-Type: text/plain", body: "words"},
	{as: "admin", path: "/", header: "Content-Type: application/xml", body: "<a/>"},
	{as: "admin", path: "/", method: "POST"},
	adminPost("[]"),
	adminPost("{}"),
	{as: "admin", path: "/", body: "{", statusOnly: true},
	adminPost("[1]").but("400 must be a mapping"),

	// Clients.
	adminPost(`[{` + pingAll + `}, {"client": "local", "tgt": ["two"], "tgt_type": "list", "fun": "test.echo", "arg": "é"}]`),
	adminPost(`{"client": "local", "tgt": "one", "fun": "test.arg_clean", "arg": [1, "k=v"], "kwarg": {"m": {"n": null}}, "timeout": 30}`),
	adminPost(`{"client": "local", "tgt": "one", "fun": "test.retcode", "full_return": true}`),
	adminPost(`{"client": "local", "tgt": "one", "fun": ["test.ping", "test.echo"], "arg": [[], ["x"]]}`),
	adminPost(`{"client": "local", "tgt": "none", "fun": "test.ping"}`),
	adminPost(`{"client": "local", "tgt": "one", "fun": "no.such"}`),
	adminPost(`{"client": "local", "fun": "test.ping"}`).but("400 The field tgt"),
	adminPost(`{"client": "local_async", "tgt": "one", "fun": "test.ping"}`),
	adminPost(`{"client": "local_async", "tgt": "none", "fun": "test.ping"}`),
	adminPost(`{"client": "local_batch", "tgt": "*", "fun": "test.ping", "batch": "1"}`),
	adminPost(`{"client": "local_subset", "tgt": "*", "fun": "test.ping", "subset": 2}`),
	adminPost(`{"client": "runner", "fun": "test.arg", "arg": ["1", "a=2"], "kwarg": {"b": 3}, "c": 4}`),
	adminPost(`{"client": "runner", "fun": "test.arg", "full_return": true}`),
	adminPost(`{"client": "runner_async", "fun": "test.arg"}`),
	{as: "admin", path: "/", body: `{"client": "runner", "fun": "test.sleep", "arg": [2], "timeout": 0.1}`, statusOnly: true},
	adminPost(`{"client": "wheel", "fun": "key.list_all"}`),
	adminPost(`{"client": "wheel", "fun": "key.name_match", "match": "o*"}`),
	adminPost(`{"client": "wheel_async", "fun": "key.list_all"}`),
	adminPost(`{"client": "ssh", "tgt": "*", "fun": "test.ping"}`),
	adminPost(`{"client": "other"}`),
	adminPost(`{"fun": "test.ping"}`),
	adminPost(`{` + pingAll + `, "raw_shell": true}`),
	{as: "admin", path: "/minions", body: `{"tgt": "one", "fun": "test.ping"}`},
	{as: "admin", path: "/minions/one", statusOnly: true},
	{as: "admin", path: "/jobs", statusOnly: true},
	{as: "admin", path: "/keys"},
	{as: "admin", path: "/keys/one"},
	{as: "admin", path: "/hook", body: "{}"},

	// The master decides.
	{as: "pinger", path: "/", body: `{"client": "local", "tgt": "one", "fun": "test.ping"}`},
	{as: "pinger", path: "/", body: "{" + pingAll + "}"},
	{as: "pinger", path: "/", body: `{"client": "local_async", "tgt": "one", "fun": "test.echo", "arg": ["x"]}`},
	{as: "pinger", path: "/", body: `{"client": "local_subset", "tgt": "one", "fun": "test.ping"}`},
	{as: "pinger", path: "/", body: `{"client": "runner", "fun": "test.arg"}`},
	{as: "pinger", path: "/keys"},
	{path: "/run", body: "{" + asAdmin + pingAll + "}"},
	{path: "/run", body: "{" + asAdmin + `"client": "runner", "fun": "test.arg"}`},
	{path: "/run", body: "{" + pingAll + "}"},
	{path: "/run", body: `{"token": "../x", ` + pingAll + "}"},
	{path: "/run", body: `{"token": "abcdef", ` + pingAll + "}"},
	{path: "/run", body: `{"token": "abcdef", "client": "wheel", "fun": "key.list_all"}`},
	{path: "/run", body: `{"eauth": "file", "username": "admin", "password": "wrong", ` + pingAll + "}"},
	{path: "/run", body: `{"eauth": "file", "username": "nobody", "password": "secret", ` + pingAll + "}"},
	{path: "/keys", body: "{" + asAdmin + `"mid": "three", "force": true}`},
	adminPost(`{"client": "local", "tgt": "t*", "fun": "test.ping", "timeout": 2, "gather_job_timeout": 1, "full_return": true}`),
}

func compareAPIs(t *testing.T, reference *restAPI, apis []*restAPI) {
	for _, c := range apiCases {
		want := reference.send(t, c)
		for _, api := range apis {
			got := api.send(t, c)
			same := got.status == want.status && (c.statusOnly || got.summary() == want.summary())
			if status, message, _ := strings.Cut(c.differs, " "); c.differs != "" {
				same = got.status != want.status && fmt.Sprint(got.status) == status && strings.Contains(got.body, message)
			}
			if !same {
				t.Errorf("%+v\n%s:\n%.1500s\nPython's:\n%.1500s", c, api.name, got.summary(), want.summary())
			}
		}
	}
}

var (
	comparedHeaders = []string{
		"Content-Type", "Content-Disposition", "WWW-Authenticate", "Access-Control-Allow-Origin", "Access-Control-Allow-Credentials",
		"Access-Control-Allow-Methods", "Access-Control-Allow-Headers", "Access-Control-Expose-Headers", "Access-Control-Max-Age",
	}
	pageMessage = regexp.MustCompile(`(?s)<h2>.*?</p>`)
	// Job ids, tokens, times and fingerprints differ from run to run.
	volatile = regexp.MustCompile(`\d{20}|[0-9a-f]{40,}|\d{10}\.\d+|\d{4}-\d\d-\d\dT[\d:.+]+|\d{4}, \w{3} \d\d [\d:.]+|([0-9a-f]{2}:){15,}[0-9a-f]{2}`)
)

// summary is what must be the same in two answers. Of an error page that is its heading and message.
func (a apiAnswer) summary() string {
	text := fmt.Sprintln(a.status)
	for _, name := range comparedHeaders {
		if v := a.header.Get(name); v != "" {
			if name == "Content-Type" {
				v, _, _ = strings.Cut(v, ";")
			}
			text += name + ": " + v + "\n"
		}
	}
	// Python lists one of its own methods among the clients.
	body := strings.NewReplacer(`"destroy", `, "", "- destroy\n", "").Replace(a.body)
	var data any
	switch {
	case a.status >= 400 && pageMessage.MatchString(body):
		body = strings.Join(strings.Fields(pageMessage.FindString(body)), " ")
	case a.header.Get("Content-Type") == "application/x-tar":
		archive := tar.NewReader(strings.NewReader(body))
		body = ""
		for file, err := archive.Next(); err == nil; file, err = archive.Next() {
			body += fmt.Sprintln(file.Name, file.Size > 400)
		}
	case json.Unmarshal([]byte(body), &data) == nil:
		// A batch's results come in the order in which minions happened to answer.
		if results, ok := data.(map[string]any); ok {
			if list, ok := results["return"].([]any); ok {
				slices.SortStableFunc(list, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
			}
		}
		sorted, _ := json.Marshal(data) // it was just read
		body = string(sorted)
	}
	return text + volatile.ReplaceAllString(body, "X") + "\n"
}
