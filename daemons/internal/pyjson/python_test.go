package pyjson_test

import (
	"testing"

	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/daemons/internal/pyjson/pycases"
	"github.com/brine/brine/framing/value"
)

func loadCase(c *value.Map) any {
	v, err := pyjson.Load(c.Bytes("source"))
	if err != nil {
		return err.Error()
	}
	return value.Repr(v)
}

func dumpCase(c *value.Map) any {
	opts := pyjson.Options{SortKeys: c.Bool("sort_keys"), EnsureASCII: c.Bool("ensure_ascii"), Repr: c.Bool("repr")}
	if c.Get("indent") != nil {
		opts.Indent = new(int(c.Int("indent")))
	}
	if seps := c.Strings("separators"); seps != nil {
		opts.ItemSep, opts.KeySep = seps[0], seps[1]
	}
	out, err := pyjson.Dump(c.Get("value"), opts)
	if err != nil {
		return nil
	}
	return string(out)
}

func TestLoadMatchesRecordedPython(t *testing.T) {
	pycases.Compare(t, pycases.Recorded(t, "json_load"), loadCase)
}

func TestDumpMatchesRecordedPython(t *testing.T) {
	pycases.Compare(t, pycases.Recorded(t, "json_dump"), dumpCase)
}
