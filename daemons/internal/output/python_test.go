package output

import (
	"testing"

	"github.com/brine/brine/daemons/internal/pyjson/pycases"
	"github.com/brine/brine/framing/value"
)

func outputCase(c *value.Map) any {
	opts := Options{Color: c.Bool("color"), Retcode: int(c.Int("retcode")), State: StateOptions{
		Output:    c.Text("state_output"),
		HideClean: !c.Bool("state_verbose"),
		NoProfile: !c.Bool("state_output_profile"),
		Percent:   c.Bool("state_output_pct"),
		Tabular:   c.Bool("state_tabular"),
		Terse:     c.Strings("state_output_terse"),
		Exclude:   c.Strings("state_output_exclude"),
	}}
	if c.Has("output_indent") {
		opts.Indent = new(int(c.Int("output_indent")))
	}
	text, err := Format(c.Text("name"), c.Get("value"), opts)
	if err != nil {
		return nil
	}
	return text
}

func TestOutputMatchesRecordedSalt(t *testing.T) {
	pycases.Compare(t, pycases.Recorded(t, "output"), outputCase)
}

func TestHighstateMatchesRecordedSalt(t *testing.T) {
	pycases.Compare(t, pycases.Recorded(t, "highstate"), outputCase)
}
