package minion

import (
	"context"

	"github.com/brine/brine/framing/value"
)

// maxMining is how many updates of one mine may overlap.
const maxMining = 2

// keepMine updates a line's mine now and every mine_interval, until ctx ends.
func (m *minion) keepMine(ctx context.Context, l *line) {
	for ; m.cfg.MineEnabled && ctx.Err() == nil; sleep(ctx, m.cfg.MineInterval) {
		env := m.envOn(l)
		if pillar := env.Pillar(); env.Opts.Bool("mine_functions") || pillar.Bool("mine_functions") || pillar.Map("master").Bool("mine_functions") {
			m.updateMine(l)
		}
	}
}

func (m *minion) updateMine(l *line) {
	if l.mining.Load() >= maxMining {
		m.log.Warn("Skipped an update of the mine, since earlier ones are still running")
		return
	}
	l.mining.Add(1)
	_, err := m.startLocal(localJob{
		Fun: "mine.update", Fields: value.NewMap("schedule", "__mine_interval"), Line: l, ToMaster: m.cfg.MineReturnJob,
		Done: func(load *value.Map) {
			l.mining.Add(-1)
			m.logFailure("__mine_interval", load)
		},
	})
	if err != nil {
		l.mining.Add(-1)
		m.log.Error("Cannot update the mine", "error", err)
	}
}
