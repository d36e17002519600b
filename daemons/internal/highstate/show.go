package highstate

import (
	"context"
	"slices"

	"github.com/brine/brine/daemons/internal/engine"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/framing/value"
)

// view makes a function's result of high data.
type view func(high, opts *value.Map) (any, problems)

func (v view) show(ctx context.Context, s *source, wanted *assignment, errs problems) any {
	high, more := s.compile(ctx, wanted, nil)
	var shown any
	if errs = append(errs, more...); len(errs) == 0 {
		shown, errs = v(high, s.env.Opts)
	} else {
		errs = append(errs, engine.Verify(high)...)
	}
	if len(errs) > 0 {
		return errs.report(ctx)
	}
	return shown
}

func (h *host) viewAssigned(ctx context.Context, env *modules.Env, a treeOptions, v view) (any, error) {
	return h.withTree(ctx, env, &a, "", func(ctx context.Context, _ *run, s *source) (any, error) {
		wanted, errs, err := s.assigned(ctx)
		if err != nil {
			return problems{topFailure(err)}.report(ctx), nil
		}
		return v.show(ctx, s, wanted, errs), nil
	})
}

type showArgs struct {
	modsArg
	treeOptions
}

func (h *host) viewSLS(ctx context.Context, env *modules.Env, a showArgs, v view) (any, error) {
	return h.withTree(ctx, env, &a.treeOptions, baseEnv, func(ctx context.Context, _ *run, s *source) (any, error) {
		return v.show(ctx, s, a.wanted(s), nil), nil
	})
}

func (h *host) showTop(ctx context.Context, env *modules.Env, a treeOptions) (any, error) {
	return h.withTree(ctx, env, &a, "", func(ctx context.Context, _ *run, s *source) (any, error) {
		wanted, errs, err := s.assigned(ctx)
		if err != nil {
			errs = problems{topFailure(err)}
		}
		if len(errs) > 0 {
			return errs.report(ctx), nil
		}
		return wanted.value(), nil
	})
}

func (h *host) showHighstate(ctx context.Context, env *modules.Env, a treeOptions) (any, error) {
	return h.viewAssigned(ctx, env, a, func(high, _ *value.Map) (any, problems) {
		if high.Len() == 0 {
			module.SetRetcode(ctx, codeFailure)
		}
		return high, nil
	})
}

func (h *host) showLowstate(ctx context.Context, env *modules.Env, a treeOptions) (any, error) {
	return h.viewAssigned(ctx, env, a, func(high, opts *value.Map) (any, problems) {
		return listChunks(engine.Compile(high, opts))
	})
}

func listChunks(chunks []*value.Map, errs []string) (any, problems) {
	list := value.NewList()
	for _, chunk := range chunks {
		list.Append(chunk)
	}
	return list, errs
}

func (h *host) showStates(ctx context.Context, env *modules.Env, a treeOptions) (any, error) {
	return h.viewAssigned(ctx, env, a, func(high, opts *value.Map) (any, problems) {
		chunks, errs := engine.Compile(high, opts)
		files := value.NewMap()
		for _, chunk := range chunks {
			files.Set(chunk.Text("__sls__"), true)
		}
		return files.Keys(), errs
	})
}

func (h *host) showSLS(ctx context.Context, env *modules.Env, a showArgs) (any, error) {
	return h.viewSLS(ctx, env, a, func(high, _ *value.Map) (any, problems) { return high, engine.Verify(high) })
}

func (h *host) showLowSLS(ctx context.Context, env *modules.Env, a showArgs) (any, error) {
	return h.viewSLS(ctx, env, a, func(high, opts *value.Map) (any, problems) {
		return listChunks(engine.CompileAsWritten(high, opts))
	})
}

// slsExists passes on a refusal to run, which is no answer either way.
func (h *host) slsExists(ctx context.Context, env *modules.Env, a showArgs) (any, error) {
	return h.withTree(ctx, env, &a.treeOptions, baseEnv, func(ctx context.Context, _ *run, s *source) (any, error) {
		high, errs := s.compile(ctx, a.wanted(s), nil)
		if len(errs) > 0 || len(engine.Verify(high)) > 0 {
			module.SetRetcode(ctx, codeCompiler)
			return false, nil
		}
		return true, nil
	})
}

func (h *host) idExists(ctx context.Context, env *modules.Env, a struct {
	IDs names `salt:"ids,required" doc:"The IDs: a list, or text with commas."`
	showArgs
}) (any, error) {
	return h.viewSLS(ctx, env, a.showArgs, func(high, _ *value.Map) (any, problems) {
		return !slices.ContainsFunc(texts(a.IDs), func(id string) bool { return !high.Has(id) }), engine.Verify(high)
	})
}
