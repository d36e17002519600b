package module

import (
	"maps"
	"slices"
	"strings"
)

// Table holds functions by name. It never changes, so goroutines may share it.
type Table[E any] struct {
	funcs map[string]*Function[E]
	names []string

	ext    Extension[E]
	filter func(name string) bool // nil allows all
}

// NewTable returns a table of the modules. It panics if a name is used twice.
func NewTable[E any](modules ...Module[E]) *Table[E] {
	funcs := map[string]*Function[E]{}
	for _, m := range modules {
		for _, f := range m.funcs {
			if funcs[f.Name] != nil {
				panic("module: " + f.Name + " is defined twice")
			}
			funcs[f.Name] = f
		}
	}
	return tableOf(funcs)
}

func tableOf[E any](funcs map[string]*Function[E]) *Table[E] {
	return &Table[E]{funcs: funcs, names: slices.Sorted(maps.Keys(funcs))}
}

// Lookup returns the compiled-in function called "module.function".
func (t *Table[E]) Lookup(name string) (*Function[E], bool) {
	f, ok := t.funcs[name]
	return f, ok
}

// Names returns the name of every function, aliases included, in order.
func (t *Table[E]) Names() []string { return slices.Clone(t.names) }

// Filter applies disable_modules and whitelist_modules; an empty whitelist
// allows all. A disabled entry is a module, a function with its aliases, or
// the name of the module's file in Salt, such as cmdmod.
func (t *Table[E]) Filter(disabled, whitelist []string) *Table[E] {
	allows := func(name string) bool {
		mod, _, _ := strings.Cut(name, ".")
		off := slices.ContainsFunc(disabled, func(d string) bool {
			return d == mod || d == mod+"mod" || d == "mod_"+mod || d == name || t.sameFunction(d, t.funcs[name])
		})
		return !off && (len(whitelist) == 0 || slices.Contains(whitelist, mod)) && t.allows(name)
	}
	kept := map[string]*Function[E]{}
	for name, f := range t.funcs {
		if allows(name) {
			kept[name] = f
		}
	}
	filtered := tableOf(kept)
	filtered.ext, filtered.filter = t.ext, allows
	return filtered
}

func (t *Table[E]) sameFunction(name string, f *Function[E]) bool {
	g, ok := t.funcs[name]
	return ok && f != nil && g.firstName() == f.firstName()
}

func (f *Function[E]) firstName() string {
	if f.AliasOf != "" {
		return f.AliasOf
	}
	return f.Name
}
