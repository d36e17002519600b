package highstate

import (
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

// parse sorts a rendered SLS into its states and its list of includes.
func parse(doc *value.Map, f file) (t tree, includes []any, errs problems) {
	if v, ok := doc.Lookup("include"); ok {
		if includes, ok = value.Items(v); ok {
			doc.Delete("include")
		} else {
			errs.addf("Include Declaration in SLS %s is not formed as a list", f.sls)
		}
	}
	if v, ok := doc.Delete("extend"); ok {
		t.extends = parseExtend(v, f, &errs)
	}
	if v, ok := doc.Delete("exclude"); ok {
		if t.excludes, ok = value.Items(v); !ok {
			errs.addf("Exclude Declaration in SLS %s is not formed as a list", f.sls)
		}
	}
	t.ids = value.MakeMap(doc.Len())
	for id, v := range doc.All() {
		body, repeats := longForm(v)
		if body == nil {
			errs.addf("ID %s in SLS %s is not a dictionary", value.Str(id), f.sls)
			t.ids.Set(id, v)
			continue
		}
		for range repeats {
			errs.addf("ID '%s' in SLS '%s' contains multiple state declarations of the same type", value.Str(id), f.sls)
		}
		t.ids.Set(id, stamp(body, f))
	}
	return t, includes, errs
}

func parseExtend(v any, f file, errs *problems) (extends []any) {
	ids, ok := v.(*value.Map)
	if !ok {
		errs.addf("Extension value in SLS '%s' is not a dictionary", f.sls)
	}
	for id, v := range ids.All() {
		if asMap(v) == nil {
			errs.addf("Extension name '%s' in SLS '%s' is not a dictionary", value.Str(id), f.sls)
			continue
		}
		body, repeats := longForm(v)
		for range repeats {
			errs.addf("Extension name '%s' in SLS '%s' contains multiple state declarations of the same type", value.Str(id), f.sls)
		}
		extends = append(extends, value.NewMap(id, stamp(body, f)))
	}
	return extends
}

// stamp records where a declaration comes from, unless it says so itself.
func stamp(body *value.Map, f file) *value.Map {
	if !body.Has("__sls__") {
		body.Set("__sls__", f.sls)
	}
	if !body.Has("__env__") {
		body.Set("__env__", f.saltenv)
	}
	return body
}

// longForm rewrites "pkg.installed: [...]", and the bare "pkg.installed", as
// "pkg: [..., installed]". It returns nil for what is no declaration, and counts
// the modules that are named again. The result has argument lists of its own,
// since YAML's anchors may have given several IDs the same one.
func longForm(v any) (body *value.Map, repeats int) {
	if text, ok := v.(string); ok && strings.Contains(text, ".") {
		v = value.NewMap(text, value.NewList())
	}
	written, ok := v.(*value.Map)
	if !ok {
		return nil, 0
	}
	// As in Salt, the dotted declarations come after the others, which decides their order.
	body, dotted := value.MakeMap(written.Len()+2), value.NewMap()
	for key, v := range written.All() {
		name, _ := key.(string)
		args, isList := v.(*value.List)
		if !isList || strings.HasPrefix(name, "_") {
			body.Set(key, v)
			continue
		}
		own := &value.List{Items: slices.Clone(args.Items)}
		parts := strings.Split(name, ".")
		if body.Has(parts[0]) || dotted.Has(parts[0]) {
			repeats++
		} else if len(parts) == 1 {
			body.Set(key, own)
		} else {
			own.Append(parts[1])
			dotted.Set(parts[0], own)
		}
	}
	body.Update(dotted)
	return body, repeats
}

// parseTemplate is parse for text that stands alone, and so can name no other file.
func parseTemplate(data any, name string) (high *value.Map, errs problems) {
	doc, ok := data.(*value.Map)
	if !ok {
		errs.addf("Template %s does not render to a dictionary", name)
	}
	for _, key := range []string{"include", "exclude", "extend", "extends"} {
		if doc.Has(key) {
			errs.addf("The '%s' declaration found on '%s' is invalid when rendering single templates", key, name)
			return nil, errs
		}
	}
	high = value.MakeMap(doc.Len())
	for id, v := range doc.All() {
		body, repeats := longForm(v)
		if body == nil {
			errs.addf("ID %s in template %s is not a dictionary", value.Str(id), name)
		}
		for key, args := range body.All() {
			if args == nil {
				errs.addf("ID '%s' in template %s contains a short declaration (%s) with a trailing colon. "+
					"When not passing any arguments to a state, the colon must be omitted.", value.Str(id), name, value.Str(key))
			}
		}
		for range repeats {
			errs.addf("ID '%s' in template '%s' contains multiple state declarations of the same type", value.Str(id), name)
		}
		high.Set(id, body)
	}
	return high, errs
}
