package api

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/monitor"
	"github.com/brine/brine/daemons/internal/scope"
	"github.com/brine/brine/framing/value"
	"github.com/brine/brine/netapi"
)

func startMonitor(ctx context.Context, sc *scope.Scope, cfg *config.API, log *slog.Logger) (*monitor.Monitor, error) {
	own := cfg.Monitoring
	own.MonitorPort = cfg.APIMonitorPort
	return monitor.Start(ctx, sc, "api", own, log)
}

// reportReady comes last, once there is every part to watch.
func reportReady(w *monitor.Monitor, b *backend, server *netapi.Server) {
	w.Bus("streams", server.StreamStats)
	monitor.Gauge(w, "brine_api_master_connected", "1 while it follows the master's event bus.", func() int {
		if b.feed.connected() {
			return 1
		}
		return 0
	})
	w.Ready(func(ctx context.Context) error {
		if !b.feed.connected() {
			return errors.New("the master's event bus is not there")
		}
		if _, err := channel.CallClear(ctx, b.quick, value.NewMap("cmd", "ping")); err != nil {
			return fmt.Errorf("the master does not answer: %w", err)
		}
		return nil
	})
}
