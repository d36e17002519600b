package minion

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/schedule"
	"github.com/brine/brine/framing/value"
)

// The agenda's lock is held in all of its methods here.

func (a *agenda) replan(setting *value.Map) {
	if a.planned != nil && value.Equal(setting, a.planned) {
		return
	}
	entries, errs := schedule.ParseMinion(setting)
	a.planned = setting
	a.plan.Replace(entries, time.Now())

	before := a.complaints
	a.complaints = map[string]bool{}
	isNew := func(complaint string) bool {
		a.complaints[complaint] = true
		return !before[complaint]
	}
	for _, err := range errs {
		if isNew(err.Error()) {
			a.log.Error("A scheduled job will not run", "error", err)
		}
	}
	for _, e := range entries {
		if keys := strings.Join(e.Ignored, ", "); keys != "" && isNew(e.Key+keys) {
			a.log.Warn("A scheduled job has keys that have no effect", "entry", e.Key, "keys", keys)
		}
	}
}

// startDue starts what is due, and returns how long it is until more may be.
func (a *agenda) startDue() time.Duration {
	start, busy := a.plan.Due(time.Now())
	for _, e := range busy {
		a.log.Info("Skipped a scheduled job that is still running", "entry", e.Key)
	}
	for _, e := range start {
		if err := a.begin(e); err != nil {
			a.log.Error("Cannot start a scheduled job", "entry", e.Key, "error", err)
		}
	}
	return a.plan.Wait(time.Now())
}

func (a *agenda) force(key string) error {
	switch e, start := a.plan.Force(key, time.Now()); {
	case a.planned == nil:
		return errors.New("the schedule does not start before the minion has reached a master")
	case e == nil:
		return errors.New("the entry cannot be used, and the minion's log says why")
	case !start:
		return errors.New("it already has as many runs as maxrunning allows")
	default:
		return a.begin(e)
	}
}

func (a *agenda) times(key string) *value.Map {
	answer := value.NewMap()
	last, next := a.plan.Times(key, time.Local)
	if !last.IsZero() {
		answer.Set("last", last.Unix())
	}
	if !next.IsZero() {
		answer.Set("next", next.Unix())
	}
	return answer
}

// begin starts a run that the plan has counted.
func (a *agenda) begin(e *schedule.Entry) error {
	local := a.scheduledJob(e)
	local.Done = func(load *value.Map) {
		a.logFailure(e.Key, load)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.plan.Done(e)
	}
	_, err := a.startLocal(local)
	if err != nil {
		a.plan.Done(e)
	}
	return err
}

func (m *minion) scheduledJob(e *schedule.Entry) localJob {
	shown := slices.Clone(e.Args)
	if e.Kwargs != nil {
		shown = append(shown, e.Kwargs)
	}
	fields := value.NewMap("schedule", e.Name, "fun_args", value.NewList(shown...), "pid", os.Getpid())
	if e.Metadata != nil {
		fields.Set("metadata", e.Stamped(time.Now()))
	}
	returners := slices.Concat(names(e.Fields.Get("returner")), names(m.option(context.Background(), m.mainLine())("schedule_returner")))
	return localJob{
		Fun: e.Function, Arg: args.Join(slices.Clone(e.Args), e.Kwargs.Clone()), Fields: fields,
		Returners: returners, RetConfig: e.Fields.Text("return_config"), RetKwargs: e.Fields.Map("return_kwargs"),
		ToMaster: e.ReturnJob, OwnJID: len(returners) > 0, NoCache: e.Fields.Text("return_job") == "nocache",
	}
}

// names reads a name, or a list of them.
func names(v any) (list []string) {
	items, ok := value.Items(v)
	if !ok && value.Truthy(v) {
		items = []any{v}
	}
	for _, item := range items {
		list = append(list, value.Str(item))
	}
	return list
}

// logFailure reports a run that ended in an error, which may be seen nowhere
// else. What a function itself returns can hold secrets, and stays out of the log.
func (m *minion) logFailure(entry string, load *value.Map) {
	if !load.Bool("success") && load.Text("out") == "nested" {
		m.log.Warn("A scheduled job failed", "entry", entry, "jid", load.Get("jid"), "error", fmt.Sprintf("%.300s", load.Text("return")))
	}
}
