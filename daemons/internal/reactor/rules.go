package reactor

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/daemons/internal/stamp"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

// A rule names the files that react to the tags that a glob matches.
type rule struct {
	glob string
	refs []string
}

// A rulebook holds the rules, and keeps them current if they are in a file. A
// file that cannot be used leaves the last good rules in force.
type rulebook struct {
	rules []rule
	log   *slog.Logger

	path     string
	maxBytes int
	settled  stamp.Stamp // of the file as it was read, if that will show an edit
	source   []byte
	fault    string // the last failure to read it, which is logged once
}

func newRulebook(setting any, maxBytes int, log *slog.Logger) *rulebook {
	b := &rulebook{log: log, maxBytes: maxBytes}
	if b.path, _ = setting.(string); b.path != "" {
		b.log = log.With("file", b.path)
		b.refresh()
	} else {
		b.parse(setting)
	}
	return b
}

// match returns the files for a tag, each once.
func (b *rulebook) match(tag string) (refs []string) {
	if b.path != "" {
		b.refresh()
	}
	for _, r := range b.rules {
		if !pyre.Glob(r.glob, tag) {
			continue
		}
		for _, ref := range r.refs {
			if !slices.Contains(refs, ref) {
				refs = append(refs, ref)
			}
		}
	}
	return refs
}

func (b *rulebook) refresh() {
	now := time.Now()
	file := stamp.At(b.path)
	if file.Exists() && file == b.settled {
		return
	}
	b.settled = stamp.Stamp{}
	source, err := readFile(b.path, b.maxBytes)
	if err != nil {
		if b.fault != err.Error() {
			b.fault = err.Error()
			b.log.Error("Cannot read the reactor's rules", "error", err)
		}
		return
	}
	if b.fault = ""; file.Settled(now) {
		b.settled = file
	}
	if bytes.Equal(source, b.source) {
		return
	}
	b.source = source
	setting, err := yaml.Load(source)
	if err != nil {
		b.log.Error("Cannot read the reactor's rules", "error", err)
		return
	}
	b.parse(setting)
}

func (b *rulebook) parse(setting any) {
	items, ok := value.Items(setting)
	if !ok && value.Truthy(setting) {
		b.log.Error("Cannot read the reactor's rules", "error", "expected a list, not "+value.TypeName(setting))
		return
	}
	b.rules = nil
	for i, item := range items {
		if r, err := parseRule(item); err != nil {
			b.log.Error("A rule of the reactor is left out", "item", i+1, "error", err)
		} else {
			b.rules = append(b.rules, r)
		}
	}
}

func parseRule(item any) (rule, error) {
	m, _ := item.(*value.Map)
	if m.Len() != 1 {
		return rule{}, fmt.Errorf("expected one tag glob with its files, not %.80s", value.Repr(item))
	}
	glob := m.Keys()[0]
	refs, ok := value.Items(m.Get(glob))
	if !ok {
		refs = []any{m.Get(glob)}
	}
	r := rule{glob: value.Str(glob)}
	for _, v := range refs {
		ref, _ := v.(string)
		if ref == "" {
			return rule{}, fmt.Errorf("%s: expected a file's name, not %.80s", r.glob, value.Repr(v))
		}
		r.refs = append(r.refs, ref)
	}
	return r, nil
}
