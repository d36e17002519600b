package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

const slotMark = "__slot__:"

// fillSlots returns args with each slot replaced by its function's result. It
// returns args itself if there is none.
func fillSlots(ctx context.Context, env *modules.Env, args *value.Map) (*value.Map, error) {
	const depth = 2 // as far as a dictionary in a list
	filled := args
	for key, v := range args.All() {
		if !holdsSlot(v, depth) || state.ForEngine(value.Str(key)) {
			continue
		}
		v, err := fill(ctx, env, value.Clone(v), depth)
		if err != nil {
			return nil, fmt.Errorf("the slot in '%s' failed: %w", value.Str(key), err)
		}
		if filled == args {
			filled = args.Copy()
		}
		filled.Set(key, v)
	}
	return filled, nil
}

func holdsSlot(v any, depth int) bool {
	if text, ok := v.(string); ok || depth == 0 {
		return strings.HasPrefix(text, slotMark)
	}
	m, _ := v.(*value.Map)
	for _, item := range m.All() {
		if holdsSlot(item, 0) {
			return true
		}
	}
	items, _ := value.Items(v)
	for _, item := range items {
		if holdsSlot(item, depth-1) {
			return true
		}
	}
	return false
}

// fill replaces, in place, the slots that holdsSlot sees.
func fill(ctx context.Context, env *modules.Env, v any, depth int) (_ any, err error) {
	if !holdsSlot(v, depth) {
		return v, nil
	}
	switch v := v.(type) {
	case string:
		return evalSlot(ctx, env, v)
	case *value.Map:
		for key, item := range v.All() {
			if item, err = fill(ctx, env, item, 0); err != nil {
				return nil, err
			}
			v.Set(key, item)
		}
	case *value.List:
		for i, item := range v.Items {
			if v.Items[i], err = fill(ctx, env, item, depth-1); err != nil {
				return nil, err
			}
		}
	}
	return v, nil
}

// evalSlot reads "__slot__:salt:fun(args).path ~ suffix". As in Salt, one that
// is malformed stays the text that it is.
func evalSlot(ctx context.Context, env *modules.Env, slot string) (any, error) {
	text, ok := strings.CutPrefix(slot, slotMark+"salt:")
	fun, text, _ := strings.Cut(text, "(")
	fun = strings.TrimSpace(fun)
	args, kwargs, rest, closed := slotArguments(text)
	if _, absence := env.Funcs.Find(ctx, env, fun); !ok || !closed || absence != nil {
		env.Log.Warn("A slot is not of the form __slot__:salt:module.function(arguments), or names no function", "function", fun)
		return slot, nil //nolint:nilerr // as in Salt
	}
	ret, err := env.Funcs.Call(ctx, env, fun, args, kwargs)
	if err != nil {
		return nil, err
	}
	path, suffix, hasSuffix := strings.Cut(rest, "~")
	if _, path, ok := strings.Cut(path, "."); ok {
		var found bool
		if ret, found = data.Traverse(ret, strings.TrimSpace(path), "."); !found {
			ret = nil
		}
	}
	if !hasSuffix {
		return ret, nil
	}
	start, isText := ret.(string)
	if !isText {
		env.Log.Error("Nothing is appended to a slot whose result is not a string", "function", fun)
		return ret, nil
	}
	suffix = strings.TrimSpace(suffix)
	if n := len(suffix); n >= 2 && suffix[0] == suffix[n-1] && (suffix[0] == '"' || suffix[0] == '\'') {
		suffix = suffix[1 : n-1]
	}
	return start + suffix, nil
}

// slotArguments reads arguments up to the closing bracket, and returns what
// follows it. Each is text, and keeps white space only within quotes.
func slotArguments(text string) (args []any, kwargs *value.Map, rest string, closed bool) {
	kwargs = value.NewMap()
	var word []byte
	var key string
	var quote byte
	depth, begun := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text) && (quote == 0 || text[i+1] == quote || text[i+1] == c):
			i++
			word, begun = append(word, text[i]), true
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
			word = append(word, c)
		case c == '"' || c == '\'':
			quote, begun = c, true
		case strings.IndexByte(" \t\r\n", c) >= 0:
		case depth == 0 && c == '=':
			key, word, begun = string(word), nil, false
		case depth == 0 && (c == ',' || c == ')'):
			if key != "" {
				kwargs.Set(key, string(word))
			} else if begun {
				args = append(args, string(word))
			}
			if c == ')' {
				return args, kwargs, text[i+1:], true
			}
			key, word, begun = "", nil, false
		default:
			if strings.IndexByte("([{", c) >= 0 {
				depth++
			} else if strings.IndexByte(")]}", c) >= 0 {
				depth--
			}
			word, begun = append(word, c), true
		}
	}
	return nil, nil, "", false
}
