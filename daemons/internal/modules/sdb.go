package modules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

func sdbModule() module.Module[*Env] {
	return module.New("sdb", module.Func("get", "Return the value at sdb://PROFILE/KEY. The profile's driver is env or yaml.", sdbGet))
}

type sdbArgs struct {
	URI    any  `salt:"uri,required" doc:"The address."`
	Strict bool `salt:"strict" default:"false" doc:"Fail on what is not the address of a known profile, rather than return it."`
}

const sdbScheme = "sdb://"

func isSDB(v any) bool {
	text, _ := v.(string)
	return strings.HasPrefix(text, sdbScheme)
}

func sdbGet(ctx context.Context, env *Env, a sdbArgs) (any, error) {
	text, _ := a.URI.(string)
	rest, isAddress := strings.CutPrefix(text, sdbScheme)
	name, key, _ := strings.Cut(rest, "/")
	var profile *value.Map
	if isAddress && key != "" {
		if profile = env.Opts.Map(name); profile.Len() == 0 {
			if profile = env.pillar().Map(name); profile.Has("driver") && env.OnMaster() {
				return nil, module.Failf("The master takes the sdb profile '%s' only from its configuration, not from the pillar", name)
			}
		}
	}
	switch driver := profile.Text("driver"); driver {
	case "":
		if a.Strict {
			return nil, module.Invalidf("%s is not sdb://PROFILE/KEY with a profile from the configuration or the pillar", value.Repr(a.URI))
		}
		return a.URI, nil
	case "env":
		if val, ok := env.Environ()[key]; ok {
			return val, nil
		}
		return nil, nil
	case "yaml":
		return sdbYAML(ctx, env, profile, key)
	default:
		return nil, module.Failf("The sdb driver '%s' of the profile '%s' is not supported; only env and yaml are", driver, name)
	}
}

func sdbYAML(ctx context.Context, env *Env, profile *value.Map, key string) (any, error) {
	all, merge := value.NewMap(), profile.Map("merge")
	for _, path := range profile.Strings("files") {
		text, err := hostfile.Read(path, hostfile.MaxText)
		if errors.Is(err, fs.ErrNotExist) {
			env.Log.Error("A file of an sdb profile is missing", "path", path)
			continue
		} else if err != nil {
			return nil, err
		}
		v, err := yaml.LoadPlain(text)
		if layer, _ := v.(*value.Map); err == nil {
			all, err = data.Merge(all, layer, cmp.Or(merge.Text("strategy"), "smart"), "yaml", merge.Bool("merge_lists"))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	v, _ := data.Traverse(all, key, data.Delimiter)
	if !profile.Bool("gpg") {
		return v, nil
	}
	if env.Renderer == nil {
		return nil, lacks("a renderer")
	}
	return env.Renderer.Decrypt(ctx, v)
}
