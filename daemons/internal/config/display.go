package config

import (
	"time"

	"github.com/brine/brine/framing/value"
)

// Display holds the settings of the command line.
type Display struct {
	Color  bool   `salt:"color" default:"true" doc:"Colour the output on a terminal."`
	Output string `salt:"output" doc:"Outputter to use when a command names none."`
	// OutputIndent is nil when unset, which outputters tell apart from 0.
	OutputIndent any           `salt:"output_indent" doc:"Spaces by which output is indented. For JSON, a negative number gives one line, and pretty sorts the keys."`
	Timeout      time.Duration `salt:"timeout" default:"5" minion:"60" doc:"Time that a command waits for replies before it asks who is still working."`
	Nodegroups   *value.Map    `salt:"nodegroups" default:"{}" doc:"Named targets, each a compound expression or a list."`
}

// prepare turns nodegroups given as a list of mappings into one mapping.
func (*Display) prepare(l *loader) error {
	items, ok := value.Items(l.opts.Get("nodegroups"))
	if !ok {
		return nil
	}
	groups := value.NewMap()
	for i, item := range items {
		group, ok := item.(*value.Map)
		if !ok {
			return l.errorf("nodegroups", "item %d: %w", i+1, mismatch("a name and its target", item))
		}
		groups.Update(group)
	}
	l.opts.Set("nodegroups", groups)
	return nil
}

func (d *Display) finish(l *loader) error {
	if _, ok := d.OutputIndent.(int64); !ok && d.OutputIndent != nil && d.OutputIndent != "pretty" {
		return l.errorf("output_indent", "%w", mismatch("a whole number or pretty", d.OutputIndent))
	}
	return nil
}
