package api

import (
	"errors"
	"fmt"
	"slices"

	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
	"github.com/brine/brine/netapi"
)

const (
	// maxNesting leaves room for the envelopes that a caller's data is put in.
	maxNesting = value.MaxDepth / 2
	// A text may spell growth times its own size, and a body bodySlack bytes more.
	// Without that bound, a few aliases from a stranger could fill the memory.
	growth, bodySlack = 8, 1 << 20
)

func jsonCodec() netapi.Codec {
	// With Repr, one minion's binary data does not cost the caller every other return.
	return netapi.Codec{Decode: bounded(pyjson.Load), Encode: func(v any) ([]byte, error) { return pyjson.Dump(v, pyjson.Options{Repr: true}) }}
}

func yamlCodec() netapi.Codec {
	return netapi.Codec{Decode: bounded(yaml.LoadUntrusted), Encode: func(v any) ([]byte, error) { return yaml.Dump(v, yaml.Options{Flow: yaml.FlowNever}) }}
}

func bounded(load func([]byte) (any, error)) func([]byte) (any, error) {
	return func(text []byte) (any, error) {
		v, err := load(text)
		if err != nil {
			return nil, err
		}
		return v, checkSize(v, growth*len(text)+bodySlack)
	}
}

// parseArg leaves a word as text if it spells too much, as if it were not YAML.
func parseArg(word string) any {
	if v := args.Yamlify(word); checkSize(v, growth*len(word)) == nil {
		return v
	}
	return word
}

// checkSize counts a value as it would be written out, with each alias in full.
func checkSize(v any, left int) error {
	var fits func(v any, depth int) bool
	fits = func(v any, depth int) bool {
		text, _ := v.(string)
		data, _ := v.([]byte)
		if left -= len(text) + len(data) + 1; left < 0 || depth > maxNesting {
			return false
		}
		m, _ := v.(*value.Map)
		for key, item := range m.All() {
			if !fits(key, depth+1) || !fits(item, depth+1) {
				return false
			}
		}
		items, _ := value.Items(v)
		return !slices.ContainsFunc(items, func(item any) bool { return !fits(item, depth+1) })
	}
	switch {
	case fits(v, 0):
		return nil
	case left < 0:
		return errors.New("its aliases make it too large")
	}
	return fmt.Errorf("it nests deeper than %d levels", maxNesting)
}
