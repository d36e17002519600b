// Package api is salt-api: package netapi in front of the master on this host.
//
// It reaches the master only by clear commands and the event bus, and holds no
// key: every command carries the credentials of the caller that it is for.
package api

import (
	"context"
	"log/slog"
	"net"
	"strconv"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/daemons/internal/footprint"
	"github.com/brine/brine/daemons/internal/link"
	"github.com/brine/brine/daemons/internal/reclaim"
	"github.com/brine/brine/daemons/internal/scope"
	"github.com/brine/brine/netapi"
)

// masterConnections is the size of each of the three sets of connections.
const masterConnections = 8

// Run serves until ctx ends, and returns once everything that it started has ended.
func Run(ctx context.Context, cfg *config.API, log *slog.Logger) error {
	sc := scope.New(ctx)
	if err := start(ctx, sc, cfg, log); err != nil {
		if closeErr := sc.Close(); closeErr != nil {
			log.Error("Shutting down after a failed start", "error", closeErr)
		}
		return err
	}
	sc.Wait()
	return sc.Close()
}

func start(ctx context.Context, sc *scope.Scope, cfg *config.API, log *slog.Logger) error {
	settings, err := serverConfig(cfg, log)
	if err != nil {
		return err
	}
	watcher, err := startMonitor(ctx, sc, cfg, log)
	if err != nil {
		return err
	}
	settings.OnAnswer = watcher.Requests()
	if path := cfg.REST.LogAccessFile; path != "" {
		access, err := openAccessLog(path)
		if err != nil {
			return err
		}
		sc.DeferErr(access.Close)
		settings.AccessLog = access
	}
	reclaimer := reclaim.New()
	sc.Go("reclaimer", reclaimer.Run)
	settings.Bus = link.Bus(&cfg.Common, func(name string, reason error) {
		log.Warn("Cut off a reader of events", "reader", name, "reason", reason)
		reclaimer.OnDrop(name, reason)
	})

	dial, err := client.OwnMaster(cfg.Master)
	if err != nil {
		return err
	}
	dial.MaxConnections = masterConnections
	connect := func() *transport.Client {
		conns := transport.NewClient(dial)
		sc.Defer(conns.Close)
		return conns
	}
	pub, pull := event.MasterPaths(cfg.SockDir)
	b := &backend{
		cfg: cfg, log: log, quick: connect(), passwords: connect(), wheel: connect(),
		feed: &feed{path: pub, limits: settings.Bus, log: log}, sender: event.NewSender(pull, cfg.MaxEventSize),
	}
	sc.Defer(b.sender.Close)
	server, err := netapi.New(b, settings)
	if err != nil {
		return err
	}
	address := net.JoinHostPort(cfg.REST.Host, strconv.Itoa(cfg.REST.Port))
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return &daemon.ExitError{Code: daemon.ExitPortsInUse, Err: err}
	}
	// The first attempt is made here, so that the first request finds the bus.
	first := b.feed.connect(ctx)
	sc.Go("events", func(ctx context.Context) error { return b.feed.run(ctx, first, server.Publish) })
	entrance := &door{Listener: listener}
	sc.Go("requests", func(ctx context.Context) error { return server.Serve(ctx, entrance) })
	reportReady(watcher, b, server)
	footprint.ShedAgain()
	daemon.Serving(ctx, sc, log, probe(entrance, b.feed, server))
	log.Info("The API is ready", "address", address)
	return nil
}
