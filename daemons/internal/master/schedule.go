package master

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/brine/brine/daemons/internal/schedule"
	"github.com/brine/brine/framing/value"
)

func (m *master) startSchedule(context.Context) error {
	entries, errs := schedule.Parse(m.cfg.Schedule)
	entries = slices.DeleteFunc(entries, func(e *schedule.Entry) bool {
		known := m.runners.MayHave(e.Function)
		if !known {
			errs = append(errs, fmt.Errorf("schedule entry %q: there is no runner %s", e.Name, e.Function))
		}
		return !known
	})
	for _, err := range errs {
		m.log.Error("A scheduled job will not run", "error", err)
	}
	if len(entries) > 0 {
		m.scope.Go("schedule", func(ctx context.Context) error {
			schedule.Run(ctx, entries, m.log, m.runScheduled)
			return nil
		})
	}
	return nil
}

func (m *master) runScheduled(ctx context.Context, e *schedule.Entry) {
	if !m.leads() {
		return
	}
	began := time.Now()
	positional, _ := value.Items(value.Clone(value.NewList(e.Args...)))
	result, err := m.runVerbatim(ctx, e.Function, positional, e.Kwargs.Clone(), m.superuser)
	if err != nil {
		m.log.Error("A scheduled job failed", "entry", e.Name, "error", err)
		return
	}
	if !result.Bool("success") && ctx.Err() == nil {
		m.log.Error("A scheduled job failed", "entry", e.Name, "jid", result.Get("jid"), "error", fmt.Sprintf("%.500s", value.Str(result.Get("return"))))
	}
	if !e.ReturnJob {
		return
	}
	load := value.NewMap("cmd", "_return", "id", m.cfg.ID, "fun", e.Function, "fun_args", result.Get("fun_args"), "schedule", e.Name,
		"jid", result.Get("jid"), "pid", os.Getpid(), "return", result.Get("return"), "retcode", result.Int("retcode"), "success", result.Get("success"))
	if e.Metadata != nil {
		load.Set("metadata", e.Stamped(began))
	}
	m.fire("__schedule_return", load)
}
