package reactor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/framing/value"
)

// reserved keys belong to the reaction, unless the function has such a parameter.
var reserved = []string{"name", "order", "key", "state", "fun"}

// arguments reads args, or else arg and kwarg, and returns the other keys too.
// Values are taken as they were rendered, and never parsed again.
func (re reaction) arguments() (positional []any, kwargs, rest *value.Map, err error) {
	rest = re.fields.Copy()
	if v, ok := rest.Delete("args"); ok {
		kwargs, err = keywords(v)
		return nil, kwargs, rest, err
	}
	arg, _ := rest.Delete("arg")
	kwarg, _ := rest.Delete("kwarg")
	positional, isList := value.Items(arg)
	if !isList && arg != nil {
		return nil, nil, nil, fmt.Errorf("arg: expected a list, not %s", value.TypeName(arg))
	}
	kwargs, isMap := kwarg.(*value.Map)
	if !isMap && kwarg != nil {
		return nil, nil, nil, fmt.Errorf("kwarg: expected a mapping, not %s", value.TypeName(kwarg))
	}
	return positional, kwargs.Copy(), rest, nil
}

// keywords reads args: a mapping, or a list of mappings of one key each.
func keywords(v any) (*value.Map, error) {
	if m, ok := v.(*value.Map); ok {
		return m, nil
	}
	items, ok := value.Items(v)
	if !ok {
		return nil, fmt.Errorf("args: expected a list of names with their values, not %s", value.TypeName(v))
	}
	kwargs := value.NewMap()
	for i, item := range items {
		m, _ := item.(*value.Map)
		if m.Len() != 1 {
			return nil, fmt.Errorf("args: item %d is not one name with its value; positional arguments go under arg", i+1)
		}
		kwargs.Update(m)
	}
	return kwargs, nil
}

// call returns the arguments of a runner or wheel reaction. Without args, or arg
// and kwarg together, the reaction's own keys are keyword arguments too.
func (re reaction) call(takes func(param string) bool) (positional []any, kwargs, ignored *value.Map, err error) {
	positional, kwargs, rest, err := re.arguments()
	if err != nil {
		return nil, nil, nil, err
	}
	inline := !re.fields.Has("args") && (!re.fields.Has("arg") || !re.fields.Has("kwarg"))
	if inline && len(positional) == 0 {
		rest.Set("name", re.name())
	}
	ignored = value.NewMap()
	for key, v := range rest.All() {
		switch name := value.Str(key); {
		case slices.Contains(reserved, name) && (!inline || !takes(name)):
		case !inline:
			ignored.Set(key, v)
		case !kwargs.Has(key):
			kwargs.Set(key, v)
		}
	}
	return positional, kwargs, ignored, nil
}

// jobOptions are the keys of a local reaction that go with its job.
var jobOptions = []string{"delimiter", "ret_config", "ret_kwargs", "metadata", "module_executors", "executor_opts", "start_event"}

// job returns what a local reaction publishes.
func (re reaction) job() (load, options, ignored *value.Map, err error) {
	positional, kwargs, rest, err := re.arguments()
	if err != nil {
		return nil, nil, nil, err
	}
	if rest.Get("tgt") == nil {
		return nil, nil, nil, errors.New("a local reaction needs tgt")
	}
	load = value.NewMap("fun", re.fun, "arg", &value.List{Items: args.Join(positional, kwargs)})
	options, ignored = value.NewMap(), value.NewMap()
	for key, v := range rest.All() {
		switch name := value.Str(key); {
		case name == "tgt":
			load.Set(key, v)
		case name == "tgt_type", name == "ret", name == "jid":
			if value.Truthy(v) {
				load.Set(key, value.Str(v))
			}
		case slices.Contains(jobOptions, name):
			options.Set(key, v)
		case name != "name" && name != "order":
			ignored.Set(key, v)
		}
	}
	return load, options, ignored, nil
}
