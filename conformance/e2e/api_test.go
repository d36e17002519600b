package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
)

// TestAPIOutlivesItsMaster starts salt-api first, loads it, and takes its master away and back.
func TestAPIOutlivesItsMaster(t *testing.T) {
	f, ctx := fleettest.New(t), t.Context()
	brine := fleettest.Impl(t, fleet.Brine)
	port, err := f.Port()
	fleettest.Check(t, err)
	m, err := f.Master(brine, fleet.ZeroMQ, fleet.Config{
		"rest_cherrypy":         fleet.Config{"host": "127.0.0.1", "port": port, "disable_ssl": true},
		"netapi_enable_clients": []string{"local"},
		"external_auth":         fleet.Config{"sharedsecret": fleet.Config{"ann": []string{"test.*", "@events"}}},
		"sharedsecret":          "open sesame",
	})
	fleettest.Check(t, err)
	api, err := f.Start(m.Command(brine, "salt-api"), t.Output(), t.Output())
	fleettest.Check(t, err)
	defer api.Kill()

	client, session := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: fleet.Patience}, ""
	open := func(method, path, form string) (*http.Response, error) {
		req, err := http.NewRequestWithContext(ctx, method, "http://"+fleet.Addr(port)+path, strings.NewReader(form))
		if err != nil {
			return nil, err
		}
		req.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "X-Auth-Token": {session}}
		return client.Do(req)
	}
	post := func(path, form, want string) error {
		resp, err := open(http.MethodPost, path, form)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if id := resp.Header.Get("X-Auth-Token"); id != "" {
			session = id
		}
		body, err := io.ReadAll(resp.Body)
		if err == nil && !strings.Contains(string(body), want) {
			err = fmt.Errorf("%s: %s", resp.Status, body)
		}
		return err
	}
	await := func(path, form, want string) {
		t.Helper()
		fleettest.Check(t, fleet.Wait(ctx, want, func(context.Context) error { return post(path, form, want) }))
	}
	const login, ping, down = "eauth=sharedsecret&username=ann&password=open+sesame", "client=local&tgt=one&fun=test.ping", "503 Service Unavailable"
	const impatient = "&timeout=0.2&gather_job_timeout=0.2" // for a minion that may not be connected yet

	await("/login", login, down)
	fleettest.Check(t, m.Start())
	f.StartMinion(m, brine, "one", nil)
	await("/login", login, `"user": "ann"`)
	await("/", ping+impatient, `"one": true`)
	events, err := open(http.MethodGet, "/events", "")
	fleettest.Check(t, err)
	defer events.Body.Close()

	before, err := fleet.Sample(api.PID)
	fleettest.Check(t, err)
	var callers sync.WaitGroup
	for range 60 {
		callers.Go(func() {
			for range 5 {
				if err := post("/", ping, `"one": true`); err != nil {
					t.Error(err)
				}
			}
		})
	}
	callers.Wait()
	fleettest.Check(t, fleet.Wait(ctx, "the callers' sockets to close", func(context.Context) error {
		const pool = 8 * 4 // connections to the master, each with libzmq's own descriptors
		after, err := fleet.Sample(api.PID)
		if err == nil && after.Descriptors > before.Descriptors+pool {
			err = fmt.Errorf("descriptors rose from %d to %d", before.Descriptors, after.Descriptors)
		}
		return err
	}))

	fleettest.Check(t, m.Kill(ctx))
	fleettest.Check(t, post("/", ping, down))
	fleettest.Check(t, post("/hook/lost", "a=b", down))
	fleettest.Check(t, m.Start())
	await("/", ping+impatient, `"one": true`)
	fleettest.Check(t, post("/hook/back", "a=b", `"success": true`))
	for lines := bufio.NewScanner(events.Body); lines.Text() != "tag: salt/netapi/hook/back"; {
		if !lines.Scan() {
			t.Fatal("the stream did not outlast the master:", lines.Err())
		}
	}

	fleettest.Check(t, api.Signal(syscall.SIGTERM))
	if code, err := api.Wait(ctx); err != nil || code != 0 {
		t.Errorf("exit code %d, %v", code, err)
	}
}
