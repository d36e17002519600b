package highstate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

// firstOrder is the order of the first state that is given none.
const firstOrder = 10000

// problems are the reasons why a tree does not compile, in Salt's words.
type problems []string

func (p *problems) addf(format string, a ...any) { *p = append(*p, fmt.Sprintf(format, a...)) }

// tree is the high data of some SLS files.
type tree struct {
	ids      *value.Map
	extends  []any // each maps one ID to what is added to it
	excludes []any
}

// absorb takes over another tree, and reports the IDs that both declare.
func (t *tree) absorb(other tree) (errs problems) {
	t.extends = append(t.extends, other.extends...)
	t.excludes = append(t.excludes, other.excludes...)
	for id, body := range other.ids.All() {
		if earlier, taken := t.ids.Lookup(id); taken && !value.Equal(earlier, body) {
			errs.addf("Detected conflicting IDs, SLS IDs need to be globally unique.\n    The conflicting ID is '%s' and is found in SLS '%s' and SLS '%s'",
				value.Str(id), origin(asMap(earlier)), origin(asMap(body)))
		}
		t.ids.Set(id, body)
	}
	return errs
}

func origin(body *value.Map) string {
	return value.Str(body.Get("__env__")) + ":" + value.Str(body.Get("__sls__"))
}

// high returns the tree in Salt's form, which ends its use.
func (t *tree) high() *value.Map {
	if len(t.extends) > 0 {
		t.ids.Set("__extend__", t.extends)
	}
	if len(t.excludes) > 0 {
		t.ids.Set("__exclude__", t.excludes)
	}
	return t.ids
}

type slsKey struct{ saltenv, sls string }

// compiler renders SLS files and all that they include, each once.
type compiler struct {
	*source
	wanted   *assignment
	rendered map[slsKey]bool
	order    int
}

func (s *source) compiler(wanted *assignment) *compiler {
	return &compiler{source: s, wanted: wanted, rendered: map[slsKey]bool{}, order: firstOrder}
}

// compile returns the high data of what is wanted, with more SLS names excluded.
func (s *source) compile(ctx context.Context, wanted *assignment, exclude []any) (*value.Map, problems) {
	c := s.compiler(wanted)
	all := tree{ids: value.NewMap()}
	var errs problems
	for _, saltenv := range wanted.envs {
		for _, pattern := range wanted.names[saltenv] {
			errs = append(errs, c.addPattern(ctx, &all, saltenv, pattern)...)
		}
	}
	if ctx.Err() != nil {
		return nil, problems{context.Cause(ctx).Error()}
	}
	all.excludes = append(all.excludes, exclude...)
	return all.high(), errs
}

func (c *compiler) addPattern(ctx context.Context, all *tree, saltenv, pattern string) (errs problems) {
	if !c.serves(saltenv) {
		errs.addf("No matching salt environment for environment '%s' found", saltenv)
	}
	names, err := c.expand(ctx, saltenv, pattern)
	if err != nil {
		errs.addf("Cannot list the SLS files of saltenv '%s': %v", saltenv, err)
	}
	for _, sls := range names {
		t, more := c.load(ctx, saltenv, sls)
		if slices.Equal(more, problems{unavailable(saltenv, pattern)}) {
			more[0] = fmt.Sprintf("No matching sls found for '%s' in env '%s'", pattern, saltenv)
		}
		errs = append(append(errs, more...), all.absorb(t)...)
	}
	return errs
}

func unavailable(saltenv, sls string) string {
	return fmt.Sprintf("Specified SLS %s in saltenv %s is not available on the salt master or through a configured fileserver", sls, saltenv)
}

// load returns an SLS with its includes, or nothing if it was loaded before.
func (c *compiler) load(ctx context.Context, saltenv, sls string) (tree, problems) {
	key := slsKey{saltenv, sls}
	if c.rendered[key] || ctx.Err() != nil {
		return tree{}, nil
	}
	f, err := c.openSLS(ctx, saltenv, sls)
	if errors.Is(err, fs.ErrNotExist) {
		return tree{}, problems{unavailable(saltenv, sls)}
	}
	c.rendered[key] = true
	if err != nil {
		return tree{}, problems{fmt.Sprintf("Cannot fetch SLS '%s:%s': %v", saltenv, sls, err)}
	}
	return c.loadFile(ctx, f)
}

func (c *compiler) loadFile(ctx context.Context, f file) (tree, problems) {
	data, err := c.render(ctx, f)
	doc, ok := data.(*value.Map)
	switch {
	case err != nil:
		return tree{}, problems{fmt.Sprintf("Rendering SLS '%s:%s' failed: %v", f.saltenv, f.sls, err)}
	case !value.Truthy(data):
		return tree{}, nil
	case !ok:
		return tree{}, problems{fmt.Sprintf("SLS %s does not render to a dictionary", f.sls)}
	}
	t, includes, errs := parse(doc, f)
	own := t.ids.Keys()
	for _, item := range includes {
		errs = append(errs, c.include(ctx, &t, f, item)...)
	}
	// What a file includes runs before its own states, and so is numbered first.
	if c.env.Opts.Bool("state_auto_order") {
		for _, id := range own {
			c.number(asMap(t.ids.Get(id)))
		}
	}
	return t, errs
}

// include adds to t what one item of f's include names.
func (c *compiler) include(ctx context.Context, t *tree, f file, item any) (errs problems) {
	saltenv, names, err := c.resolve(ctx, f, item)
	if err != nil {
		return problems{err.Error()}
	}
	for _, sls := range names {
		included, more := c.load(ctx, saltenv, sls)
		for _, body := range included.ids.All() {
			noteIncluder(asMap(body), f.sls)
		}
		errs = append(append(errs, t.absorb(included)...), more...)
	}
	return errs
}

func noteIncluder(body *value.Map, sls string) {
	const key = "__sls_included_from__"
	if list, ok := body.Get(key).(*value.List); ok {
		list.Append(sls)
	} else if body != nil {
		body.Set(key, value.NewList(sls))
	}
}

// resolve returns the SLS files that an item of an include stands for.
//
//nolint:staticcheck // the errors are Salt's sentences
func (c *compiler) resolve(ctx context.Context, f file, item any) (saltenv string, names []string, err error) {
	saltenv = f.saltenv
	for key, name := range asMap(item).All() {
		saltenv, item = value.Str(key), name
	}
	pattern, ok := item.(string)
	if !ok {
		return "", nil, fmt.Errorf("Badly formatted include %s found in include in SLS '%s:%s'", value.Str(item), f.saltenv, f.sls)
	}
	if !c.serves(saltenv) {
		return "", nil, fmt.Errorf("Nonexistent saltenv '%s' found in include of '%s' within SLS '%s:%s'", saltenv, pattern, f.saltenv, f.sls)
	}
	if pattern, ok = absolute(pattern, f); !ok {
		return "", nil, fmt.Errorf("Attempted relative include of '%s' within SLS '%s:%s' goes beyond top level package ", item, f.saltenv, f.sls)
	}
	if c.wanted.has(saltenv) {
		names, err = c.expand(ctx, saltenv, pattern)
	} else if names, err = c.glob(ctx, saltenv, pattern); err == nil && len(names) == 0 {
		err = fmt.Errorf("Unknown include: Specified SLS %s: %s is not available on the salt master in saltenv(s): %[1]s ", saltenv, pattern)
	}
	return saltenv, names, err
}

// absolute resolves a name with leading dots, of which the first is f's folder.
func absolute(name string, f file) (string, bool) {
	rest := strings.TrimLeft(name, ".")
	up := len(name) - len(rest)
	if up == 0 {
		return name, true
	}
	parts := strings.Split(f.sls, ".")
	if strings.HasSuffix(f.path, "/"+strings.Join(parts, "/")+"/init.sls") {
		parts = append(parts, "init")
	}
	if up > len(parts) {
		return "", false
	}
	return strings.Join(append(parts[:len(parts)-up], rest), "."), true
}

// number gives the next order to each of an ID's states that has none.
func (c *compiler) number(body *value.Map) {
	for key, v := range body.All() {
		args, ok := v.(*value.List)
		if ok && !strings.HasPrefix(value.Str(key), "_") && !slices.ContainsFunc(args.Items, isOrder) {
			args.Append(value.NewMap("order", c.order))
			c.order++
		}
	}
}

func isOrder(arg any) bool {
	for key := range asMap(arg).All() {
		return key == "order"
	}
	return false
}
