package minion

import (
	"context"
	"errors"
	"fmt"
	"slices"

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

// take starts a published job if it is meant for this minion.
func (m *minion) take(ctx context.Context, job *value.Map) {
	jid := value.Str(job.Get("jid"))
	if mine, err := m.isTarget(ctx, job); !mine {
		if err != nil {
			m.log.Error("Ignored a job whose target cannot be matched", "jid", jid, "error", err)
		}
		return
	}
	packed, _ := pack.Encode(job) // it has just been unpacked
	var result *value.Map
	killed := make(chan struct{}, 1)
	k := &task{
		jid: jid, load: job, size: len(packed), killed: killed, urgent: slices.Contains(urgentFunctions, job.Text("fun")),
		run: func(ctx context.Context) { result = m.run(ctx, job) },
		report: func(ctx context.Context, cut error) {
			if cut != nil && result.Get("success") != true {
				result = failure(cut)
			}
			if len(killed) > 0 {
				<-killed // that kill was for the work, and result says so
			}
			m.outbox.deliver(ctx, returnLoad(job, result), killed)
		},
	}
	err := m.jobs.add(k)
	if errors.Is(err, errBusy) {
		m.log.Error("Refused a job", "jid", jid, "reason", err)
		result = failure(fmt.Errorf("the job was not run: %w", err))
		_ = m.jobs.add(&task{jid: jid, load: value.NewMap("jid", jid, "fun", job.Get("fun")), size: k.size, urgent: true, run: func(context.Context) {}, report: k.report})
	} else if err == nil {
		m.log.Info("Running a job", "jid", jid, "fun", job.Get("fun"), "user", job.Get("user"))
	}
}

func (m *minion) isTarget(ctx context.Context, job *value.Map) (bool, error) {
	if !job.Has("jid") || !job.Has("fun") {
		return false, errors.New("it lacks jid or fun")
	}
	matcher, err := target.Compile(job.Get("tgt"), job.Text("tgt_type"), job.Text("delimiter"), m.cfg.Nodegroups)
	if err != nil {
		return false, err
	}
	self := target.Minion{ID: m.cfg.ID, Pillar: m.pillar.Load()}
	if matcher.NeedsGrains() {
		self.Grains = m.grains.All(ctx)
	}
	return matcher.Check(self)
}

// run returns a job's return, retcode, success and out.
func (m *minion) run(ctx context.Context, job *value.Map) *value.Map {
	if err := unsupportedOption(job); err != nil {
		return failure(err)
	}
	if job.Bool("start_event") {
		data := value.NewMap("id", m.cfg.ID)
		copyFields(data, job, "jid", "fun", "tgt", "tgt_type", "user", "master_id", "metadata")
		m.tellMaster(ctx, value.NewMap("pretag", nil, "data", data, "tag", "salt/job/"+value.Str(job.Get("jid"))+"/start/"+m.cfg.ID))
	}
	funs, several := value.Items(job.Get("fun"))
	if !several {
		return m.call(ctx, job.Text("fun"), job.List("arg"), job).Fields()
	}
	argLists := job.List("arg")
	if len(argLists) != len(funs) {
		return failure(errors.New("a job with several functions needs one list of arguments for each"))
	}
	returns, retcodes, successes := value.NewMap(), value.NewMap(), value.NewMap()
	for i, fun := range funs {
		name := value.Str(fun)
		if ctx.Err() != nil {
			break
		}
		arg, _ := value.Items(argLists[i])
		r := m.call(ctx, name, arg, job)
		returns.Set(name, r.Return)
		retcodes.Set(name, r.Retcode)
		successes.Set(name, r.Success)
	}
	return value.NewMap("return", returns, "retcode", retcodes, "success", successes)
}

// call runs one function, unless the pillar or a grain has put the minion in blackout.
func (m *minion) call(ctx context.Context, fun string, arg []any, job *value.Map) module.Result {
	for _, source := range []*value.Map{m.pillar.Load(), m.grains.Having(ctx, "minion_blackout")} {
		if source.Bool("minion_blackout") && fun != "saltutil.refresh_pillar" && !slices.Contains(source.Strings("minion_blackout_whitelist"), fun) {
			return m.env.Funcs.Failure(fun, module.Invalidf("Minion in blackout mode. Set 'minion_blackout' to False in pillar or grains to resume operations. "+
				"Only saltutil.refresh_pillar allowed in blackout mode."))
		}
	}
	return m.env.Funcs.Run(ctx, m.env, fun, arg, job)
}

// unsupportedOption refuses a job that would otherwise do less than was asked.
func unsupportedOption(job *value.Map) error {
	if ret := job.Text("ret"); ret != "" {
		return fmt.Errorf("the job was not run: it names the returner %q, and Brine's minion has none", ret)
	}
	if executors := job.Get("module_executors"); value.Truthy(executors) && !slices.Equal(job.Strings("module_executors"), []string{"direct_call"}) {
		return fmt.Errorf("the job was not run: it names the executors %s, and Brine's minion has only direct_call", value.Str(executors))
	}
	return nil
}

func failure(err error) *value.Map {
	return module.Result{Return: "ERROR: " + err.Error(), Retcode: 1, Out: "nested"}.Fields()
}

func returnLoad(job, result *value.Map) *value.Map {
	load := result.Copy()
	load.Update(value.NewMap("jid", job.Get("jid"), "fun", job.Get("fun"), "fun_args", job.Get("arg")))
	copyFields(load, job, "user", "master_id", "metadata")
	return load
}

func copyFields(to, from *value.Map, names ...string) {
	for _, name := range names {
		if v, ok := from.Lookup(name); ok {
			to.Set(name, v)
		}
	}
}
