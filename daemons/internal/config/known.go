package config

import (
	_ "embed" // for the table of Salt's settings
	"fmt"
	"strings"
	"sync"

	"github.com/brine/brine/framing/value"
)

//go:embed known.tsv
var knownTable string

// The classes of known.tsv, which describes them.
const (
	classPython = "python"
	classGuard  = "guard"
)

// A saltSetting is a row of known.tsv.
type saltSetting struct {
	name, class    string
	guards         string
	master, minion string // defaults, or noDefault
}

const noDefault = "-"

var saltRows = sync.OnceValue(func() []saltSetting {
	var rows []saltSetting
	for line := range strings.Lines(knownTable) {
		if cells := strings.Split(strings.TrimSpace(line), "\t"); line[0] != '#' {
			class, guards, _ := strings.Cut(cells[1], ":")
			rows = append(rows, saltSetting{cells[0], class, guards, cells[2], cells[3]})
		}
	}
	return rows
})

var saltSettings = sync.OnceValue(func() map[string]saltSetting {
	byName := make(map[string]saltSetting, len(saltRows()))
	for _, s := range saltRows() {
		byName[s.name] = s
	}
	return byName
})

// defaults returns the setting's default for role, then that for the other role.
func (s saltSetting) defaults(role Role) (own, other string) {
	if role == RoleMaster {
		return s.master, s.minion
	}
	return s.minion, s.master
}

// isDefault reports whether v asks for no more than leaving the setting out.
func (s saltSetting) isDefault(role Role, v any) bool {
	text, other := s.defaults(role)
	if text == noDefault {
		text = other
	}
	if text == noDefault {
		return !value.Truthy(v)
	}
	def, err := literal(text)
	return err == nil && (value.Equal(v, def) || !value.Truthy(v) && !value.Truthy(def))
}

// saltDefaults returns a new map of Salt's defaults for role, which templates
// read whether or not Brine acts on them.
func saltDefaults(role Role) (*value.Map, error) {
	defaults := value.MakeMap(len(saltRows()))
	for _, s := range saltRows() {
		if text, _ := s.defaults(role); text != noDefault {
			def, err := literal(text)
			if err != nil {
				return nil, fmt.Errorf("default of %s: %w", s.name, err)
			}
			defaults.Set(s.name, def)
		}
	}
	return defaults, nil
}
