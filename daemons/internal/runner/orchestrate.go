package runner

import (
	"cmp"
	"context"

	"github.com/brine/brine/daemons/internal/catalog"
	"github.com/brine/brine/daemons/internal/jid"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

func stateModule() module.Module[*Env] {
	return module.New("state",
		module.Func("event", "Print the events on the master's bus as they come.", stateEvent),
		module.Func("orchestrate", "Apply SLS files on the master, whose salt states direct minions.", orchestrate).Alias("orch", "sls").
			Positional("mods saltenv test exclude pillar pillarenv pillar_enc orchestration_jid"),
		module.Func("orchestrate_show_sls", "Return the high data of an orchestration.", orchestrateShow).Alias("orch_show_sls"),
		module.Func("orchestrate_single", "Apply one state on the master.", orchestrateSingle),
		module.Func("orchestrate_high", "Apply high data on the master.", orchestrateHigh),
	)
}

// Steps returns the state module salt, whose runners are recorded as user's.
func (env *Env) Steps(user string) state.Module {
	return state.NewModule("salt",
		state.Func("state", "In an orchestration, apply states on minions.", env.planStateStep),
		state.Func("function", "In an orchestration, run an execution function on minions.", env.planFunctionStep),
		state.Func("runner", "In an orchestration, run a runner.", env.planRunnerStep(user)),
		state.Func("wheel", "In an orchestration, run a wheel function.", env.planWheelStep),
		state.Func("wait_for_event", "In an orchestration, wait until events have brought each of some values.", env.planWaitStep),
	)
}

type orchestrationArgs struct {
	Test   any `salt:"test" doc:"Only report what would change."`
	Pillar any `salt:"pillar" doc:"Values to merge over the master's own pillar."`
}

type treeArgs struct {
	Mods    any    `salt:"mods,required" doc:"The SLS files."`
	Saltenv string `salt:"saltenv" default:"base" doc:"Their environment."`
	orchestrationArgs
	Pillarenv any `salt:"pillarenv" doc:"The environment of the pillar."`
	PillarEnc any `salt:"pillar_enc" doc:"gpg, if the values in pillar are encrypted."`
}

func (a treeArgs) keywords() *value.Map {
	return value.NewMap("mods", a.Mods, "saltenv", a.Saltenv, "pillarenv", a.Pillarenv, "pillar_enc", a.PillarEnc)
}

// onMaster calls a function of the module state, and returns its result under
// the master's id. Orchestrations do not wait for each other.
func (env *Env) onMaster(ctx context.Context, fun string, a orchestrationArgs, kwargs *value.Map) (*value.Map, error) {
	job := module.Job(ctx)
	host, err := env.host(ctx, catalog.FunctionsWith(env.Steps(job.Text("user"))))
	if err != nil {
		return nil, err
	}
	kwargs.Update(value.NewMap("test", a.Test, "pillar", a.Pillar, "concurrent", true))
	kwargs.Set("orchestration_jid", cmp.Or(kwargs.Text("orchestration_jid"), job.Text("jid"), jid.New()))
	result, err := host.Funcs.Call(ctx, host, fun, nil, kwargs)
	return value.NewMap(env.Config.ID, result), err
}

func orchestrate(ctx context.Context, env *Env, a struct {
	treeArgs
	Exclude any `salt:"exclude" doc:"States to leave out."`
	JID     any `salt:"orchestration_jid" doc:"The id under which the steps are announced; by default the runner's."`
}) (*value.Map, error) {
	kwargs := a.keywords()
	kwargs.Update(value.NewMap("exclude", a.Exclude, "orchestration_jid", a.JID))
	data, err := env.onMaster(ctx, "state.sls", a.orchestrationArgs, kwargs)
	retcode := 0
	if !statesSucceeded(data.Get(env.Config.ID)) {
		retcode = 1
	}
	module.SetRetcode(ctx, retcode)
	return value.NewMap("data", data, "outputter", "highstate", "retcode", retcode), err
}

func orchestrateShow(ctx context.Context, env *Env, a treeArgs) (*value.Map, error) {
	return env.onMaster(ctx, "state.show_sls", a.orchestrationArgs, a.keywords())
}

func orchestrateSingle(ctx context.Context, env *Env, a struct {
	Fun  string `salt:"fun,required" doc:"The state function."`
	Name any    `salt:"name,required" doc:"The state's name."`
	orchestrationArgs
	Kwargs *value.Map `salt:"kwargs,kwargs"`
}) (*value.Map, error) {
	a.Kwargs.Update(value.NewMap("fun", a.Fun, "name", a.Name))
	return env.onMaster(ctx, "state.single", a.orchestrationArgs, a.Kwargs)
}

func orchestrateHigh(ctx context.Context, env *Env, a struct {
	Data *value.Map `salt:"data,required" doc:"The high data."`
	orchestrationArgs
}) (*value.Map, error) {
	return env.onMaster(ctx, "state.high", a.orchestrationArgs, value.NewMap("data", a.Data))
}
