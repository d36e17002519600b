package master

import (
	"context"

	"github.com/brine/brine/daemons/internal/monitor"
)

func (m *master) startMonitor(ctx context.Context) (err error) {
	m.monitor, err = monitor.Start(ctx, m.scope, "master", m.cfg.Monitoring, m.log)
	return err
}
