package modules

import (
	"cmp"
	"context"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// The keys of an entry that only some minions may read.
const (
	mineGuardKey = "__saltmine_acl__"
	mineDataKey  = "__data__"
)

func mineModule() module.Module[*Env] {
	return module.New("mine",
		module.Func("get", "Return what minions have put in the mine.", mineGet),
		module.Func("send", "Call a function, put its result in the mine, and report whether that worked.", mineSend),
		module.Func("update", "Call the functions of mine_functions, in the configuration and the pillar, and put their results in the mine.", mineUpdate),
		module.Func("delete", "Take one function's result out of this minion's mine.", mineDelete),
		module.Func("flush", "Empty this minion's mine.", mineFlush),
		module.Func("valid", "Return the entries of mine_functions whose function exists.", mineValid),
	)
}

// MineQuery asks for the results of Fun, a name or a list, on the minions of a target.
type MineQuery struct {
	Tgt     any    `salt:"tgt,required" doc:"The minions to read."`
	Fun     any    `salt:"fun,required" doc:"The function, or a list of them."`
	TgtType string `salt:"tgt_type" default:"glob" doc:"The type of the target."`
}

func mineGet(ctx context.Context, env *Env, a struct {
	MineQuery
	ExcludeMinion bool `salt:"exclude_minion" default:"false" doc:"Leave out this minion."`
}) (found *value.Map, err error) {
	switch {
	case env.Mine != nil:
		found, err = env.Mine(ctx, a.MineQuery)
	case env.Master != nil:
		var reply any
		reply, err = env.Master(ctx, "_mine_get", value.NewMap("tgt", a.Tgt, "fun", a.Fun, "tgt_type", a.TgtType))
		if found, _ = reply.(*value.Map); found == nil && err == nil {
			err = module.Failf("The master could not read the mine; its log says why")
		}
	default:
		found, err = ownMineGet(ctx, env, a.MineQuery)
	}
	if err == nil && a.ExcludeMinion {
		found.Delete(env.Opts.Get("id"))
	}
	return found, err
}

// mineCall is one entry of mine_functions.
type mineCall struct {
	fun    string // empty if it is the entry's own name
	args   []any
	kwargs *value.Map
	guard  *value.Map // allow_tgt and allow_tgt_type
}

// parseMineCall reads a dictionary of keyword arguments, or a list of
// positional ones and such dictionaries.
func parseMineCall(definition any) mineCall {
	c := mineCall{kwargs: value.NewMap(), guard: value.NewMap()}
	items, _ := value.Items(value.Clone(definition))
	if m, ok := definition.(*value.Map); ok {
		items = []any{m.Clone()}
	}
	for _, item := range items {
		if m, ok := item.(*value.Map); ok {
			c.kwargs.Update(m)
		} else {
			c.args = append(c.args, item)
		}
	}
	if fun, _ := c.kwargs.Delete("mine_function"); fun != nil {
		c.fun = value.Str(fun)
	}
	for _, key := range []string{"allow_tgt", "allow_tgt_type"} {
		if v, _ := c.kwargs.Delete(key); value.Truthy(v) {
			c.guard.Set(key, v)
		}
	}
	return c
}

// addTo calls the function and stores its result under name. A failure is only logged.
func (c mineCall) addTo(ctx context.Context, env *Env, entries *value.Map, name string) bool {
	result, err := env.Funcs.Call(module.Inner(ctx), env, cmp.Or(c.fun, name), c.args, c.kwargs)
	if err != nil {
		env.Log.Error("A function of the mine failed", "function", cmp.Or(c.fun, name), "error", err)
		return false
	}
	if c.guard.Has("allow_tgt") {
		guarded := value.NewMap(mineDataKey, result, mineGuardKey, 1)
		guarded.Update(c.guard)
		result = guarded
	}
	entries.Set(name, result)
	return true
}

// changeMine sends a change to the master or, without one, makes it here.
func changeMine(ctx context.Context, env *Env, cmd string, load *value.Map, own func(entries *value.Map) *value.Map) (bool, error) {
	var err error
	if env.Master != nil {
		_, err = env.Master(ctx, cmd, load)
	} else {
		err = editOwnMine(ctx, env, own)
	}
	return err == nil, err
}

func storeMine(ctx context.Context, env *Env, entries *value.Map, replace bool) (bool, error) {
	return changeMine(ctx, env, "_mine", value.NewMap("data", entries, "clear", replace), func(old *value.Map) *value.Map {
		if replace {
			return entries
		}
		old.Update(entries)
		return old
	})
}

func mineSend(ctx context.Context, env *Env, a struct {
	Name   string     `salt:"name,required" doc:"The entry's name, and the function unless mine_function is given. allow_tgt and allow_tgt_type say who may read it; other arguments go to the function."`
	Args   []any      `salt:"args,varargs"`
	Kwargs *value.Map `salt:"kwargs,kwargs"`
}) (bool, error) {
	entries := value.NewMap()
	if !parseMineCall(value.NewList(append(a.Args, a.Kwargs)...)).addTo(ctx, env, entries, a.Name) {
		return false, nil
	}
	return storeMine(ctx, env, entries, false)
}

func (e *Env) mineFunctions() *value.Map {
	functions, _ := e.merged("mine_functions", sources{}).(*value.Map)
	return functions
}

func mineUpdate(ctx context.Context, env *Env, a struct {
	Clear     bool `salt:"clear" default:"false" doc:"Drop the entries that this update does not make."`
	Functions any  `salt:"mine_functions" doc:"A dictionary, or a list of names, to use in place of the setting."`
}) (any, error) {
	functions, isMap := a.Functions.(*value.Map)
	if names, isList := value.Items(a.Functions); !value.Truthy(a.Functions) {
		functions = env.mineFunctions()
	} else if isList {
		functions = value.NewMap()
		for _, name := range texts(names) {
			functions.Set(name, nil)
		}
	} else if !isMap {
		return nil, module.Invalidf("mine_functions must be a dictionary or a list")
	}
	if functions.Len() == 0 {
		return nil, nil
	}
	entries := value.NewMap()
	for name, definition := range functions.All() {
		parseMineCall(definition).addTo(ctx, env, entries, value.Str(name))
	}
	return storeMine(ctx, env, entries, a.Clear)
}

func mineDelete(ctx context.Context, env *Env, a struct {
	Fun string `salt:"fun,required" doc:"The entry's name."`
}) (bool, error) {
	return changeMine(ctx, env, "_mine_delete", value.NewMap("fun", a.Fun), func(old *value.Map) *value.Map {
		old.Delete(a.Fun)
		return old
	})
}

func mineFlush(ctx context.Context, env *Env, _ module.None) (bool, error) {
	return changeMine(ctx, env, "_mine_flush", value.NewMap(), func(*value.Map) *value.Map { return value.NewMap() })
}

func mineValid(ctx context.Context, env *Env, _ module.None) (any, error) {
	functions := env.mineFunctions()
	if functions.Len() == 0 {
		return nil, nil
	}
	valid := value.NewMap()
	for name, definition := range functions.All() {
		c := parseMineCall(definition)
		if _, err := env.Funcs.Find(ctx, env, cmp.Or(c.fun, value.Str(name))); err != nil {
			continue
		}
		if c.fun != "" {
			for key, v := range c.kwargs.All() {
				c.args = append(c.args, value.NewMap(key, v))
			}
			definition = value.NewMap(c.fun, value.NewList(c.args...))
		}
		valid.Set(name, definition)
	}
	return valid, nil
}
