package minion

import (
	"cmp"
	"context"
	"strings"

	"github.com/brine/brine/daemons/internal/jid"
	"github.com/brine/brine/framing/value"
)

// localJob is a job that the minion starts of its own accord.
type localJob struct {
	Fun string
	Arg []any // as on the wire; see args.Join
	// Fields, such as schedule or metadata, are added to the job as
	// saltutil.running shows it, and to its return.
	Fields *value.Map

	Returners []string
	RetConfig string
	RetKwargs *value.Map
	// ToMaster has the result held until the main line's master takes it, under
	// the jid "req".
	ToMaster bool
	// OwnJID and NoCache have the master get it under the job's own jid, or
	// under "nocache", instead.
	OwnJID, NoCache bool
	// Line, if set, takes the place of the main line.
	Line *line
	// Done, if set, gets the return last of all, on the job's goroutine, even if
	// the job is killed. It must not change it.
	Done func(load *value.Map)
}

// startLocal puts a job in the table, where it takes a slot like any other, and
// returns its jid. It does not block. After an error, such as errBusy or
// errStopping, Done is not called.
func (m *minion) startLocal(local localJob) (string, error) {
	id := jid.New()
	load := value.NewMap("jid", id, "fun", local.Fun, "arg", local.Arg, "ret", strings.Join(local.Returners, ","))
	if local.RetConfig != "" {
		load.Set("ret_config", local.RetConfig)
	}
	if local.RetKwargs.Len() > 0 {
		load.Set("ret_kwargs", local.RetKwargs)
	}
	load.Update(local.Fields)
	extra := value.NewMap("jid", "req")
	if local.OwnJID {
		extra.Set("jid", id)
	} else if local.NoCache {
		extra.Set("jid", "nocache")
	}
	extra.Update(local.Fields)
	l := cmp.Or(local.Line, m.mainLine())
	return id, m.launch(&job{line: l, load: load, extra: extra, owed: local.ToMaster && l.current() != nil, done: local.Done})
}

// applyStartupStates starts one run, however many masters there are.
func (m *minion) applyStartupStates(ctx context.Context) error {
	run := localJob{Fun: "state.highstate", Returners: m.cfg.Return, ToMaster: true}
	switch m.cfg.StartupStates {
	case "":
		return nil
	case "sls":
		run.Fun, run.Arg = "state.sls", []any{m.cfg.SLSList}
	case "top":
		run.Fun, run.Arg = "state.top", []any{m.cfg.TopFile}
	}
	select {
	case <-ctx.Done():
	case <-m.ready:
		if _, err := m.startLocal(run); err != nil {
			m.log.Error("Cannot run startup_states", "error", err)
		}
	}
	return nil
}
