package highstate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/engine"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

// run is one call of a function of the module state. Nothing in it outlives the call.
type run struct {
	env    *modules.Env // with the run's own settings and pillar
	states *state.Table
	how    engine.Options
	pillar atomic.Pointer[value.Map]
}

// newRun settles the run's settings and compiles its pillar. saltenv is the
// environment to use if neither the call nor the host names one.
func (h *host) newRun(ctx context.Context, env *modules.Env, o *options, saltenv string) (*run, error) {
	opts, err := o.settings(ctx, env)
	if err != nil {
		return nil, err
	}
	if saltenv != "" && !opts.Bool("saltenv") {
		opts.Set("saltenv", saltenv)
	}
	r := &run{env: env.ForRun(), states: allowed(h.states(), opts), how: engine.Options{
		Test: opts.Bool("test"), Mock: o.Mock, Jid: optText(module.Job(ctx), "jid"), OrchestrationJid: o.OrchestrationJid,
	}}
	r.env.Opts, r.env.Pillar = opts, r.pillar.Load
	override, err := o.override(ctx, env)
	if err != nil {
		return nil, err
	}
	return r, r.ownPillar(ctx, env, override)
}

func (o *options) override(ctx context.Context, env *modules.Env) (*value.Map, error) {
	v := o.Pillar
	if v != nil && o.PillarEnc != "" {
		if !strings.EqualFold(o.PillarEnc, "gpg") || env.Renderer == nil {
			return nil, module.Invalidf("The pillar_enc '%s' is not supported; Brine has gpg", o.PillarEnc)
		}
		var err error
		if v, err = env.Renderer.Decrypt(ctx, v); err != nil {
			return nil, fmt.Errorf("cannot decrypt the pillar argument: %w", err)
		}
		if text, ok := v.(string); ok {
			if v, err = yaml.Load([]byte(text)); err != nil {
				return nil, module.Invalidf("The decrypted pillar argument is not valid YAML") // err might quote a secret
			}
		}
	}
	override, ok := v.(*value.Map)
	if v != nil && !ok {
		return nil, module.Invalidf("Pillar data must be formatted as a dictionary, unless pillar_enc is specified.")
	}
	return override, nil
}

// ownPillar gives the run a pillar that is fresh, and that only the run itself
// can change. Whatever the run compiles later has its environments and override.
func (r *run) ownPillar(ctx context.Context, host *modules.Env, override *value.Map) error {
	opts := r.env.Opts
	r.env.CompilePillar = func(ctx context.Context, req modules.PillarRequest) (*value.Map, error) {
		req.Saltenv = cmp.Or(req.Saltenv, optText(opts, "saltenv"))
		req.Pillarenv = cmp.Or(req.Pillarenv, optText(opts, "pillarenv"))
		req.Override = cmp.Or(req.Override, override)
		return hostPillar(ctx, host, req)
	}
	r.env.RefreshPillar = func(ctx context.Context) error {
		if host.RefreshPillar != nil {
			if err := host.RefreshPillar(ctx); err != nil {
				return err
			}
		}
		return r.compilePillar(ctx)
	}
	// salt-call has only just compiled one.
	if opts.Get("__cli") == "salt-call" && override.Len() == 0 && optText(opts, "pillarenv") == optText(host.Opts, "pillarenv") {
		r.pillar.Store(cmp.Or(pillarOf(host), value.NewMap()))
	} else if err := r.compilePillar(ctx); err != nil {
		return err
	}
	opts.Set("pillar", r.pillar.Load())
	return nil
}

func (r *run) compilePillar(ctx context.Context) error {
	pillar, err := r.env.CompilePillar(ctx, modules.PillarRequest{})
	if err != nil {
		return fmt.Errorf("cannot get the pillar: %w", err)
	}
	r.pillar.Store(pillar)
	return nil
}

func hostPillar(ctx context.Context, host *modules.Env, req modules.PillarRequest) (*value.Map, error) {
	if host.CompilePillar != nil {
		return host.CompilePillar(ctx, req)
	}
	return data.Merge(cmp.Or(pillarOf(host), value.NewMap()), cmp.Or(req.Override, value.NewMap()),
		host.Opts.Text("pillar_source_merging_strategy"), host.Opts.Text("renderer"), host.Opts.Bool("pillar_merge_lists"))
}

// pillarErrors is an error for a pillar that did not compile.
type pillarErrors []string

func (p pillarErrors) Error() string {
	text, _ := yaml.Dump(value.Of([]string(p)), yaml.Options{Flow: yaml.FlowNever})
	return "Pillar failed to render. Additional info follows:\n\n" + strings.TrimSpace(string(text))
}

// mastersSay are the settings in which the master overrules the minion.
const mastersSay = `renderer failhard state_top state_top_saltenv nodegroups state_auto_order top_file_merging_strategy
	env_order default_top jinja_env jinja_sls_env jinja_lstrip_blocks jinja_trim_blocks`

// open prepares the run for reading the file server's tree.
func (r *run) open(ctx context.Context, force bool) (*source, error) {
	if errs := r.pillar.Load().Strings("_errors"); len(errs) > 0 && !force {
		return nil, pillarErrors(errs)
	}
	if r.env.Files == nil || r.env.Renderer == nil {
		return nil, errors.New("there is no file server here to take states from")
	}
	theirs, err := r.env.Files.MasterOpts(ctx)
	if err != nil {
		return nil, err
	}
	opts := r.env.Opts
	opts.Set("grains", r.env.Grains.Having(ctx)) // a template that asks gets them all
	if r.env.Master != nil {
		for _, name := range append(strings.Fields(mastersSay), "file_roots") {
			if v, ok := theirs.Lookup(name); ok {
				opts.Set(name, v)
			}
		}
		for _, name := range []string{"state_events", "state_aggregate"} {
			if !opts.Bool(name) && theirs.Bool(name) {
				opts.Set(name, theirs.Get(name))
			}
		}
		if r.env.Renderer, err = r.env.Renderer.With(opts); err != nil {
			return nil, fmt.Errorf("the master's %w", err)
		}
	}
	return newSource(r.env, theirs.Map("file_roots").Keys()), nil
}

// apply runs high data, and sets the job's return code.
func (r *run) apply(ctx context.Context, high *value.Map, terse bool) any {
	handlers := failureHandlers(high)
	results, errs := engine.Run(ctx, r.env, r.states, high, r.how)
	if len(errs) > 0 {
		return problems(errs).report(ctx)
	}
	judge(ctx, results, handlers)
	if terse || r.env.Opts.Get("state_data") == "terse" {
		return eventful(results)
	}
	return results
}

func (r *run) saltenv() string { return cmp.Or(optText(r.env.Opts, "saltenv"), baseEnv) }
