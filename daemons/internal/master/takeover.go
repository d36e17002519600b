package master

import (
	"context"
	"fmt"

	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/daemons/internal/takeover"
)

// startTakeover takes in what a Python master has cached, before anyone can ask for it.
func (m *master) startTakeover(ctx context.Context) error {
	if err := roster.TakeOver(m.cfg); err != nil || !m.cfg.MinionDataCache || m.cluster != nil { // whose data is not this host's
		return err
	}
	done, err := takeover.Import(ctx, m.store, m.cfg.CacheDir, func(err error) {
		// In the message, so that the limit on repeats hides no file's name.
		m.log.Warn("Skipped a file of Salt's cache: " + err.Error())
	})
	if err != nil {
		return fmt.Errorf("importing Salt's cache: %w", err)
	}
	if done == (takeover.Summary{}) {
		return nil
	}
	m.log.Info("Imported Salt's cache", "entries", done.Imported, "deletions", done.Dropped, "skipped", done.Skipped)
	return m.pruneMinionData(ctx)
}
