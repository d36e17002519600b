package pyhost

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// maxUnits bounds the units that a session remembers.
const maxUnits = 4096

// A unit is what a child loads at once: a file of the site's or, with no path, a
// module of Python Salt's.
type unit struct {
	kind       Kind
	name, path string
}

func (u unit) fields() *value.Map {
	return value.NewMap("kind", string(u.kind), "name", u.name, "path", u.path)
}

func (u unit) String() string { return cmp.Or(u.path, "Python Salt's "+u.name) }

// loaded is what came of loading a unit.
type loaded struct {
	functions *value.Map // their descriptions, by full name
	refusal   string     // why it has none
	broken    bool       // it raised an exception, rather than declined to load
	err       error      // it could not be tried, or the child did not survive it
}

// knowledge is what a crew has found since the code was last to be loaded again.
type knowledge struct {
	generation int64

	mu       sync.Mutex
	files    map[Kind][]siteFile
	units    map[unit]loaded
	fallback *bool
}

func (cr *crew) knowledge() *knowledge {
	cr.mu.Lock()
	defer cr.mu.Unlock()
	if now := cr.session.generation.Load(); cr.known == nil || cr.known.generation != now {
		cr.known = &knowledge{generation: now, files: map[Kind][]siteFile{}, units: map[unit]loaded{}}
	}
	return cr.known
}

func (cr *crew) files(kind Kind) []siteFile {
	k := cr.knowledge()
	k.mu.Lock()
	defer k.mu.Unlock()
	files, ok := k.files[kind]
	if !ok {
		files = cr.host.siteFiles(kind)
		k.files[kind] = files
	}
	return files
}

func (cr *crew) fallsBack(kind Kind, mod string) bool {
	if !FallsBack(kind, mod) {
		return false
	}
	k := cr.knowledge()
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.fallback == nil {
		k.fallback = new(mayFallBack(cr.host.cfg))
	}
	return *k.fallback
}

// utilities returns the units behind __utils__.
func (cr *crew) utilities() (units []*value.Map) {
	for _, f := range cr.files(Utils) {
		if f.fault == nil {
			units = append(units, unit{Utils, f.stem, f.path}.fields())
		}
	}
	return units
}

func (cr *crew) loadFile(ctx context.Context, world func() *World, kind Kind, f siteFile) (unit, loaded) {
	u := unit{kind, f.stem, f.path}
	if f.fault != nil {
		return u, loaded{err: f.fault}
	}
	return u, cr.load(ctx, world, u)
}

func (cr *crew) load(ctx context.Context, world func() *World, u unit) loaded {
	k := cr.knowledge()
	k.mu.Lock()
	l, ok := k.units[u]
	k.mu.Unlock()
	if ok {
		return l
	}
	reply, err := cr.request(ctx, world(), value.NewMap("do", "load", "unit", u.fields()))
	found := reply.Map("return")
	l = loaded{found.Map("functions"), found.Text("refusal"), found.Bool("broken"), cmp.Or(err, errorOf(reply))}
	if l.broken {
		cr.host.log.Warn("A Python module cannot be loaded", "module", u.String(), "error", l.refusal)
	}
	if ctx.Err() == nil && !found.Bool("loading") { // a module may look for functions while it loads
		k.mu.Lock()
		defer k.mu.Unlock()
		if len(k.units) == maxUnits {
			clear(k.units)
		}
		k.units[u] = l
	}
	return l
}

func moduleOf(name string) string {
	mod, _, _ := strings.Cut(name, ".")
	return mod
}

// reach says how far a search for a function goes.
type reach int

const (
	overrides reach = iota // the site's files that plainly have the module's name
	site                   // any of the site's files
	anywhere               // Python Salt too
)

// find returns a function, or nil. The error, of the kind Unavailable, says why
// a module of that name has none. A function whose module cannot be run is
// returned all the same, and its calls fail, so that nothing else runs in its place.
func (cr *crew) find(ctx context.Context, world func() *World, kind Kind, name string, far reach) (*Function, error) {
	files, mod := cr.files(kind), moduleOf(name)
	if len(files) == 0 && far != anywhere || !functionName().MatchString(name) {
		return nil, nil
	}
	var refusal string
	for _, f := range candidates(files, mod, far) {
		named := slices.Contains(f.Names, mod)
		switch u, l := cr.loadFile(ctx, world, kind, f); {
		case l.functions.Has(name):
			return cr.host.function(u, name, l.functions.Map(name)), nil
		case l.err != nil && named:
			return unusable(name, fmt.Errorf("cannot load %s: %w", f.path, l.err)), nil
		case l.broken && far == overrides && f.stem == mod:
			return unusable(name, fmt.Errorf("cannot load %s, which takes the place of Brine's module: %s", f.path, l.refusal)), nil
		case named:
			refusal = cmp.Or(refusal, l.refusal)
		}
	}
	if far == anywhere && cr.fallsBack(kind, mod) {
		u := unit{kind: kind, name: mod}
		l := cr.load(ctx, world, u)
		if l.functions.Has(name) {
			return cr.host.function(u, name, l.functions.Map(name)), nil
		} else if l.err != nil {
			return nil, module.Errorf(module.Unavailable, "'%s' is not available: cannot ask Python Salt for it: %w", name, l.err)
		}
		refusal = cmp.Or(refusal, l.refusal)
	}
	if refusal == "" || far == overrides {
		return nil, nil
	}
	return nil, module.Errorf(module.Unavailable, "%s", refusal)
}

// candidates returns the files that may hold a module, the likeliest first.
func candidates(files []siteFile, mod string, far reach) []siteFile {
	var same, named, open []siteFile
	for _, f := range files {
		switch {
		case f.stem == mod:
			same = append(same, f)
		case slices.Contains(f.Names, mod):
			named = append(named, f)
		case f.Open && far != overrides:
			open = append(open, f)
		}
	}
	return slices.Concat(same, named, open)
}

// names lists the site's functions, and Python Salt's in some modules.
func (cr *crew) names(ctx context.Context, world func() *World, kind Kind, modules []string) (names []string) {
	add := func(u unit, l loaded) {
		if l.err != nil {
			cr.host.log.Warn("Cannot list the functions of a Python module", "module", u.String(), "error", l.err)
		}
		for name := range l.functions.All() {
			names = append(names, value.Str(name))
		}
	}
	for _, f := range cr.files(kind) {
		add(cr.loadFile(ctx, world, kind, f))
	}
	for _, mod := range modules {
		if u := (unit{kind: kind, name: mod}); functionName().MatchString(mod+".any") && cr.fallsBack(kind, mod) {
			add(u, cr.load(ctx, world, u))
		}
	}
	return names
}

// MayHave reports, without starting Python, whether there may be a module of that name.
func (h *Host) MayHave(kind Kind, mod string) bool {
	return h != nil && (len(candidates(h.siteFiles(kind), mod, site)) > 0 || FallsBack(kind, mod) && mayFallBack(h.cfg))
}

// Overrides reports whether the site has a module that plainly has that name.
func (h *Host) Overrides(kind Kind, mod string) bool {
	return len(candidates(h.siteFiles(kind), mod, overrides)) > 0
}

// Find returns the function "module.function" of the site's or, unless siteOnly,
// of Python Salt's. The error is of the kind Unavailable.
func (h *Host) Find(ctx context.Context, w *World, kind Kind, name string, siteOnly bool) (f *Function, err error) {
	if h != nil {
		ctx, end := Begin(ctx)
		defer end()
		far := anywhere
		if siteOnly {
			far = site
		}
		f, err = h.crew(ctx).find(ctx, func() *World { return w }, kind, name, far)
	}
	if f == nil && err == nil {
		err = module.Errorf(module.Unavailable, "'%s' is not available.", name)
	}
	return f, err
}
