// Package monitor serves a daemon's Prometheus metrics, health, readiness and
// profiles on a port of their own.
//
// Parts keep their own counts, and a scrape reads them. Labels come from the
// program and its configuration, so that none can grow with the work.
package monitor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/daemons/internal/scope"
)

const (
	maxConnections = 128
	maxScrapes     = 16
	maxHeaderBytes = 8 << 10
	readTimeout    = 5 * time.Second
	writeTimeout   = 10 * time.Second
)

// Monitor is a daemon's monitor port. A nil Monitor stands for no port, and
// records nothing.
type Monitor struct {
	scope    *scope.Scope
	registry *prometheus.Registry
	check    atomic.Pointer[Check]
}

// Start opens the port that cfg names, until sc closes. It returns nil if there is none.
func Start(ctx context.Context, sc *scope.Scope, role string, cfg config.Monitoring, log *slog.Logger) (*Monitor, error) {
	if cfg.MonitorPort == 0 {
		return nil, nil
	}
	address := net.JoinHostPort(cfg.MonitorInterface, strconv.Itoa(cfg.MonitorPort))
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, &daemon.ExitError{Code: daemon.ExitPortsInUse, Err: fmt.Errorf("opening the monitor port: %w", err)}
	}
	m := &Monitor{scope: sc, registry: prometheus.NewRegistry()}
	m.notReady("the daemon is starting")
	m.watchProcess(role)
	errorLog := slog.NewLogLogger(log.Handler(), slog.LevelWarn)
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{
		DisableCompression:  true, // a compressor takes more memory than all the rest
		ErrorHandling:       promhttp.ContinueOnError,
		ErrorLog:            errorLog,
		MaxRequestsInFlight: maxScrapes,
	}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, "ok") })
	routes.HandleFunc("GET /readyz", m.serveReady)
	routes.Handle("GET /debug/pprof/{name...}", profiles(cfg.MonitorPprof))
	server := &http.Server{
		Handler: routes, ErrorLog: errorLog,
		MaxHeaderBytes: maxHeaderBytes, ReadTimeout: readTimeout, WriteTimeout: writeTimeout,
	}
	// An idle connection would hold one of the few places.
	server.SetKeepAlivesEnabled(false)
	sc.Go("monitor port", func(ctx context.Context) error { return serve(ctx, server, listener) })
	log.Info("The monitor port is open", "address", address, "pprof", cfg.MonitorPprof)
	return m, nil
}

// serve returns once ctx has ended, and every connection with it. A connection beyond
// the limit takes the place of the oldest, so that idle ones keep no probe out.
func serve(ctx context.Context, server *http.Server, listener net.Listener) error {
	var (
		open  sync.WaitGroup
		mu    sync.Mutex
		conns []net.Conn // oldest first
	)
	server.BaseContext = func(net.Listener) context.Context { return ctx }
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		mu.Lock()
		defer mu.Unlock()
		switch state {
		case http.StateNew:
			open.Add(1)
			if conns = append(conns, conn); len(conns) > maxConnections {
				conns[0].Close()
				conns = slices.Delete(conns, 0, 1)
			}
		case http.StateClosed:
			conns = slices.DeleteFunc(conns, func(c net.Conn) bool { return c == conn })
			open.Done()
		}
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(listener) }()
	defer open.Wait()
	select {
	case err := <-ended:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
		err := server.Close()
		<-ended
		return err
	}
}

func reply(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = fmt.Fprintln(w, text) // a client that has gone needs no answer
}
