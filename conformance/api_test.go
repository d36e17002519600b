//go:build conformance

package conformance

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
)

// A restAPI is a running salt-api.
type restAPI struct {
	name, url string
	client    *http.Client
	sessions  map[string]string // by user
}

// apiSettings configure a master with three users: admin may do all, pinger
// may only ping, and nobody is granted nothing. Each has the password secret.
func apiSettings(t *testing.T, f *fleettest.Fleet) fleet.Config {
	users := filepath.Join(f.Root, "users")
	fleettest.Check(t, fleet.WriteFile(users, "admin:secret\npinger:secret\nnobody:secret\n"))
	return fleet.Config{
		"netapi_enable_clients": []string{"local", "local_async", "local_batch", "local_subset", "runner", "runner_async", "wheel"},
		"external_auth": fleet.Config{"file": fleet.Config{
			"^filename": users,
			"admin":     []any{"@wheel", ".*", "@runner", "@jobs", "@events"},
			"pinger":    []any{fleet.Config{"one": []string{"test.ping"}}},
		}},
	}
}

// startAPI starts an implementation's salt-api beside a master, on a port of its own.
func startAPI(t *testing.T, f *fleettest.Fleet, m *fleet.Master, impl fleet.Impl) *restAPI {
	port, err := f.Port()
	fleettest.Check(t, err)
	certs, err := f.Certificates()
	fleettest.Check(t, err)
	site := filepath.Join(f.Root, "site")
	fleettest.Check(t, fleet.WriteFile(filepath.Join(site, "index.html"), "<html>the app</html>\n"))
	fleettest.Check(t, fleet.WriteFile(filepath.Join(site, "static", "a.css"), "a { }\n"))

	dir := filepath.Join(f.Root, fmt.Sprint("api", port))
	master, err := os.ReadFile(filepath.Join(m.ConfDir, "master"))
	fleettest.Check(t, err)
	own, err := json.Marshal(fleet.Config{"api_pidfile": fmt.Sprint("/api", port, ".pid"), "rest_cherrypy": fleet.Config{
		"host": "127.0.0.1", "port": port, "ssl_crt": certs.Cert, "ssl_key": certs.Key, "cors_origin": "https://gui.example",
		"app": filepath.Join(site, "index.html"), "static": filepath.Join(site, "static"), "thread_pool": 8,
	}})
	fleettest.Check(t, err)
	fleettest.Check(t, fleet.WriteFile(filepath.Join(dir, "master"), string(master)))
	fleettest.Check(t, fleet.WriteFile(filepath.Join(dir, "master.d", "api.conf"), string(own)))
	log, err := os.Create(filepath.Join(dir, "log"))
	fleettest.Check(t, err)
	process, err := f.Start(impl.Command("salt-api", "-c", dir), log, log)
	fleettest.Check(t, err)

	ca, err := os.ReadFile(certs.CA)
	fleettest.Check(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	api := &restAPI{
		name: impl.Name + "'s API on " + m.Impl().Name + "'s master", url: "https://" + fleet.Addr(port), sessions: map[string]string{},
		client: &http.Client{Timeout: fleet.Patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}},
	}
	t.Cleanup(func() {
		process.Kill()
		log.Close()
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("log of %s:\n%s", api.name, text[max(len(text)-2000, 0):])
		}
	})
	return api
}

// logIn waits for the API, and then opens a session for each user.
func (a *restAPI) logIn(t *testing.T) {
	fleettest.Check(t, fleet.Wait(t.Context(), a.name, func(ctx context.Context) error {
		resp, err := a.open(ctx, apiCase{path: "/"})
		if err == nil {
			resp.Body.Close()
		}
		return err
	}))
	for _, user := range []string{"admin", "pinger"} {
		got := a.send(t, apiCase{path: "/login", body: `{"eauth": "file", "password": "secret", "username": "` + user + `"}`})
		if a.sessions[user] = got.header.Get("X-Auth-Token"); a.sessions[user] == "" {
			t.Fatalf("%s: %s cannot log in: %d %s", a.name, user, got.status, got.body)
		}
	}
}

type apiAnswer struct {
	status int
	header http.Header
	body   string
}

func (a *restAPI) open(ctx context.Context, c apiCase) (*http.Response, error) {
	method := c.method
	if method == "" && c.body != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, a.url+c.path, strings.NewReader(c.body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	if method == http.MethodPost {
		req.Header.Set("Content-Type", "application/json")
	}
	if c.as != "" {
		req.Header.Set("X-Auth-Token", a.sessions[c.as])
	}
	for line := range strings.Lines(c.header) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), ": ")
		req.Header.Set(name, strings.ReplaceAll(text, "SESSION", a.sessions["admin"]))
	}
	return a.client.Do(req)
}

func (a *restAPI) send(t *testing.T, c apiCase) apiAnswer {
	t.Helper()
	resp, err := a.open(t.Context(), c)
	fleettest.Check(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	fleettest.Check(t, err)
	return apiAnswer{resp.StatusCode, resp.Header, string(body)}
}

// TestAPI puts Python's salt-api and Brine's before a Python master, and Brine's before Brine's.
func TestAPI(t *testing.T) {
	f := fleettest.New(t)
	python, brine := fleettest.Impl(t, fleet.Python3008), fleettest.Impl(t, fleet.Brine)
	settings := apiSettings(t, f)
	theirs, ours := f.StartMaster(python, fleet.ZeroMQ, settings), f.StartMaster(brine, fleet.ZeroMQ, settings)
	reference := startAPI(t, f, theirs, python)
	apis := []*restAPI{startAPI(t, f, theirs, brine), startAPI(t, f, ours, brine)}
	for _, m := range []*fleet.Master{theirs, ours} {
		one, two := f.StartMinion(m, brine, "one", nil), f.StartMinion(m, brine, "two", nil)
		fleettest.Check(t, m.WaitPing(t.Context(), one, two))
	}
	for _, api := range append(apis, reference) {
		api.logIn(t)
	}

	for name, observe := range map[string]func(*testing.T, *restAPI) string{"job": observeJob, "hook": observeHook, "logout": observeLogout} {
		t.Run(name, func(t *testing.T) {
			want := observe(t, reference)
			for _, api := range apis {
				if got := observe(t, api); got != want {
					t.Errorf("%s:\n%s\nPython's:\n%s", api.name, got, want)
				}
			}
		})
	}
	t.Run("pepper", func(t *testing.T) {
		for _, api := range apis {
			usePepper(t, f, api)
		}
	})
	// This is last, since it accepts the key of a minion that never answers.
	t.Run("table", func(t *testing.T) { compareAPIs(t, reference, apis) })
}

// observeJob starts a job and reads it back once it has returned.
func observeJob(t *testing.T, api *restAPI) string {
	var started struct{ Return []struct{ JID string } }
	got := api.send(t, apiCase{as: "admin", path: "/minions", body: `{"tgt": "one", "fun": "test.echo", "arg": ["hello"]}`})
	if err := json.Unmarshal([]byte(got.body), &started); err != nil || len(started.Return) != 1 {
		t.Fatalf("%s: %s", api.name, got.body)
	}
	fleettest.Check(t, fleet.Wait(t.Context(), "the job's return", func(context.Context) error {
		if got = api.send(t, apiCase{as: "admin", path: "/jobs/" + started.Return[0].JID}); !strings.Contains(got.body, `"one": "hello"`) {
			return fmt.Errorf("%s: %s", api.name, got.body)
		}
		return nil
	}))
	return got.summary()
}

// observeHook returns how a post to /hook looks on /events.
func observeHook(t *testing.T, api *restAPI) string {
	resp, err := api.open(t.Context(), apiCase{path: "/events", header: "Cookie: session_id=SESSION"})
	fleettest.Check(t, err)
	defer resp.Body.Close()
	lines := bufio.NewScanner(resp.Body)
	lines.Buffer(nil, 4<<20)
	lines.Scan()
	seen := fmt.Sprintln(resp.StatusCode, resp.Header.Get("Content-Type"), resp.Header.Get("Cache-Control"), lines.Text())
	api.send(t, apiCase{as: "admin", path: "/hook/build/done", body: `{"n": [1, "é"]}`, header: "X-Build: 7"})
	for lines.Scan() && lines.Text() != "tag: salt/netapi/hook/build/done" {
	}
	lines.Scan()
	var event struct {
		Tag  string
		Data struct {
			Body    string
			Post    any
			Headers map[string]string
		}
	}
	fleettest.Check(t, json.Unmarshal([]byte(strings.TrimPrefix(lines.Text(), "data: ")), &event))
	return fmt.Sprintln(seen, event.Tag, event.Data.Body, event.Data.Post, event.Data.Headers["X-Build"], event.Data.Headers["Remote-Addr"])
}

func observeLogout(t *testing.T, api *restAPI) string {
	api.sessions["leaver"] = api.send(t, apiCase{path: "/login", body: adminLogin}).header.Get("X-Auth-Token")
	seen := api.send(t, apiCase{as: "leaver", method: "POST", path: "/logout"}).summary()
	for _, path := range []string{"/minions", "/stats", "/events"} {
		seen += fmt.Sprintln(path, api.send(t, apiCase{as: "leaver", path: path}).status)
	}
	return seen
}

// usePepper runs the stock client, with a session, through /run, and with a token that it saves.
func usePepper(t *testing.T, f *fleettest.Fleet, api *restAPI) {
	venv := os.Getenv("BRINE_PEPPER")
	if venv == "" {
		t.Fatal("BRINE_PEPPER is not set; make conformance installs pepper and sets it")
	}
	certs, err := f.Certificates()
	fleettest.Check(t, err)
	for args, want := range map[string]string{
		"* test.ping":                                `"ret": true`,
		"-L one test.arg 1 k=v":                      `"k": "v"`,
		"--run-uri one test.ping":                    `"ret": true`,
		"--make-token one test.echo saved":           `"ret": "saved"`,
		"--batch 1 --client local_batch * test.ping": `"two": true`,
		"--client local_async one test.ping":         `"jid"`,
		"--fail-if-incomplete one test.echo polled":  `"one": "polled"`,
		"--client runner test.arg k=v":               `"k": "v"`,
		"--client wheel key.list_all":                `"minions_pre"`,
	} {
		home := t.TempDir()
		got := f.Output(fleet.Command{Path: filepath.Join(venv, "bin", "pepper"), Args: strings.Fields(args), Env: []string{
			"HOME=" + home, "PEPPERCACHE=" + filepath.Join(home, "token"), "SSL_CERT_FILE=" + certs.CA, "no_proxy=*",
			"SALTAPI_URL=" + api.url, "SALTAPI_USER=admin", "SALTAPI_PASS=secret", "SALTAPI_EAUTH=file",
		}})
		if !strings.Contains(got.Stdout, want) {
			t.Errorf("%s: pepper %s lacks %s: %v", api.name, args, want, got)
		}
	}
}
