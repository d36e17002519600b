package pillar

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyhost"
	"github.com/brine/brine/framing/value"
)

// A source returns an external pillar's data for one minion.
type source func(context.Context, *compilation) (*value.Map, error)

type external struct {
	name string
	load source
	// claimed marks data that the minion chose, which targets must not see.
	claimed bool
}

const (
	gitName       = "git"
	extraDataName = "extra_minion_data_in_pillar"
)

var errUnsupported = errors.New("not supported; Brine has git, cmd_yaml, cmd_json, file_tree and " + extraDataName +
	". Any other needs Python Salt, or the site's own _pillar synced by salt-run saltutil.sync_pillar")

func (c *Compiler) configuredExternals() ([]external, error) {
	items, ok := value.Items(c.cfg.ExtPillar)
	if !ok && value.Truthy(c.cfg.ExtPillar) {
		return nil, errors.New("expected a list")
	}
	var all []external
	var unsupported []string
	for i, item := range items {
		byName, ok := item.(*value.Map)
		if !ok {
			return nil, fmt.Errorf("item %d: expected a name with its arguments", i+1)
		}
		for key, args := range byName.All() {
			name := value.Str(key)
			if slices.Contains(c.cfg.ExcludeExtPillar, name) {
				continue
			}
			load, err := c.newSource(name, args, false)
			if errors.Is(err, errUnsupported) {
				unsupported = append(unsupported, name)
			} else if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			all = append(all, external{name, load, name == extraDataName})
		}
	}
	if len(unsupported) > 0 {
		return nil, fmt.Errorf("%s: %w. To run without that data, name each in exclude_ext_pillar", strings.Join(unsupported, ", "), errUnsupported)
	}
	return all, nil
}

func (c *Compiler) newSource(name string, args any, onDemand bool) (source, error) {
	if c.python.Overrides(pyhost.Pillar, name) {
		return c.pythonSource(name, args, onDemand)
	}
	switch name {
	case gitName:
		return c.gitSource(args)
	case "cmd_yaml":
		return bind(name, args, cmdYAML)
	case "cmd_json":
		return bind(name, args, cmdJSON)
	case "file_tree":
		return bind(name, args, fileTree)
	case extraDataName:
		return bind(name, args, extraData)
	}
	return c.pythonSource(name, args, onDemand)
}

// bind calls build with an external pillar's arguments, which are a map of
// keywords, a list of positional ones, or a single one.
func bind[A any](name string, given any, build func(A) (source, error)) (source, error) {
	kwargs, _ := given.(*value.Map)
	args, isList := value.Items(given)
	if !isList && kwargs == nil {
		args = []any{given}
	}
	var load source
	fn := module.Func(name, "", func(_ context.Context, _ module.None, a A) (_ any, err error) {
		load, err = build(a)
		return nil, err
	})
	_, err := module.NewTable(module.New("ext_pillar", fn)).Call(context.Background(), module.None{}, "ext_pillar."+name, args, kwargs)
	return load, err
}

// onDemand returns the external pillars that the request asks for, all or none.
func (p *compilation) onDemand() []external {
	byName, ok := p.req.Ext.(*value.Map)
	if !ok && value.Truthy(p.req.Ext) {
		p.failf("The on-demand pillar is not formatted as a dictionary")
	}
	var all []external
	for key, args := range byName.All() {
		name := value.Str(key)
		if !slices.Contains(p.cfg.OnDemandExtPillar, name) || slices.Contains(p.cfg.ExcludeExtPillar, name) {
			p.failf("The ext_pillar %.100q is not allowed on demand; see on_demand_ext_pillar", name)
			return nil
		}
		if name == gitName {
			p.failf("The ext_pillar git is never served on demand, since the minion would choose the templates that the master runs")
			return nil
		}
		load, err := p.newSource(name, args, true)
		if err != nil {
			p.failf("Failed to load ext_pillar %s: %.500v", name, err)
			return nil
		}
		all = append(all, external{name, load, true})
	}
	return all
}

// addExternals merges the external pillars over pillar, in order.
func (p *compilation) addExternals(ctx context.Context, pillar *value.Map) *value.Map {
	externals := slices.Concat(p.externals, p.onDemand())
	pillar = p.merge(pillar, p.req.Override)
	proven := value.NewMap()
	for _, ext := range externals {
		// Targets will see what it returns, which may be what it is given.
		if p.sofar = pillar; p.cfg.ExtPillarFirst {
			p.sofar = proven
		}
		given := p.sofar
		found, err := ext.load(ctx, p)
		if err != nil {
			p.failWith("Failed to load ext_pillar "+ext.name+": ", err)
			continue
		}
		if p.sofar != given { // one in Python may change what it is given
			if edit(pillar, given, p.sofar); p.cfg.ExtPillarFirst && !ext.claimed {
				edit(proven, given, p.sofar)
			}
		}
		pillar = p.merge(pillar, found)
		if p.cfg.ExtPillarFirst && !ext.claimed {
			proven = p.merge(proven, found)
		}
	}
	p.proven = proven
	return pillar
}

func extraData(a struct {
	Include []string `salt:"include,required"`
}) (source, error) {
	return func(_ context.Context, p *compilation) (*value.Map, error) {
		if slices.Equal(a.Include, []string{"*"}) || slices.Equal(a.Include, []string{"<all>"}) {
			return p.req.ExtraData, nil
		}
		chosen := value.NewMap()
		for _, key := range a.Include {
			if v, ok := data.Traverse(p.req.ExtraData, key, ""); ok {
				chosen.Update(nest(key, v))
			}
		}
		return chosen, nil
	}, nil
}
