package engine

import (
	"fmt"
	"strings"

	"github.com/brine/brine/framing/value"
)

// Verify returns what is wrong with the shape of high.
func Verify(high *value.Map) []string {
	var v verifier
	for id, item := range high.All() {
		if internal(id) {
			continue
		}
		body, isMap := item.(*value.Map)
		v.id, v.sls = value.Str(id), value.Str(body.Get("__sls__"))
		if _, ok := id.(string); !ok {
			v.fail("ID '%s' in SLS '%s' is not formed as a string, but is type %s. It may need to be quoted.", v.id, v.sls, value.TypeName(id))
		}
		if !isMap {
			v.fail("The type %s in %s is not formatted as a dictionary", v.id, value.Str(item))
		}
		for module, args := range body.All() {
			if !internal(module) {
				v.declaration(value.Str(module), args)
			}
		}
	}
	return v.errs
}

type verifier struct {
	id, sls string // of the body in hand
	errs    []string
}

func (v *verifier) fail(format string, a ...any) { v.errs = append(v.errs, fmt.Sprintf(format, a...)) }

func (v *verifier) declaration(module string, declared any) {
	args, isList := value.Items(declared)
	if declared == nil {
		v.fail("ID '%s' in SLS '%s' contains a short declaration (%s) with a trailing colon. "+
			"When not passing any arguments to a state, the colon must be omitted.", v.id, v.sls, module)
		return
	}
	if !isList {
		v.fail("State '%s' in SLS '%s' is not formed as a list", v.id, v.sls)
		return
	}
	var funs []string
	if _, fun, ok := strings.Cut(module, "."); ok {
		funs = append(funs, fun)
	}
	for _, arg := range args {
		fun, isText := arg.(string)
		if !isText {
			v.argument(arg)
			continue
		}
		funs = append(funs, fun)
		if strings.Contains(strings.TrimSpace(fun), " ") {
			v.fail(`The function "%s" in state "%s" in SLS "%s" has whitespace, a function with whitespace is not supported, `+
				`perhaps this is an argument that is missing a ":"`, fun, v.id, v.sls)
		} else if strings.Contains(fun, "\u00a0") {
			v.fail("%s in state '%s' in SLS '%s' is read as a function, as it holds a no-break space, U+00A0", value.Repr(fun), v.id, v.sls)
		}
	}
	if len(funs) == 0 {
		v.fail("No function declared in state '%s' in SLS '%s'", v.id, v.sls)
	} else if len(funs) > 1 {
		v.fail("Too many functions declared in state '%s' in SLS '%s'. Please choose one of the following: %s", v.id, v.sls, strings.Join(funs, ", "))
	}
}

func (v *verifier) argument(arg any) {
	key, val, _ := entry(arg)
	items, isList := value.Items(val)
	if key == "names" && !isList {
		v.fail("The 'names' argument in state '%s' in SLS '%s' needs to be formed as a list", v.id, v.sls)
	}
	if !isRequisite(key) {
		return
	}
	if !isList {
		v.fail("The %s statement in state '%s' in SLS '%s' needs to be formed as a list", key, v.id, v.sls)
	}
	for _, item := range items {
		if _, isText := item.(string); !isText {
			v.reference(item)
		}
	}
	if _, _, ok := soleEntry(arg); !ok {
		v.fail("Multiple dictionaries defined in argument of state '%s' in SLS '%s'", v.id, v.sls)
	}
}

func (v *verifier) reference(item any) {
	module, name, ok := soleEntry(item)
	if !ok {
		v.fail("Requisite declaration %s in state %s in SLS %s is not formed as a single key dictionary", value.Str(item), v.id, v.sls)
		return
	}
	if before, _, dotted := strings.Cut(module, "."); dotted {
		v.fail("Invalid requisite type '%s' in state '%s', in SLS '%s'. Requisite types must not contain dots, did you mean '%s'?", module, v.id, v.sls, before)
	}
	if !value.Hashable(name) {
		v.fail("Illegal requisite \"%s\" in SLS \"%s\", please check your syntax.\n", value.Str(name), v.sls)
	}
}
