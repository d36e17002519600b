// Package highstate turns top files and SLS files into high data, and holds the
// execution module state, which hands that to the engine.
package highstate

import (
	"context"
	"errors"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
)

// host is what the state runs of a process share.
type host struct {
	states func() *state.Table
	queue  queue
}

// Functions returns the execution modules, which apply the states of a table.
func Functions(states func() *state.Table) []module.Module[*modules.Env] {
	return newHost(states).modules()
}

func newHost(states func() *state.Table) *host {
	return &host{states: states, queue: queue{lines: map[fileLock][]*ticket{}}}
}

func (h *host) modules() []module.Module[*modules.Env] {
	const out = "highstate"
	return []module.Module[*modules.Env]{h.sysModule(), module.New("state",
		module.Func("apply", "Apply SLS files, or without any, all that the top file assigns.", h.apply).Positional("mods").Out(out),
		module.Func("test", "Do as state.apply, but only report what would change.", h.test).Positional("mods").Out(out),
		module.Func("highstate", "Apply all that the top file assigns.", h.highstate).Positional("test queue state_events").Out(out),
		module.Func("top", "Apply all that another top file assigns.", h.top).Positional("topfn test queue").Out(out),
		module.Func("sls", "Apply SLS files.", h.sls).Positional("mods test exclude queue sync_mods state_events").Out(out),
		module.Func("sls_id", "Apply one ID of some SLS files, with its requisites.", h.slsID).Positional("id_ mods test queue state_events").Out(out),
		module.Func("single", "Apply one state function, to which further keywords go.", h.single).Positional("fun name test queue").Out(out),
		module.Func("high", "Apply high data.", h.high).Positional("data test queue"),
		module.Func("low", "Apply one chunk of low data.", h.low).Positional("data queue"),
		module.Func("template", "Apply an SLS file that is on the minion.", h.template).Positional("tem queue").Out(out),
		module.Func("template_str", "Apply the text of an SLS file.", h.templateStr).Positional("tem queue").Out(out),
		module.Func("show_top", "Return the SLS names that the top file assigns, by environment.", h.showTop).Positional("queue"),
		module.Func("show_highstate", "Return the high data of all that the top file assigns.", h.showHighstate).Positional("queue"),
		module.Func("show_lowstate", "Return the chunks that a highstate would run, in order.", h.showLowstate).Positional("queue"),
		module.Func("show_states", "Return the SLS files whose states a highstate would run, in order.", h.showStates).Positional("queue"),
		module.Func("show_sls", "Return the high data of SLS files.", h.showSLS).Positional("mods test queue"),
		module.Func("show_low_sls", "Return the chunks of SLS files, before extend, exclude and the _in requisites take effect.", h.showLowSLS).Positional("mods test queue"),
		module.Func("sls_exists", "Report whether SLS files exist and compile.", h.slsExists).Positional("mods test queue"),
		module.Func("id_exists", "Report whether SLS files declare all of some IDs.", h.idExists).Positional("ids mods test queue"),
		module.Func("running", "Describe the state run that is under way, in a list that is empty if there is none.", running),
		module.Func("disable", "Refuse from now on to apply some SLS files or state functions, or the highstate.", disable),
		module.Func("enable", "Undo state.disable.", enable),
		module.Func("list_disabled", "Return what state.disable has disabled.", listDisabled),
	)}
}

// withRun waits for the call's turn, and then does work with a new run.
func (h *host) withRun(ctx context.Context, env *modules.Env, o *options, saltenv string, work func(context.Context, *run) (any, error)) (any, error) {
	o.warnOfRest(env)
	return h.inTurn(ctx, env, o, func(ctx context.Context) (any, error) {
		r, err := h.newRun(ctx, env, o, saltenv)
		if err != nil {
			return nil, err
		}
		return work(ctx, r)
	})
}

// treeWork is the part of a function that reads the tree.
type treeWork func(context.Context, *run, *source) (any, error)

// withTree is withRun for work that reads the tree. It fails if the pillar has errors.
func (h *host) withTree(ctx context.Context, env *modules.Env, o *treeOptions, saltenv string, work treeWork) (any, error) {
	return h.withRun(ctx, env, &o.options, saltenv, func(ctx context.Context, r *run) (any, error) {
		s, err := r.open(ctx, o.Force)
		if err != nil {
			return nil, err
		}
		return work(ctx, r, s)
	})
}

// applyTree is withTree, but gives the pillar's errors as the result.
func (h *host) applyTree(ctx context.Context, env *modules.Env, o *treeOptions, saltenv string, work treeWork) (any, error) {
	result, err := h.withTree(ctx, env, o, saltenv, work)
	if errs, ok := errors.AsType[pillarErrors](err); ok {
		module.SetRetcode(ctx, codePillar)
		return append([]string{"Pillar failed to render with the following messages:"}, errs...), nil
	}
	return result, err
}
