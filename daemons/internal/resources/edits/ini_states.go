package edits

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

func iniStates() state.Module {
	return state.NewModule("ini",
		state.Func("options_present", "Ensure that an INI file has these options.", planOptionsPresent),
		state.Func("options_absent", "Ensure that an INI file lacks these options.", planOptionsAbsent),
		state.Func("sections_present", "Ensure that an INI file has these sections.", planSectionsPresent),
		state.Func("sections_absent", "Ensure that an INI file lacks these sections.", planSectionsAbsent),
	)
}

// iniEdit gathers a state's changes, and the account that a test run gives in their place.
type iniEdit struct {
	iniFile
	iniSpacing
	changes *value.Map
	account strings.Builder
}

func (s iniSyntax) plan(c *state.Call, path string, edit func(*iniEdit) error) (state.Plan, error) {
	f, err := s.open(path)
	if err != nil {
		return state.Plan{}, err
	}
	e := &iniEdit{iniFile: f, changes: value.NewMap()}
	if err := edit(e); err != nil {
		return state.Plan{}, err
	}
	switch {
	case e.changes.Len() > 0:
		return f.plan(f.edited(e.NoSpaces), "", said(e.account.String(), nil), said("Changes take effect", e.changes))
	case c.Test:
		return state.Done(cmp.Or(e.account.String(), "No changes detected."))
	}
	return state.Done("No anomaly detected")
}

func (e *iniEdit) note(format string, a ...any) { fmt.Fprintf(&e.account, format+".\n", a...) }

// record notes a change to an option.
func (e *iniEdit) record(section string, key, change any) {
	if section == "" {
		e.changes.Set(key, change)
	} else {
		within(e.changes, section).Set(key, change)
	}
}

// within returns the dictionary under key, which it adds if need be.
func within(m *value.Map, key string) *value.Map {
	if m.Map(key) == nil {
		m.Set(key, value.NewMap())
	}
	return m.Map(key)
}

func inSection(name string) string {
	if name == "" {
		return ""
	}
	return " in section " + name
}

func planOptionsPresent(_ context.Context, c *state.Call, a struct {
	fileName
	Sections *value.Map `salt:"sections" doc:"Options, and sections as dictionaries of options."`
	iniSyntax
	Strict bool `salt:"strict" default:"false" doc:"Remove every other option and section."`
	iniSpacing
}) (state.Plan, error) {
	top, sections := value.NewMap(), value.NewMap()
	for key, v := range a.Sections.All() {
		if _, ok := v.(*value.Map); ok {
			sections.Set(value.Str(key), v)
		} else {
			top.Set(key, v)
		}
	}
	return a.plan(c, a.Name, func(e *iniEdit) error {
		e.iniSpacing = a.iniSpacing
		if err := e.ensure("", top); err != nil {
			return err
		}
		if a.Strict && a.Sections.Len() > 0 {
			e.keepOnly("", top, "Removed")
			e.keepOnlySections(sections)
		}
		for _, name := range texts(value.Tuple(sections.Keys())) {
			if a.Strict {
				e.keepOnly(name, sections.Map(name), "Deleted")
			}
			if err := e.ensure(name, sections.Map(name)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (e *iniEdit) ensure(section string, options *value.Map) error {
	isNew := !e.has(section)
	changes, err := e.setSection(section, options)
	for key := range options.All() {
		if isNew || changes.Has(key) {
			e.note("Changed key %s%s", value.Str(key), inSection(section))
		} else {
			e.note("Unchanged key %s%s", value.Str(key), inSection(section))
		}
	}
	for key, change := range changes.All() {
		e.record(section, key, change)
	}
	return err
}

func (e *iniEdit) keepOnly(section string, options *value.Map, verb string) {
	others := e.options(section)
	for key := range options.All() {
		others.Delete(value.Str(key))
	}
	for key := range others.All() {
		e.note("%s key %s%s", verb, key, inSection(section))
		e.record(section, key, beforeAfter(e.removeOption(section, value.Str(key)), nil))
	}
}

func (e *iniEdit) keepOnlySections(wanted *value.Map) {
	for name, body := range e.all().All() {
		if _, isSection := body.(*value.Map); isSection && !wanted.Has(name) {
			e.note("Removed section %s", name)
			e.changes.Set(name, beforeAfter(e.removeSection(value.Str(name)), nil))
		}
	}
}

func planOptionsAbsent(_ context.Context, c *state.Call, a struct {
	fileName
	Sections *value.Map `salt:"sections" doc:"A list of keys under each section's name. A name without a list is a key that precedes the sections."`
	iniSyntax
}) (state.Plan, error) {
	return a.plan(c, a.Name, func(e *iniEdit) error {
		for name, v := range a.Sections.All() {
			section, keys := strings.Join(texts(name), ""), texts(v)
			if _, isList := value.Items(v); !isList && !e.has(section) {
				section, keys = "", []string{section}
			}
			for _, key := range keys {
				if old := e.removeOption(section, key); old != nil {
					e.note("Deleted key %s%s", key, inSection(section))
					e.record(section, key, old)
				} else {
					e.note("Key %s%s does not exist", key, inSection(section))
				}
			}
		}
		return nil
	})
}

type iniSectionsArgs struct {
	fileName
	Sections any `salt:"sections" doc:"A list of the sections' names."`
	iniSyntax
}

func (a iniSectionsArgs) names() []string {
	if m, ok := a.Sections.(*value.Map); ok {
		return texts(value.Tuple(m.Keys()))
	}
	return texts(a.Sections)
}

func planSectionsPresent(_ context.Context, c *state.Call, a iniSectionsArgs) (state.Plan, error) {
	return a.plan(c, a.Name, func(e *iniEdit) error {
		for _, name := range a.names() {
			change, err := e.setSection(name, nil)
			switch {
			case err != nil:
				return err
			case change.Len() == 0:
				e.note("Section unchanged %s", name)
			default:
				e.note("Created new section %s", name)
				e.changes.Set(name, change)
			}
		}
		return nil
	})
}

func planSectionsAbsent(_ context.Context, c *state.Call, a iniSectionsArgs) (state.Plan, error) {
	return a.plan(c, a.Name, func(e *iniEdit) error {
		for _, name := range a.names() {
			if old := e.removeSection(name); old != nil {
				e.note("Deleted section %s", name)
				e.changes.Set(name, old)
			} else {
				e.note("Section %s does not exist", name)
			}
		}
		return nil
	})
}
