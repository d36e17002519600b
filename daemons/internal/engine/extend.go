package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/brine/brine/framing/value"
)

// Extend merges the extend declarations of high into the states they name. It
// sets and deletes keys of high itself, and changes nothing below them.
func Extend(high *value.Map) (errs []string) {
	extensions, _ := high.Delete("__extend__")
	x, excluded := index{high: high}, exclusionsOf(high)
	for _, item := range listOf(extensions) {
		group, _ := item.(*value.Map)
		for name, body := range bodies(group) {
			module, ok := firstModule(body)
			if !ok {
				continue
			}
			ids := []any{name}
			if bodyOf(high, name) == nil {
				ids = x.find(module, name)
			}
			if len(ids) != 1 {
				errs = append(errs, cannotExtend(name, body))
			} else if !excluded.silences(body) {
				extendBody(high, ids[0], body)
			}
		}
	}
	return errs
}

func cannotExtend(name any, from *value.Map) string {
	return fmt.Sprintf("Cannot extend ID '%[1]s' in '%[2]s:%[3]s'. It is not part of the high state.\n"+
		"This is likely due to a missing include statement or an incorrectly typed ID.\n"+
		"Ensure that a state with an ID of '%[1]s' is available\nin environment '%[2]s' and to SLS '%[3]s'",
		value.Str(name), cmp.Or(from.Text("__env__"), "base"), cmp.Or(from.Text("__sls__"), "base"))
}

func extendBody(high *value.Map, id any, extension *value.Map) {
	body := bodyOf(high, id).Copy()
	for module, more := range declarations(extension) {
		args, isList := value.Items(body.Get(module))
		if _, sound := value.Items(extension.Get(module)); !sound || !body.Has(module) {
			body.Set(module, extension.Get(module)) // if unsound, for Verify to report
		} else if isList {
			args = slices.Clone(args)
			for _, arg := range more {
				args = extendArguments(args, arg)
			}
			body.Set(module, &value.List{Items: args})
		}
	}
	high.Set(id, body)
}

// extendArguments adds arg to args. It lengthens a requisite of the same kind,
// and replaces any other argument of the same name.
func extendArguments(args []any, arg any) []any {
	_, isFun := arg.(string)
	key, val, isEntry := entry(arg)
	merged := false
	for i, old := range args {
		_, wasFun := old.(string)
		oldKey, oldVal, wasEntry := entry(old)
		same := isEntry && wasEntry && key == oldKey
		switch {
		case same && isRequisite(key):
			longer := old.(*value.Map).Copy()
			longer.Set(key, joined(oldVal, val))
			args[i], merged = longer, true
		case same || isFun && wasFun:
			args[i], merged = arg, true
		case key == "name" && oldKey == "names":
			args[i] = arg
		}
	}
	if !merged {
		args = append(args, arg)
	}
	return args
}

// ref names states: by a module, "id" or "sls", and a name, an ID or a glob.
type ref struct{ kind, name string }

// declaration is one module of one ID.
type declaration struct {
	module string
	id     any
}

// index finds the declarations in high data. It reads them when first asked.
type index struct {
	high    *value.Map
	byValue map[ref][]any // IDs, by module and the text of any argument
	byName  map[string]declaration
	bySLS   map[string][]declaration
}

func (x *index) load() *index {
	if x.byValue != nil {
		return x
	}
	x.byValue, x.byName, x.bySLS = map[ref][]any{}, map[string]declaration{}, map[string][]declaration{}
	for id, body := range bodies(x.high) {
		for module, args := range declarations(body) {
			sls := body.Text("__sls__")
			x.bySLS[sls] = append(x.bySLS[sls], declaration{module, id})
			for _, arg := range args {
				key, val, _ := soleEntry(arg)
				text, ok := val.(string)
				if !ok {
					continue
				}
				if ids := x.byValue[ref{module, text}]; len(ids) == 0 || ids[len(ids)-1] != id {
					x.byValue[ref{module, text}] = append(ids, id)
				}
				if _, taken := x.byName[text]; key == "name" && !taken {
					x.byName[text] = declaration{module, id}
				}
			}
		}
	}
	return x
}

// find returns the ID name if it declares module, or else the IDs that give
// module an argument with that value.
func (x *index) find(module string, name any) []any {
	if bodyOf(x.high, name).Has(module) {
		return []any{name}
	}
	return x.load().byValue[ref{module, value.Str(name)}]
}

// bare returns the declaration that an ID or a name stands for by itself.
func (x *index) bare(name any) (declaration, bool) {
	if module, ok := firstModule(bodyOf(x.high, name)); ok {
		return declaration{module, name}, true
	}
	d, ok := x.load().byName[value.Str(name)]
	return d, ok
}
