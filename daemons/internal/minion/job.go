package minion

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/brine/brine/daemons/internal/minion/journal"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/target"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// urgentFunctions are answered however many jobs are running.
var urgentFunctions = []string{
	"test.ping", "saltutil.find_job", "saltutil.running", "saltutil.is_running",
	"saltutil.kill_job", "saltutil.term_job", "saltutil.signal_job", "saltutil.kill_all_jobs", "saltutil.term_all_jobs",
}

// A job is a publication, or the like of one, and what becomes of its result.
type job struct {
	line *line
	load *value.Map
	// extra is laid over the return that the master gets.
	extra *value.Map
	// A job that is owed is kept in the journal until a master has its result.
	owed      bool
	published bool
	// done, if set, is given the return.
	done func(load *value.Map)
}

// take starts a published job if it is meant for this minion, and new to it.
func (m *minion) take(ctx context.Context, l *line, load *value.Map) {
	jid := value.Str(load.Get("jid"))
	if mine, err := m.isTarget(ctx, l, load); !mine {
		if err != nil {
			m.log.Error("Ignored a job whose target cannot be matched", "jid", jid, "error", err)
		}
		return
	}
	if m.journal.Seen(jid) || m.outbox.find(jid) != nil {
		m.log.Info("Ignored a job that has come before", "jid", jid)
		return
	}
	j := &job{line: l, load: load, owed: true, published: true}
	if err := m.launch(j); errors.Is(err, errBusy) {
		m.log.Error("Refused a job", "jid", jid, "reason", err)
		j.load = abridge(load)
		_ = m.jobs.add(&task{jid: jid, load: j.load, urgent: true, run: func(context.Context) {}, report: func(error) {
			m.finish(j, m.journal.NewEntry(), failure(fmt.Errorf("the job was not run: %w", err)))
		}})
	}
}

// launch puts a job in the table.
func (m *minion) launch(j *job) error {
	packed, err := pack.Encode(j.load)
	if err != nil {
		return err
	}
	jid, entry := value.Str(j.load.Get("jid")), m.journal.NewEntry()
	var result *value.Map
	return m.jobs.add(&task{
		jid: jid, load: j.load, size: len(packed), urgent: slices.Contains(urgentFunctions, j.load.Text("fun")),
		begin: func() {
			m.log.Info("Running a job", "jid", jid, "fun", j.load.Get("fun"), "user", j.load.Get("user"))
			if !j.owed {
				return
			}
			if err := entry.Save(j.record(nil)); err != nil {
				m.log.Error("Cannot write a job to the journal; it runs all the same", "jid", jid, "error", err)
			}
		},
		run: func(ctx context.Context) { result = m.run(onLine(ctx, j.line), m.envOn(j.line), j) },
		report: func(cut error) {
			if cut != nil && result.Get("success") != true {
				result = failure(cut)
			}
			m.finish(j, entry, result)
		},
	})
}

func (j *job) record(result *value.Map) *journal.Record {
	return &journal.Record{Master: j.line.current().at.String(), Job: j.load, Extra: j.extra, Result: result, Finished: time.Now()}
}

// finish hands a result to the outbox, and then to the returners, so that none
// of those can cost the master its return.
func (m *minion) finish(j *job, entry *journal.Entry, result *value.Map) {
	returners, faults := m.returnersOf(j)
	if j.owed {
		record := j.record(result.Copy())
		if err := fit(returnLoad(j.load, result, j.extra), m.cfg.MaxRequestSize); err != nil {
			record.Result = failure(err)
		}
		if len(faults) > 0 {
			record.Result.Set("returner_errors", value.Of(faults))
		}
		m.outbox.put(j.line, entry, record)
	}
	if len(returners) == 0 && j.done == nil {
		return
	}
	load := m.returnerLoad(j, result)
	m.record(context.Background(), returners, load) // each bounds its own time
	if j.done != nil {
		j.done(load)
	}
}

func (m *minion) isTarget(ctx context.Context, l *line, job *value.Map) (bool, error) {
	if !job.Has("jid") || !job.Has("fun") {
		return false, errors.New("it lacks jid or fun")
	}
	matcher, err := target.Compile(job.Get("tgt"), job.Text("tgt_type"), job.Text("delimiter"), m.cfg.Nodegroups)
	if err != nil {
		return false, err
	}
	self := target.Minion{ID: m.cfg.ID, Pillar: l.pillar.Load()}
	if matcher.NeedsGrains() {
		self.Grains = m.grains.All(ctx)
	}
	return matcher.Check(self)
}

func failure(err error) *value.Map {
	return module.Result{Return: "ERROR: " + err.Error(), Retcode: 1, Out: "nested"}.Fields()
}

// returnLoad returns the fields of a _return request. extra may be nil.
func returnLoad(job, result, extra *value.Map) *value.Map {
	load := result.Copy()
	load.Update(value.NewMap("jid", job.Get("jid"), "fun", job.Get("fun"), "fun_args", job.Get("arg")))
	copyFields(load, job, "user", "master_id", "metadata")
	load.Update(extra)
	return load
}

func copyFields(to, from *value.Map, names ...string) {
	for _, name := range names {
		if v, ok := from.Lookup(name); ok {
			to.Set(name, v)
		}
	}
}
