package netapi

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/brine/brine/core/bus"
)

const (
	maxHeaderBytes = 64 << 10
	// drainTime is how long requests at work get to finish when the server stops.
	drainTime = 2 * time.Second
)

// A Server answers the API's requests. It is safe for concurrent use.
type Server struct {
	cfg      Config
	backend  Backend
	routes   *gin.Engine
	sessions *sessions
	events   *bus.Publisher
	streams  streamSet
	conns    connSet
	stats    stats

	// Callers without a session have their own allowance, so that strangers cannot use up users'.
	userJobs, guestJobs, heldBytes allowance
}

// New returns a server, which holds nothing until it serves.
func New(backend Backend, cfg Config) (*Server, error) {
	cfg.setDefaults()
	if err := cfg.cleanPaths(); err != nil {
		return nil, err
	}
	s := &Server{cfg: cfg, backend: backend, sessions: newSessions(), events: bus.New(cfg.Bus)}
	s.userJobs.limit, s.guestJobs.limit, s.heldBytes.limit = cfg.MaxJobs, cfg.MaxJobs, cfg.MaxHeldBytes
	s.streams.limit, s.conns.limit, s.stats.start = cfg.MaxStreams, cfg.MaxConnections, time.Now()
	s.routes = s.newRoutes()
	return s, nil
}

// Serve answers on l until ctx ends or l fails, and may be called once. It
// closes l, and returns when every connection and request has ended.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	requests, cancelRequests := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelRequests()
	var open sync.WaitGroup // connections, and requests, which may take theirs over
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			open.Add(1)
			defer open.Done()
			s.ServeHTTP(w, r)
		}),
		ReadHeaderTimeout: s.cfg.HeaderTimeout, IdleTimeout: s.cfg.IdleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:    slog.NewLogLogger(s.cfg.Log.Handler(), slog.LevelError),
		BaseContext: func(net.Listener) context.Context { return requests },
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
		ConnState: func(c net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				open.Add(1)
			case http.StateIdle:
				s.conns.setBusy(c.(*conn), false)
			case http.StateClosed, http.StateHijacked:
				open.Done()
			}
		},
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener{l, s}) }()
	select {
	case err := <-failed:
		failed <- err
	case <-ctx.Done():
	}
	s.events.Close()
	draining, cancel := context.WithTimeout(requests, drainTime)
	defer cancel()
	if server.Shutdown(draining) != nil {
		s.cfg.Log.Warn("Stopping with requests unanswered; their jobs go on")
	}
	err := <-failed
	cancelRequests()
	s.conns.cutAll()
	open.Wait()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// An allowance is an amount that is taken without waiting, or not at all.
type allowance struct {
	mu          sync.Mutex
	used, limit int
}

func (a *allowance) take(n int) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.used+n > a.limit {
		return false
	}
	a.used += n
	return true
}

func (a *allowance) give(n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.used -= n
}

func (a *allowance) inUse() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.used
}
