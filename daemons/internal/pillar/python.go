package pillar

import (
	"context"
	"fmt"

	"github.com/brine/brine/daemons/internal/pyhost"
	"github.com/brine/brine/framing/value"
)

// pythonSource returns an external pillar of the site's or, unless a minion
// chose the name, of Python Salt's.
func (c *Compiler) pythonSource(name string, given any, onDemand bool) (source, error) {
	if !c.python.MayHave(pyhost.Pillar, name) {
		return nil, errUnsupported
	}
	return func(ctx context.Context, p *compilation) (*value.Map, error) {
		w := p.rootsTree().host.World()
		f, err := c.python.Find(ctx, w, pyhost.Pillar, name+".ext_pillar", onDemand)
		if err != nil {
			return nil, err
		}
		args, kwargs := []any{p.req.ID, p.sofar}, value.NewMap()
		if keywords, ok := given.(*value.Map); ok {
			kwargs.Update(keywords)
		} else if items, ok := value.Items(given); ok {
			args = append(args, items...)
		} else {
			args = append(args, given)
		}
		if f.Takes("extra_minion_data") && p.req.ExtraData.Len() > 0 {
			kwargs.Set("extra_minion_data", p.req.ExtraData)
		}
		result, given, err := f.RunPillar(ctx, w, args, kwargs)
		if err != nil {
			return nil, err
		}
		p.sofar = given
		found, ok := result.(*value.Map)
		if !ok && value.Truthy(result) {
			return nil, fmt.Errorf("it returned a %s, and not a dictionary", value.TypeName(result))
		}
		return found, nil
	}, nil
}

// edit makes in m the changes that turned before into after. m may be before.
func edit(m, before, after *value.Map) {
	for _, key := range before.Keys() {
		if !after.Has(key) {
			m.Delete(key)
		}
	}
	for key, now := range after.All() {
		if was, had := before.Lookup(key); !had || !value.Equal(was, now) {
			m.Set(key, value.Clone(now))
		}
	}
}
