package highstate

import (
	"context"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/framing/value"
)

// options are the arguments that every function that runs or compiles states takes.
type options struct {
	Test             any                `salt:"test" doc:"Only report what would change. By default the setting test."`
	Queue            any                `salt:"queue" doc:"Wait for other state runs rather than fail: True, or the number of runs ahead at which to fail after all. By default the setting state_queue."`
	Concurrent       bool               `salt:"concurrent" default:"false" doc:"Run beside other state runs."`
	Saltenv          module.Opt[string] `salt:"saltenv" doc:"The environment of the files."`
	Pillarenv        module.Opt[string] `salt:"pillarenv" doc:"The environment of the pillar."`
	Pillar           any                `salt:"pillar" doc:"Values to merge over the pillar for this run."`
	PillarEnc        string             `salt:"pillar_enc" doc:"gpg, if those values are encrypted."`
	Mock             bool               `salt:"mock" default:"false" doc:"Go through the states without calling any."`
	StateEvents      module.Opt[bool]   `salt:"state_events" doc:"Fire an event as each state ends."`
	OrchestrationJid string             `salt:"orchestration_jid" doc:"The job of the orchestration that this run is part of."`
	_                any                `salt:"localconfig,unsupported"`
	Rest             *value.Map         `salt:"kwargs,kwargs"`
}

// treeOptions are those of a function that renders SLS files.
type treeOptions struct {
	options
	Force bool `salt:"force" default:"false" doc:"Go on even if the pillar has errors."`
}

// applyOptions are those of a function that also applies them.
type applyOptions struct {
	treeOptions
	Exclude  names `salt:"exclude" doc:"SLS names to leave out, or a list of {id: ...} and {sls: ...}."`
	Terse    bool  `salt:"terse" default:"false" doc:"Return only the states that changed or failed."`
	_        any   `salt:"cache,unsupported"`
	_        any   `salt:"cache_name,unsupported"`
	SyncMods any   `salt:"sync_mods" doc:"For SLS files: the kinds of Python code to sync first, or all."`
}

// names is a list, or text with commas between its items.
type names []any

// Coerce implements module.Coercer.
func (n *names) Coerce(v any) error {
	items, isList := value.Items(v)
	if !isList && v != nil && v != "" {
		for name := range strings.SplitSeq(value.Str(v), ",") {
			items = append(items, strings.TrimSpace(name))
		}
	}
	*n = items
	return nil
}

// testing decides whether this is a test run. Any value of test but False and
// None makes it one, so that a slip errs on the side of changing nothing.
func (o *options) testing(ctx context.Context, env *modules.Env) bool {
	if o.Test != nil {
		return o.Test != false
	}
	for key, v := range o.Rest.All() {
		if isTestKey(key) && value.Truthy(v) {
			return true
		}
	}
	pillar := pillarOf(env)
	for _, layer := range []*value.Map{env.Grains.Having(ctx, "test"), pillar, pillar.Map("master")} {
		if v, ok := layer.Lookup("test"); ok {
			return v == true || env.Opts.Bool("test")
		}
	}
	return env.Opts.Bool("test")
}

// isTestKey is true of Test and TEST, which Salt honours too.
func isTestKey(key any) bool { return strings.EqualFold(value.Str(key), "test") }

// warnOfRest names the keywords that Salt would pass over without a word.
func (o *options) warnOfRest(env *modules.Env) {
	for key := range o.Rest.All() {
		if name := value.Str(key); !isTestKey(key) && !strings.HasPrefix(name, "__") {
			env.Log.Warn("A state function has no use for an argument, which had no effect", "argument", name)
		}
	}
}

// settings returns the run's own copy of the host's settings.
func (o *options) settings(ctx context.Context, env *modules.Env) (*value.Map, error) {
	opts := env.Opts.Copy()
	opts.Set("test", o.testing(ctx, env))
	if o.Saltenv.Set {
		if opts.Bool("lock_saltenv") && o.Saltenv.Value != optText(opts, "saltenv") {
			return nil, module.Failf("lock_saltenv is enabled, saltenv cannot be changed")
		}
		opts.Set("saltenv", o.Saltenv.Value)
	}
	if o.Pillarenv.Set {
		opts.Set("pillarenv", o.Pillarenv.Value)
	} else if o.Saltenv.Set && !o.Pillarenv.Given && opts.Bool("pillarenv_from_saltenv") {
		opts.Set("pillarenv", o.Saltenv.Value)
	}
	if o.StateEvents.Set {
		opts.Set("state_events", o.StateEvents.Value)
	}
	return opts, nil
}

func pillarOf(env *modules.Env) *value.Map {
	if env.Pillar == nil {
		return nil
	}
	return env.Pillar()
}
