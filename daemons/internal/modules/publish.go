package modules

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

func publishModule() module.Module[*Env] {
	return module.New("publish",
		module.Func("publish", "Run a function on other minions, as the master's setting peer allows, and return their results.", publishPublish),
		module.Func("full_data", "The same, with all that the master keeps of each return.", publishFullData),
		module.Func("runner", "Call a runner, as the master's setting peer_run allows.", publishRunner),
	)
}

type peerCall struct {
	Fun string `salt:"fun,required" doc:"The function."`
	Arg any    `salt:"arg" doc:"Its arguments: one, or a list."`
}

func (c peerCall) load(timeout float64) *value.Map {
	arg := c.Arg
	if text, ok := arg.(string); ok {
		arg = args.Yamlify(text)
	}
	items, isList := value.Items(arg)
	if !isList && arg != nil {
		items = []any{arg}
	}
	return value.NewMap("fun", c.Fun, "arg", value.NewList(items...), "tmo", timeout, "no_parse", value.NewList())
}

type peerTimeout struct {
	Timeout float64 `salt:"timeout" default:"5" doc:"Seconds to wait for the results."`
}

type publishArgs struct {
	Tgt any `salt:"tgt,required" doc:"The minions."`
	peerCall
	TgtType  string `salt:"tgt_type" default:"glob" doc:"The type of the target."`
	Returner string `salt:"returner" default:"" doc:"Returners that also get the results."`
	peerTimeout
}

func publishPublish(ctx context.Context, env *Env, a struct {
	publishArgs
	_ any `salt:"via_master,unsupported"`
}) (*value.Map, error) {
	returns, err := publishFullData(ctx, env, a.publishArgs)
	results := value.NewMap()
	for id := range returns.All() {
		results.Set(id, returns.Map(value.Str(id)).Get("ret"))
	}
	return results, err
}

func publishFullData(ctx context.Context, env *Env, a publishArgs) (*value.Map, error) {
	limit, err := duration("timeout", a.Timeout)
	if err != nil {
		return nil, err
	}
	if env.Master == nil || strings.HasPrefix(a.Fun, "publish.") {
		env.Log.Error("Nothing was published: that needs a master, and a function of another module", "function", a.Fun)
		return nil, nil
	}
	load := a.load(a.Timeout)
	load.Update(value.NewMap("tgt", a.Tgt, "tgt_type", a.TgtType, "ret", a.Returner, "form", "full"))
	reply, err := env.Master(ctx, "minion_pub", load)
	job, _ := reply.(*value.Map)
	minions := job.List("minions")
	if err != nil || len(minions) == 0 {
		return nil, err
	}
	deadline := time.Now().Add(limit)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 300*time.Millisecond) {
		if err := sleep(ctx, pause); err != nil {
			return nil, err
		}
		reply, err := env.Master(ctx, "pub_ret", value.NewMap("jid", job.Get("jid")))
		returns, _ := reply.(*value.Map)
		if err != nil || time.Now().After(deadline) || !slices.ContainsFunc(minions, func(id any) bool { return !returns.Has(value.Str(id)) }) {
			return returns, err
		}
	}
}

func publishRunner(ctx context.Context, env *Env, a struct {
	peerCall
	peerTimeout
}) (any, error) {
	if env.Master == nil {
		return nil, lacks("a master")
	}
	return env.Master(ctx, "minion_runner", a.load(a.Timeout))
}
