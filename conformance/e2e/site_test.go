package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/conformance/internal/probe"
)

// A site is a master, its API without TLS and the minion "web", for a test to harm.
type site struct {
	*fleettest.Fleet
	*probe.Operator // set by start
	t               *testing.T
	master          *fleet.Master
	api             *fleet.API
	minion          *fleet.Minion
	gates           int
}

// newSite starts nothing.
func newSite(t *testing.T, transport fleet.Transport, master, minion fleet.Config) *site {
	s, brine := &site{Fleet: fleettest.New(t), t: t}, fleettest.Impl(t, fleet.Brine)
	var err error
	s.master, err = s.Master(brine, transport, master)
	s.check(err)
	s.api, err = s.master.API(brine, ".*")
	s.check(err)
	s.configureAPI(fleet.Config{})
	s.minion, err = s.master.Minion(brine, "web", minion)
	s.check(err)
	return s
}

func (s *site) configureAPI(settings fleet.Config) {
	settings["host"], settings["port"], _ = strings.Cut(s.api.Addr, ":")
	settings["disable_ssl"] = true
	s.check(s.api.Configure(fleet.Config{"rest_cherrypy": settings}))
}

func eachTransport(t *testing.T, test func(*testing.T, fleet.Transport)) {
	for _, transport := range []fleet.Transport{fleet.ZeroMQ, fleet.TCP} {
		t.Run(string(transport), func(t *testing.T) { test(t, transport) })
	}
}

func (s *site) check(errs ...error) {
	s.t.Helper()
	fleettest.Check(s.t, errors.Join(errs...))
}

// start starts the master and the minion, unless they run, and waits for a ping.
func (s *site) start() {
	s.t.Helper()
	for _, d := range []*fleet.Daemon{s.master.Daemon, s.minion.Daemon} {
		if p := d.Process(); p == nil || !p.Running() {
			s.check(d.Start(), s.master.WaitReady(s.t.Context()))
		}
	}
	s.Operator = probe.NewOperator(s.t, s.Fleet, s.master)
	s.Reach(s.t, s.minion)
}

// until waits for a condition, and gives up if the minion ends.
func (s *site) until(what string, check func(context.Context) error) {
	s.t.Helper()
	s.check(s.minion.Wait(s.t.Context(), what, check))
}

// call runs a job on the minion, and returns its result as text.
func (s *site) call(fun string, args ...any) string {
	s.t.Helper()
	return fmt.Sprint(s.Returns(s.t, s.Publish(s.t, "web", fun, args...))["web"].Get("return"))
}

// stored returns the minion's result from the store, or nil.
func (s *site) stored(jid string) any {
	s.t.Helper()
	return s.JSON(s.master.Daemon, "salt-run", "jobs.lookup_jid", jid)["web"]
}

func (s *site) journal(pattern string) string {
	return filepath.Join(s.minion.CacheDir, "brine", "returns", pattern)
}

// awaitNone waits until no file matches a pattern.
func (s *site) awaitNone(pattern string) {
	s.t.Helper()
	s.until("the last of "+pattern+" to go", func(context.Context) error {
		left, err := filepath.Glob(pattern)
		if len(left) > 0 {
			return fmt.Errorf("%d are left", len(left))
		}
		return err
	})
}

func (s *site) beginGated(options ...any) gatedJob {
	s.gates++
	return startGated(s.t, s.Fleet, s.Operator, fmt.Sprint("job", s.gates), options...)
}

func (g gatedJob) ranOnce() error { return holds(g.runs, "ran\n") }

func holds(path, want string) error {
	got, err := os.ReadFile(path)
	if err == nil && string(got) != want {
		err = fmt.Errorf("%s holds %.100q, not %.100q", path, got, want)
	}
	return err
}

func contains(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q is missing from: %.2000s", part, text)
		}
	}
	return nil
}

// request posts a form, or gets the page if there is none, and returns the status line and the body.
func request(ctx context.Context, addr, path, form string) (string, error) {
	method := http.MethodPost
	if form == "" {
		method = http.MethodGet
	}
	req, err := http.NewRequestWithContext(ctx, method, "http://"+addr+path, strings.NewReader(form))
	if err != nil {
		return "", err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return resp.Status + "\n" + string(body), err
}

const pingForm = "client=local&tgt=web&fun=test.ping&"

func (s *site) password() string {
	return url.Values{"eauth": {"file"}, "username": {s.api.User}, "password": {s.api.Password}}.Encode()
}

func (s *site) pingByAPI(ctx context.Context) error {
	answer, err := request(ctx, s.api.Addr, "/run", pingForm+s.password())
	return errors.Join(err, contains(answer, `"web": true`))
}
