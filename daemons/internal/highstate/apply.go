package highstate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/brine/brine/daemons/internal/engine"
	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type highstateArgs struct {
	applyOptions
	Whitelist names `salt:"whitelist" doc:"Of what the top file assigns, apply only these."`
}

type applyArgs struct {
	Mods names `salt:"mods" doc:"SLS names or globs: a list, or text with commas."`
	highstateArgs
}

type modsArg struct {
	Mods names `salt:"mods,required" doc:"SLS names or globs: a list, or text with commas."`
}

func (m modsArg) wanted(s *source) *assignment {
	a := new(assignment)
	a.add(optText(s.env.Opts, "saltenv"), texts(m.Mods)...)
	return a
}

type slsArgs struct {
	modsArg
	applyOptions
}

func (h *host) apply(ctx context.Context, env *modules.Env, a applyArgs) (any, error) {
	if len(a.Mods) == 0 {
		return h.highstate(ctx, env, a.highstateArgs)
	}
	return h.sls(ctx, env, slsArgs{modsArg{a.Mods}, a.applyOptions})
}

func (h *host) test(ctx context.Context, env *modules.Env, a applyArgs) (any, error) {
	a.Test = true
	return h.apply(ctx, env, a)
}

func (h *host) highstate(ctx context.Context, env *modules.Env, a highstateArgs) (any, error) {
	if len(refusals(ctx, env, []string{"highstate"})) > 0 {
		return value.NewMap("name", "Salt highstate run is disabled. To re-enable, run state.enable highstate", "result", "False", "comment", "Disabled"), nil
	}
	return h.applyTree(ctx, env, &a.treeOptions, "", a.applyAssigned)
}

func (h *host) top(ctx context.Context, env *modules.Env, a struct {
	Top string `salt:"topfn,required" doc:"The top file's path on the file server."`
	highstateArgs
}) (any, error) {
	return h.applyTree(ctx, env, &a.treeOptions, "", func(ctx context.Context, r *run, s *source) (any, error) {
		r.env.Opts.Set("state_top", a.Top)
		return a.applyAssigned(ctx, r, s)
	})
}

func (a *highstateArgs) applyAssigned(ctx context.Context, r *run, s *source) (any, error) {
	wanted, errs, err := s.assigned(ctx)
	if err != nil {
		return noStates(ctx, topFailure(err)), nil
	}
	if len(wanted.envs)+len(errs) == 0 {
		return noStates(ctx, "No Top file or master_tops data matches found. Please see master log for details."), nil
	}
	if len(wanted.envs) > 0 {
		if err := r.autoload(ctx, wanted.envs); err != nil {
			return nil, err
		}
	}
	high, more := s.compile(ctx, wanted.only(texts(a.Whitelist)), a.Exclude)
	if errs = append(errs, more...); len(errs) > 0 {
		return errs.report(ctx), nil
	}
	if high.Len() == 0 {
		return noStates(ctx, "No states found for this minion"), nil
	}
	return r.apply(ctx, high, a.Terse), nil
}

func topFailure(err error) string { return "Unable to render top file: " + err.Error() }

func (h *host) sls(ctx context.Context, env *modules.Env, a slsArgs) (any, error) {
	if errs := refusals(ctx, env, texts(a.Mods)); len(errs) > 0 {
		return errs.report(ctx), nil
	}
	return h.applyTree(ctx, env, &a.treeOptions, baseEnv, func(ctx context.Context, r *run, s *source) (any, error) {
		if err := r.syncMods(ctx, a.SyncMods); err != nil {
			return nil, err
		}
		high, errs := s.compile(ctx, a.wanted(s), a.Exclude)
		if len(errs) > 0 {
			return errs.report(ctx), nil
		}
		return r.apply(ctx, high, a.Terse), nil
	})
}

func (h *host) slsID(ctx context.Context, env *modules.Env, a struct {
	ID string `salt:"id_,required" doc:"The ID."`
	modsArg
	treeOptions
}) (any, error) {
	return h.applyTree(ctx, env, &a.treeOptions, baseEnv, func(ctx context.Context, r *run, s *source) (any, error) {
		high, errs := s.compile(ctx, a.wanted(s), nil)
		if len(errs) > 0 {
			return errs.report(ctx), nil
		}
		r.how.ID = a.ID
		result := r.apply(ctx, high, false)
		if results, ok := result.(*value.Map); ok && results.Len() == 0 {
			return nil, module.Invalidf("No matches for ID '%s' found in SLS '%s' within saltenv '%s'",
				a.ID, strings.Join(texts(a.Mods), ","), optText(r.env.Opts, "saltenv"))
		}
		return result, nil
	})
}

func (h *host) high(ctx context.Context, env *modules.Env, a struct {
	Data *value.Map `salt:"data,required" doc:"The data."`
	options
}) (any, error) {
	return h.withRun(ctx, env, &a.options, "", func(ctx context.Context, r *run) (any, error) {
		high := value.NewMap()
		for id, v := range a.Data.Clone().All() {
			if body, repeats := longForm(v); body != nil && repeats == 0 {
				v = body
			}
			high.Set(id, v)
		}
		return r.apply(ctx, high, false), nil
	})
}

func (h *host) single(ctx context.Context, env *modules.Env, a struct {
	Fun  string `salt:"fun,required" doc:"The state function, such as pkg.installed."`
	Name any    `salt:"name,required" doc:"The state's name."`
	options
}) (any, error) {
	mod, fun, ok := strings.Cut(a.Fun, ".")
	if !ok {
		module.SetRetcode(ctx, codeCompiler)
		return "Invalid function passed", nil
	}
	chunk, rest := value.NewMap(), value.NewMap()
	for key, v := range a.Rest.All() {
		if isTestKey(key) {
			rest.Set(key, v)
		} else {
			chunk.Set(key, v)
		}
	}
	chunk.Update(value.NewMap("state", mod, "fun", fun, "__id__", a.Name, "name", a.Name))
	a.Rest = rest
	return h.withRun(ctx, env, &a.options, "", func(ctx context.Context, r *run) (any, error) {
		return r.applyChunk(ctx, chunk), nil
	})
}

func (h *host) low(ctx context.Context, env *modules.Env, a struct {
	Data *value.Map `salt:"data,required" doc:"The data."`
	options
}) (any, error) {
	return h.withRun(ctx, env, &a.options, "", func(ctx context.Context, r *run) (any, error) {
		chunk := value.NewMap("__id__", a.Data.Get("name"))
		chunk.Update(a.Data)
		result := r.applyChunk(ctx, chunk)
		for _, only := range asMap(result).All() {
			return only, nil
		}
		return result, nil
	})
}

// applyChunk runs a chunk that no compiler has seen.
func (r *run) applyChunk(ctx context.Context, chunk *value.Map) any {
	if errs := r.verifyChunk(ctx, chunk); len(errs) > 0 {
		return errs.report(ctx)
	}
	if saltenv := optText(r.env.Opts, "saltenv"); saltenv != "" && !chunk.Has("__env__") {
		chunk.Set("__env__", saltenv)
	}
	results, errs := engine.RunChunks(ctx, r.env, r.states, []*value.Map{chunk}, r.how)
	if len(errs) > 0 {
		return problems(errs).report(ctx)
	}
	judge(ctx, results, nil)
	return results
}

func (r *run) verifyChunk(ctx context.Context, chunk *value.Map) (errs problems) {
	for _, key := range []string{"state", "fun", "name"} {
		if !chunk.Has(key) {
			errs.addf("Missing %q data", key)
		}
	}
	if name := chunk.Get("name"); value.Truthy(name) && chunk.Text("name") == "" {
		errs.addf("ID '%s' is not formed as a string, but is a %s", value.Str(name), value.TypeName(name))
	}
	if len(errs) > 0 {
		return errs
	}
	name := value.Str(chunk.Get("state")) + "." + value.Str(chunk.Get("fun"))
	f, err := (&state.Call{Env: r.env, States: r.states}).Find(ctx, name)
	if err != nil {
		errs.addf("Specified state '%s' was not found", name)
		if !strings.HasSuffix(err.Error(), "' is not available.") {
			errs.addf("Reason: %v", err)
		}
		return errs
	}
	for _, p := range f.Params {
		if p.Required && !chunk.Has(p.Name) {
			errs.addf("Missing parameter %s for state %s", p.Name, name)
		}
	}
	return errs
}

const maxTemplate = 64 << 20

func (h *host) template(ctx context.Context, env *modules.Env, a struct {
	Path string `salt:"tem,required" doc:"The file's path; .sls may be left off."`
	treeOptions
}) (any, error) {
	path := strings.TrimSuffix(a.Path, ".sls") + ".sls"
	return h.withTree(ctx, env, &a.treeOptions, "", func(ctx context.Context, r *run, s *source) (any, error) {
		text, err := hostfile.Read(path, maxTemplate)
		if errors.Is(err, fs.ErrNotExist) {
			return problems{fmt.Sprintf("Specified SLS %s on local filesystem cannot be found.", path)}.report(ctx), nil
		} else if err != nil {
			return nil, err
		}
		t, errs := s.compiler(new(assignment)).loadFile(ctx, file{saltenv: r.saltenv(), sls: path, path: path, text: text})
		if len(errs) > 0 {
			return errs.report(ctx), nil
		}
		return r.apply(ctx, t.high(), false), nil
	})
}

func (h *host) templateStr(ctx context.Context, env *modules.Env, a struct {
	Text string `salt:"tem,required" doc:"The text."`
	options
}) (any, error) {
	const name = "<template-str>"
	return h.withRun(ctx, env, &a.options, "", func(ctx context.Context, r *run) (any, error) {
		data, err := newSource(r.env, nil).render(ctx, file{saltenv: r.saltenv(), path: name, text: []byte(a.Text)})
		if err != nil {
			return nil, err
		}
		high, errs := parseTemplate(data, name)
		if len(errs) > 0 {
			return errs.report(ctx), nil
		}
		return r.apply(ctx, high, false), nil
	})
}
