package modules

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

func defaultsModule() module.Module[*Env] {
	return module.New("defaults",
		module.Func("get", "Return a value from a formula's defaults.yaml or defaults.json on the file server.", defaultsGet),
		module.Func("merge", "Merge one dictionary into another, and return the result.", defaultsMerge),
		module.Func("update", "Put defaults under each value of a dictionary, and return the result.", defaultsUpdate),
		module.Func("deepcopy", "Return a copy that shares nothing with its source.", defaultsDeepcopy),
	)
}

type placeOptions struct {
	InPlace     bool `salt:"in_place" default:"true" doc:"Change dest itself, and not a copy."`
	ConvertNone bool `salt:"convert_none" default:"true" doc:"Take None for an empty dictionary."`
}

// destination returns the map to change.
func (o placeOptions) destination(verb string, dest, src *value.Map) (*value.Map, error) {
	switch {
	case dest == nil && o.InPlace:
		return nil, module.Errorf(module.BadArguments, "Can't perform in-place %s into NoneType", verb)
	case (dest == nil || src == nil) && !o.ConvertNone:
		return nil, module.Errorf(module.BadArguments, "Cannot update using non-dict types")
	case dest == nil:
		return value.NewMap(), nil
	case o.InPlace:
		return dest, nil
	}
	return dest.Clone(), nil
}

func defaultsMerge(_ context.Context, _ *Env, a struct {
	Dest       *value.Map `salt:"dest,required"`
	Src        *value.Map `salt:"src,required"`
	MergeLists bool       `salt:"merge_lists" default:"false" doc:"Add to lists instead of replacing them."`
	placeOptions
}) (*value.Map, error) {
	dest, err := a.destination("merge", a.Dest, a.Src)
	if err != nil {
		return nil, err
	}
	return dest, data.Update(dest, a.Src, a.MergeLists)
}

func defaultsUpdate(_ context.Context, _ *Env, a struct {
	Dest       *value.Map `salt:"dest,required"`
	Defaults   *value.Map `salt:"defaults,required"`
	MergeLists bool       `salt:"merge_lists" default:"true" doc:"Add to lists instead of replacing them."`
	placeOptions
}) (*value.Map, error) {
	dest, err := a.destination("update", a.Dest, a.Defaults)
	if err != nil {
		return nil, err
	}
	for key, v := range dest.All() {
		own, ok := v.(*value.Map)
		if !ok && (v != nil || !a.ConvertNone) {
			return nil, module.Errorf(module.BadArguments, "the value of %s is a %s, not a dictionary", value.Repr(key), value.TypeName(v))
		}
		merged := cmp.Or(a.Defaults, value.NewMap()).Clone()
		if err := data.Update(merged, own, a.MergeLists); err != nil {
			return nil, err
		}
		dest.Set(key, merged)
	}
	return dest, nil
}

func defaultsDeepcopy(_ context.Context, _ *Env, a struct {
	Source any `salt:"source,required"`
}) (any, error) {
	return value.Clone(a.Source), nil
}

func defaultsGet(ctx context.Context, env *Env, a struct {
	Key     string `salt:"key,required" doc:"The formula's folder, then a colon and the value's key if not all are wanted."`
	Default any    `salt:"default" default:"" doc:"What to return if there is no such key."`
}) (all any, _ error) {
	formula, key, _ := strings.Cut(a.Key, data.Delimiter)
	load := yaml.Load
	_, text, err := env.fetchContent(ctx, "salt://"+formula+"/defaults.yaml", "base")
	if errors.Is(err, fs.ErrNotExist) {
		load = pyjson.Load
		_, text, err = env.fetchContent(ctx, "salt://"+formula+"/defaults.json", "base")
	}
	if err == nil {
		if all, err = load(text); all == nil {
			all = value.NewMap()
		}
	}
	if err = ignoreMissing(err); err != nil || key == "" {
		return all, err
	}
	if v, ok := data.Traverse(all, key, data.Delimiter); ok {
		return v, nil
	}
	return a.Default, nil
}
