package pillar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

// render merges over pillar the SLS files that top gives the minion.
func (t *tree) render(ctx context.Context, top top, pillar *value.Map) *value.Map {
	order := t.cfg.Opts.Strings("env_order")
	rank := func(s *section) uint { return uint(slices.Index(order, s.env)) } // -1 wraps, so unlisted ones go last
	slices.SortStableFunc(top, func(a, b *section) int { return cmp.Compare(rank(a), rank(b)) })
	for _, s := range top {
		if t.only != "" && s.env != t.only {
			continue
		}
		r := reader{tree: t, env: t.env(s.env), optional: s.optional, own: map[string]*value.Map{}}
		for _, pattern := range t.assigned(ctx, s) {
			if r.env == nil {
				t.failf("No matching pillar environment for environment '%s' found", s.env)
				break
			}
			for _, sls := range orElse(r.glob(ctx, pattern), pattern) {
				pillar = t.merge(pillar, r.sls(ctx, sls, nil, 0))
			}
		}
	}
	return pillar
}

// orElse lets a pattern that matches nothing be reported as a missing SLS.
func orElse(names []string, pattern string) []string {
	if len(names) == 0 {
		return []string{pattern}
	}
	return names
}

// A reader renders the SLS files of one environment.
type reader struct {
	*tree
	env      *environment
	optional []string
	// own holds each rendered file's data without its includes. A file that is
	// included again gives just that, which also ends a cycle.
	own map[string]*value.Map
}

func (r *reader) glob(ctx context.Context, pattern string) []string {
	names, err := r.env.glob(ctx, pattern)
	if err != nil {
		r.failWith(fmt.Sprintf("Listing the SLS files '%s' failed. ", pattern), err)
	}
	return names
}

// sls returns a file's data with its includes, or nil. The caller must not change it.
func (r *reader) sls(ctx context.Context, name string, defaults *value.Map, depth int) *value.Map {
	if ctx.Err() != nil {
		return nil
	}
	f, err := r.env.openSLS(ctx, name, r.cfg.RenderMaxSize)
	if errors.Is(err, fs.ErrNotExist) {
		// Sites share one top file among git branches, so an environment without roots is no error.
		if len(r.env.roots) > 0 && !slices.Contains(r.optional, name) {
			r.failf("Specified SLS '%s' in environment '%s' is not available on the salt master", name, r.env.name)
		}
		return nil
	}
	var doc any
	if err == nil {
		in := r.template(ctx, r.env, f)
		in.SLS = name
		in.Vars.Update(defaults)
		doc, err = r.renderer.Render(ctx, in)
	}
	own, isMap := doc.(*value.Map)
	r.own[name] = own
	switch {
	case err != nil:
		r.fail(fmt.Sprintf("Rendering SLS '%s' failed. %s", name, seeLog), fmt.Sprintf("Rendering SLS '%s' failed, render error:\n%v", name, err))
	case !isMap && value.Truthy(doc):
		r.failf("SLS '%s' does not render to a dictionary", name)
	case !own.Has("include"):
	case depth == value.MaxDepth:
		r.failf("Includes nest more than %d deep at SLS '%s'", value.MaxDepth, name)
	default:
		return r.withIncludes(ctx, name, f, defaults, depth+1)
	}
	return own
}

func (r *reader) withIncludes(ctx context.Context, name string, f file, defaults *value.Map, depth int) *value.Map {
	own := r.own[name]
	items, ok := value.Items(own.Get("include"))
	if !ok {
		r.failf("Include Declaration in SLS '%s' is not formed as a list", name)
		return own
	}
	own.Delete("include")
	var layers []*value.Map
	for _, item := range items {
		inc, ok := parseInclude(item, defaults)
		if !ok {
			r.failf("Include Declaration in SLS '%s' has an item that is neither a name nor a name with defaults and key", name)
			continue
		}
		// In Salt an item's defaults also reach the plain names after it.
		defaults = inc.defaults
		for _, sls := range r.resolve(ctx, inc.pattern, name, f) {
			layer, done := r.own[sls]
			if !done {
				layer = r.sls(ctx, sls, defaults, depth)
			}
			if layer.Len() == 0 {
				continue
			}
			if inc.key != "" {
				layer = nest(inc.key, layer)
			}
			layers = append(layers, layer)
		}
	}
	if r.cfg.PillarIncludesOverrideSLS {
		layers = slices.Insert(layers, 0, own)
	} else {
		layers = append(layers, own)
	}
	merged := layers[0].Clone()
	for _, layer := range layers[1:] {
		merged = r.merge(merged, layer)
	}
	return merged
}

// resolve returns the files that an include in the SLS from names. As in Salt,
// the pattern is tried from the top of the environment and then as it is meant,
// so .users also takes a users at the top, and a full name counts twice.
func (r *reader) resolve(ctx context.Context, pattern, from string, f file) []string {
	names := r.glob(ctx, strings.ReplaceAll(strings.TrimLeft(pattern, "."), "/", "."))
	if rest, relative := strings.CutPrefix(pattern, "."); relative {
		if strings.HasSuffix(f.name, "/init.sls") {
			from += "."
		}
		pattern = from[:strings.LastIndexByte(from, '.')+1] + rest
	}
	return orElse(append(names, r.glob(ctx, pattern)...), pattern)
}

type include struct {
	pattern, key string
	defaults     *value.Map
}

func parseInclude(item any, inherited *value.Map) (include, bool) {
	if m, ok := item.(*value.Map); ok && m.Len() > 0 {
		name := m.Keys()[0]
		options, ok := m.Get(name).(*value.Map)
		inc := include{value.Str(name), options.Text("key"), options.Map("defaults")}
		return inc, ok && (inc.key != "" || !options.Bool("key")) && (inc.defaults != nil || !options.Bool("defaults"))
	}
	pattern, ok := item.(string)
	return include{pattern: pattern, defaults: inherited}, ok
}

// nest returns v under a key such as a:b.
func nest(key string, v any) *value.Map {
	first, rest, deeper := strings.Cut(key, ":")
	if deeper {
		v = nest(rest, v)
	}
	return value.NewMap(first, v)
}
