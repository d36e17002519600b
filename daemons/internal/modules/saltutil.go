package modules

import (
	"context"
	"fmt"
	"syscall"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

func saltutilModule() module.Module[*Env] {
	one := func(sig syscall.Signal) func(context.Context, *Env, jidArg) (string, error) {
		return func(ctx context.Context, env *Env, a jidArg) (string, error) {
			return saltutilSignalJob(ctx, env, signalArgs{a, int(sig)})
		}
	}
	all := func(sig syscall.Signal) func(context.Context, *Env, module.None) ([]string, error) {
		return func(ctx context.Context, env *Env, _ module.None) ([]string, error) {
			jobs, err := otherJobs(ctx, env, anyJob)
			var reports []string
			for _, job := range jobs {
				reports = append(reports, stopJob(env, job, int(sig)))
			}
			return reports, err
		}
	}
	return module.New("saltutil",
		module.Func("running", "List the running jobs.", saltutilRunning),
		module.Func("is_running", "List the running jobs whose function matches a glob.", saltutilIsRunning),
		module.Func("find_job", "Return a running job, or an empty dictionary.", saltutilFindJob),
		module.Func("kill_job", "Stop a job and kill its commands.", one(syscall.SIGKILL)),
		module.Func("term_job", "Stop a job and kill its commands.", one(syscall.SIGTERM)),
		module.Func("signal_job", "Stop a job and kill its commands.", saltutilSignalJob),
		module.Func("kill_all_jobs", "Stop every other job.", all(syscall.SIGKILL)),
		module.Func("term_all_jobs", "Stop every other job.", all(syscall.SIGTERM)),
		module.Func("refresh_grains", "Collect the grains again.", saltutilRefreshGrains),
		module.Func("refresh_pillar", "Compile the pillar again, and keep it in memory.", saltutilRefreshPillar),
	)
}

func anyJob(*value.Map) bool { return true }

// otherJobs returns copies of the running jobs that keep chooses, but for the one that asks.
func otherJobs(ctx context.Context, env *Env, keep func(*value.Map) bool) ([]*value.Map, error) {
	if env.Jobs == nil {
		return nil, lacks("a minion's list of jobs")
	}
	var jobs []*value.Map
	for _, job := range env.Jobs.Running() {
		if !value.Equal(job.Get("jid"), module.Job(ctx).Get("jid")) && keep(job) {
			jobs = append(jobs, job.Clone())
		}
	}
	return jobs, nil
}

func jobList(jobs []*value.Map, err error) (*value.List, error) {
	list := value.NewList()
	for _, job := range jobs {
		list.Append(job)
	}
	return list, err
}

func saltutilRunning(ctx context.Context, env *Env, _ module.None) (*value.List, error) {
	return jobList(otherJobs(ctx, env, anyJob))
}

func saltutilIsRunning(ctx context.Context, env *Env, a struct {
	Fun string `salt:"fun,required"`
}) (*value.List, error) {
	return jobList(otherJobs(ctx, env, func(job *value.Map) bool { return pyre.Glob(a.Fun, job.Text("fun")) }))
}

type jidArg struct {
	Jid string `salt:"jid,required" doc:"The job's id."`
}

func saltutilFindJob(ctx context.Context, env *Env, a jidArg) (*value.Map, error) {
	jobs, err := otherJobs(ctx, env, func(job *value.Map) bool { return value.Str(job.Get("jid")) == a.Jid })
	switch {
	case len(jobs) > 0:
		return jobs[0], nil
	case err == nil && env.HeldJob != nil: // a client must go on waiting for its result
		return env.HeldJob(a.Jid).Clone(), nil
	}
	return nil, err
}

type signalArgs struct {
	jidArg
	Sig int `salt:"sig,required" doc:"1, 2, 3, 9 or 15. A job is not a process, so other signals mean nothing to it."`
}

func saltutilSignalJob(ctx context.Context, env *Env, a signalArgs) (string, error) {
	switch syscall.Signal(a.Sig) {
	case syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGKILL, syscall.SIGTERM:
	default:
		return "", module.Invalidf("Signal %d is not supported by Brine, where a job can only be stopped", a.Sig)
	}
	job, err := saltutilFindJob(ctx, env, a.jidArg)
	if job == nil {
		return "", err
	}
	return stopJob(env, job, a.Sig), nil
}

// stopJob words its result as Salt does, though the pid is never signalled.
func stopJob(env *Env, job *value.Map, sig int) string {
	jid := value.Str(job.Get("jid"))
	if !env.Jobs.Kill(jid) {
		return fmt.Sprintf("Job %s was not running and job data has been cleaned up", jid)
	}
	return fmt.Sprintf("Signal %d sent to job %s at pid %d", sig, jid, job.Int("pid"))
}

type refreshGrainsArgs struct {
	RefreshPillar bool `salt:"refresh_pillar,keyword" default:"true" doc:"Compile the pillar again afterwards."`
	_             any  `salt:"clean_pillar_cache,keyword,unsupported" default:"false"`
}

func saltutilRefreshGrains(ctx context.Context, env *Env, a refreshGrainsArgs) (bool, error) {
	if env.RefreshGrains == nil {
		return false, lacks("a minion's own grains")
	}
	if err := env.RefreshGrains(ctx); err != nil || !a.RefreshPillar || env.RefreshPillar == nil {
		return true, err
	}
	return true, env.RefreshPillar(ctx)
}

func saltutilRefreshPillar(ctx context.Context, env *Env, a struct {
	Wait    bool    `salt:"wait" default:"false" doc:"Give up after timeout. Brine always returns after the refresh."`
	Timeout float64 `salt:"timeout" default:"30" doc:"Seconds to wait."`
	_       any     `salt:"clean_cache,unsupported" default:"true"`
}) (bool, error) {
	if env.RefreshPillar == nil {
		return false, lacks("a minion's own pillar")
	}
	limit, err := duration("timeout", a.Timeout)
	if err != nil {
		return false, err
	}
	if a.Wait && limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	return true, env.RefreshPillar(ctx)
}
