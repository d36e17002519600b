package yaml

import (
	"testing"

	"github.com/brine/brine/daemons/internal/pyjson/pycases"
	"github.com/brine/brine/framing/value"
)

func loadWith(load func([]byte) (any, error)) func(*value.Map) any {
	return func(c *value.Map) any {
		v, err := load(c.Bytes("source"))
		if err != nil {
			return nil
		}
		return value.Repr(v)
	}
}

func dumpCase(c *value.Map) any {
	out, err := Dump(c.Get("value"), Options{
		Flow:          map[any]Flow{nil: FlowLeaves, false: FlowNever, true: FlowAlways}[c.Get("default_flow_style")],
		Indent:        int(c.Int("indent")),
		Width:         int(c.Int("width")),
		KeepOrder:     !c.Bool("sort_keys"),
		ASCII:         !c.Bool("allow_unicode"),
		ExplicitStart: c.Bool("explicit_start"),
		ExplicitEnd:   c.Bool("explicit_end"),
	})
	if err != nil {
		return nil
	}
	return string(out)
}

func TestLoadMatchesRecordedSalt(t *testing.T) {
	pycases.Compare(t, pycases.Recorded(t, "yaml_load"), loadWith(Load))
}

func TestLoadPlainMatchesRecordedPyYAML(t *testing.T) {
	pycases.Compare(t, pycases.Recorded(t, "yaml_plain"), loadWith(LoadPlain))
}

func TestDumpMatchesRecordedSalt(t *testing.T) {
	pycases.Compare(t, pycases.Recorded(t, "yaml_dump"), dumpCase)
}
