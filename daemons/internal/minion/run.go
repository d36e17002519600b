package minion

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/framing/value"
)

// run returns a job's return, retcode, success and out.
func (m *minion) run(ctx context.Context, env *modules.Env, j *job) *value.Map {
	job := j.load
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
		return m.call(ctx, env, job.Text("fun"), job.List("arg"), j).Fields()
	}
	argLists := job.List("arg")
	if len(argLists) != len(funs) {
		return failure(errors.New("a job with several functions needs one list of arguments for each"))
	}
	var returns, retcodes, successes []any
	for i, fun := range funs {
		if ctx.Err() != nil {
			return failure(context.Cause(ctx))
		}
		arg, _ := value.Items(argLists[i])
		r := m.call(ctx, env, value.Str(fun), arg, j)
		returns, retcodes, successes = append(returns, r.Return), append(retcodes, r.Retcode), append(successes, r.Success)
	}
	return value.NewMap("return", m.collate(funs, returns), "retcode", m.collate(funs, retcodes), "success", m.collate(funs, successes))
}

// collate returns the values of several functions by name or, with
// multifunc_ordered, as a list.
func (m *minion) collate(funs, values []any) any {
	if m.cfg.MultifuncOrdered {
		return values
	}
	byName := value.NewMap()
	for i, fun := range funs {
		byName.Set(value.Str(fun), values[i])
	}
	return byName
}

// call runs one function, unless the pillar or a grain has put the minion in blackout.
func (m *minion) call(ctx context.Context, env *modules.Env, fun string, arg []any, j *job) module.Result {
	for _, source := range []*value.Map{env.Pillar(), m.grains.Having(ctx, "minion_blackout")} {
		if source.Bool("minion_blackout") && fun != "saltutil.refresh_pillar" && !slices.Contains(source.Strings("minion_blackout_whitelist"), fun) {
			return env.Funcs.Failure(fun, module.Invalidf("Minion in blackout mode. Set 'minion_blackout' to False in pillar or grains to resume operations. "+
				"Only saltutil.refresh_pillar allowed in blackout mode."))
		}
	}
	if j.published {
		return env.Funcs.Run(ctx, env, fun, arg, j.load)
	}
	return env.Funcs.RunWith(ctx, env, fun, arg, j.load, args.Unjoin)
}

// unsupportedOption refuses a job that would otherwise do less than was asked.
func unsupportedOption(job *value.Map) error {
	if executors := job.Get("module_executors"); value.Truthy(executors) && !slices.Equal(job.Strings("module_executors"), []string{"direct_call"}) {
		return fmt.Errorf("the job was not run: it names the executors %s, and Brine's minion has only direct_call", value.Str(executors))
	}
	return nil
}
