package monitor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/core/pool"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/daemons/internal/scope"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

type rig struct {
	*Monitor
	t    *testing.T
	addr string
}

func listen(t *testing.T) (net.Listener, config.Monitoring) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return l, config.Monitoring{MonitorInterface: "127.0.0.1", MonitorPort: l.Addr().(*net.TCPAddr).Port}
}

func newRig(t *testing.T, pprof bool) *rig {
	l, cfg := listen(t)
	_ = l.Close()
	cfg.MonitorPprof = pprof
	sc := scope.New(t.Context())
	m, err := Start(t.Context(), sc, "test", cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := sc.Close(); err != nil {
			t.Error(err)
		}
	})
	return &rig{m, t, l.Addr().String()}
}

func (r *rig) get(path string) (status int, body string) {
	r.t.Helper()
	resp, err := http.Get("http://" + r.addr + path)
	if err != nil {
		r.t.Fatal(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil || resp.Uncompressed {
		r.t.Fatalf("%s: error %v, compressed %v", path, err, resp.Uncompressed)
	}
	return resp.StatusCode, string(text)
}

func (r *rig) want(path string, status int, text string) {
	r.t.Helper()
	if got, body := r.get(path); got != status || !strings.Contains(body, text) {
		r.t.Errorf("%s: got %d %.2000q, want %d with %q", path, got, body, status, text)
	}
}

// send opens a connection, and writes text to it.
func (r *rig) send(text string) net.Conn {
	conn, err := net.Dial("tcp", r.addr)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _ = conn.Close() })
	if _, err := io.WriteString(conn, text); err != nil {
		r.t.Fatal(err)
	}
	return conn
}

func TestAMonitorPortIsOptInAndMustBeFree(t *testing.T) {
	sc, log := scope.New(t.Context()), slog.New(slog.DiscardHandler)
	if m, err := Start(t.Context(), sc, "test", config.Monitoring{MonitorPprof: true}, log); m != nil || err != nil {
		t.Errorf("with no port: %v, %v", m, err)
	}
	l, cfg := listen(t)
	defer l.Close()
	_, err := Start(t.Context(), sc, "test", cfg, log)
	exit, ok := errors.AsType[*daemon.ExitError](err)
	if !ok || exit.Code != daemon.ExitPortsInUse || !strings.Contains(err.Error(), "monitor port: listen tcp "+l.Addr().String()) {
		t.Errorf("with a port in use: %v", err)
	}
}

func TestReadinessSaysWhyNot(t *testing.T) {
	r := newRig(t, false)
	r.want("/healthz", 200, "ok")
	r.want("/readyz", 503, "starting")
	r.scope.Defer(func() { r.want("/readyz", 503, "stopping") })
	r.Ready(func(context.Context) error { return errors.New("no disk") })
	r.want("/readyz", 503, "not ready: no disk")
	r.Ready(func(context.Context) error { return nil })
	r.want("/readyz", 200, "ready")
}

func TestAPoolsDepthRefusalsAndLatencyAreScraped(t *testing.T) {
	r := newRig(t, false)
	p := r.NewPool(pool.Config{Name: "p", Workers: 1, Queue: 2})
	began, release := make(chan struct{}, 3), make(chan struct{})
	for range 4 {
		_ = p.TryGo(func() { began <- struct{}{}; <-release }) // the last is refused
	}
	<-began
	r.want("/metrics", 200, `brine_pool_running{pool="p"} 1`+"\n")
	r.want("/metrics", 200, `brine_pool_queued{pool="p"} 2`+"\n")
	r.want("/metrics", 200, `brine_pool_refused_total{pool="p",reason="full"} 1`+"\n")
	close(release)
	p.Close()
	r.want("/metrics", 200, `brine_pool_latency_seconds_bucket{pool="p",le="60"} 3`+"\n")
}

func TestProfilesAreOptInAndShowNoValues(t *testing.T) {
	newRig(t, false).want("/debug/pprof/heap", 404, "monitor_pprof")
	r := newRig(t, true)
	r.want("/debug/pprof/heap?gc=1", 200, "\x1f\x8b")
	r.want("/debug/pprof/goroutine?debug=1", 200, "monitor.serve")
	for _, name := range []string{"cmdline", "trace", "symbol"} {
		r.want("/debug/pprof/"+name, 404, "no such profile")
	}
	for _, level := range []string{"2", "%2B2", "3"} {
		r.want("/debug/pprof/goroutine?debug="+level, 400, "debug must be")
	}
	form := "--b\r\nContent-Disposition: form-data; name=\"debug\"\r\n\r\n2\r\n--b--\r\n"
	answer, err := io.ReadAll(r.send(fmt.Sprintf("GET /debug/pprof/goroutine HTTP/1.0\r\n"+
		"Content-Type: multipart/form-data; boundary=b\r\nContent-Length: %d\r\n\r\n%s", len(form), form)))
	if err != nil || !strings.Contains(string(answer), "\r\n\r\n\x1f\x8b") {
		t.Errorf("with debug in the body: %.300q, %v", answer, err)
	}
	for _, seconds := range []string{"61", "0", "", "1e9"} {
		r.want("/debug/pprof/profile?seconds="+seconds, 400, "from 1 to 60")
	}
}

func TestOneTimedProfileRunsAndEndsWithTheDaemon(t *testing.T) {
	r := newRig(t, true)
	conn := r.send("GET /debug/pprof/profile?seconds=60 HTTP/1.0\r\n\r\n")
	for stacks := ""; !strings.Contains(stacks, "pprof.Profile"); {
		_, stacks = r.get("/debug/pprof/goroutine?debug=1")
	}
	r.want("/debug/pprof/allocs?seconds=1", 429, "another timed profile")
	_ = conn.SetReadDeadline(time.Now().Add(50 * time.Second))
	if err := r.scope.Close(); err != nil {
		t.Error(err)
	}
	if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the profile held up the shutdown")
	}
}

func TestTheMonitorPortsConnectionsAreBounded(t *testing.T) {
	r := newRig(t, false)
	if answer, _ := io.ReadAll(r.send("GET /healthz HTTP/1.0\r\nX: " + strings.Repeat("x", 2*maxHeaderBytes) + "\r\n\r\n")); !strings.Contains(string(answer), " 431 ") {
		t.Errorf("a long header got %q", answer)
	}
	const begun, rest = "GET /healthz HTTP/1.0\r\n", "\r\n"
	oldest := r.send(begun)
	for range maxConnections - 1 {
		r.send(begun)
	}
	r.want("/healthz", 200, "ok")
	_, _ = io.WriteString(oldest, rest) // it may have been reset already
	if answer, _ := io.ReadAll(oldest); len(answer) > 0 {
		t.Errorf("the oldest connection kept its place, and got %q", answer)
	}
}
