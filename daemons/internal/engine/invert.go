package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

// inverter rewrites use and the _in requisites as extensions of other states.
type inverter struct {
	compiler
	index
	excluded   exclusions
	extensions *value.Map // bodies, by the name or ID that they extend
	errs       []string
}

// invert applies use and the _in requisites to high.
func (c compiler) invert(high *value.Map) []string {
	in := inverter{compiler: c, index: index{high: high}, excluded: exclusionsOf(high), extensions: value.NewMap()}
	for id, body := range bodies(high) {
		for module, args := range declarations(body) {
			for _, arg := range args {
				if key, val, _ := entry(arg); isInverted(key) && !c.disabled(key) {
					in.requisite(declaration{module, id}, key, val)
				}
			}
		}
	}
	for name, body := range bodies(in.extensions) {
		module, _ := firstModule(body)
		if ids := in.find(module, name); len(ids) == 1 {
			extendBody(high, ids[0], body)
		} else {
			in.errs = append(in.errs, cannotExtend(name, body))
		}
	}
	return in.errs
}

func isInverted(key string) bool {
	switch key {
	case "require_in", "watch_in", "onfail_in", "onchanges_in", "prereq_in", "use", "use_in":
		return true
	}
	return false
}

func (in *inverter) requisite(from declaration, key string, val any) {
	if m, ok := val.(*value.Map); ok {
		for module, name := range m.All() {
			in.requisite(from, key, value.NewList(value.NewMap(module, name)))
		}
	}
	items, _ := value.Items(val)
	var targets []declaration
	for _, item := range items {
		found := in.targets(from, key, item)
		if kind, _, _ := entry(item); in.verbatim && kind != "sls" && found != nil {
			targets = append(slices.Clip(targets), found...)
		} else if found != nil || kind == "sls" {
			targets = found
		} else {
			continue
		}
		for _, to := range targets {
			in.apply(from, key, to)
		}
	}
}

// targets returns what one item of a requisite's list names.
func (in *inverter) targets(from declaration, key string, item any) []declaration {
	kind, name, isEntry := entry(item)
	sls := value.Str(bodyOf(in.high, from.id).Get("__sls__"))
	if !isEntry {
		if d, ok := in.bare(item); ok {
			return []declaration{d}
		}
		return nil
	}
	if !value.Hashable(name) {
		in.errs = append(in.errs, fmt.Sprintf("Illegal requisite \"%s\" in SLS \"%s\", please check your syntax.\n", value.Str(name), sls))
		return nil
	}
	if before, _, dotted := strings.Cut(kind, "."); dotted {
		in.errs = append(in.errs, fmt.Sprintf("Invalid requisite in %s: %s for %s, in SLS '%s'. Requisites must not contain dots, did you mean '%s'?",
			strings.TrimSuffix(key, "_in"), kind, value.Str(name), sls, before))
	}
	switch kind {
	case "sls":
		return in.load().bySLS[value.Str(name)]
	case "id":
		if d, ok := in.bare(name); ok {
			return []declaration{d}
		}
	}
	return []declaration{{kind, name}}
}

func (in *inverter) apply(from declaration, key string, to declaration) {
	if key == "use" || key == "use_in" {
		for _, id := range in.find(to.module, to.id) {
			if key == "use" {
				in.lend(declaration{to.module, id}, from)
			} else {
				in.lend(from, declaration{to.module, id})
			}
		}
		return
	}
	source := bodyOf(in.high, from.id)
	if in.excluded.silences(source) {
		return
	}
	body, args := in.extension(to)
	body.Set("__env__", source.Get("__env__"))
	body.Set("__sls__", source.Get("__sls__"))
	key = strings.TrimSuffix(key, "_in")
	back := value.NewMap(from.module, from.id)
	for _, arg := range args.Items {
		if have, list, _ := entry(arg); have == key {
			list.(*value.List).Append(back) // made below: lend passes on no such key
			return
		}
	}
	args.Append(value.NewMap(key, value.NewList(back)))
}

// extension returns the body that extends d, and its arguments for d's module.
func (in *inverter) extension(d declaration) (*value.Map, *value.List) {
	if !in.extensions.Has(d.id) {
		in.extensions.Set(d.id, value.NewMap())
	}
	body := in.extensions.Get(d.id).(*value.Map)
	args, ok := body.Get(d.module).(*value.List)
	if !ok {
		args = value.NewList()
		body.Set(d.module, args)
	}
	return body, args
}

// lend gives to the arguments of from that it lacks, but for names and requisites.
func (in *inverter) lend(from, to declaration) {
	kept := []string{"name", "names", "require", "watch", "prereq", "onfail", "onfail_stop", "onchanges"}
	for _, arg := range bodyOf(in.high, to.id).List(to.module) {
		if key, _, ok := soleEntry(arg); ok {
			kept = append(kept, key)
		}
	}
	_, args := in.extension(to)
	for _, arg := range bodyOf(in.high, from.id).List(from.module) {
		if key, _, ok := soleEntry(arg); ok && !isInverted(key) && !slices.Contains(kept, key) {
			args.Append(arg)
		}
	}
}
