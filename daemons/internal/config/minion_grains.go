package config

import (
	"path/filepath"

	"github.com/brine/brine/framing/value"
)

// MinionGrains says what a minion tells about itself.
type MinionGrains struct {
	Grains                    *value.Map `salt:"grains" default:"{}" doc:"Fixed grains. They win over the file named grains beside the main file."`
	GrainsDeepMerge           bool       `salt:"grains_deep_merge" default:"false" doc:"Merge fixed grains into collected ones key by key, rather than replace them."`
	GrainsBlacklist           []string   `salt:"grains_blacklist" default:"[]" doc:"Globs or patterns of grains to leave out."`
	EnableFQDNsGrains         bool       `salt:"enable_fqdns_grains" default:"false" doc:"Look up the name of each address, for the fqdns grain."`
	StartEventGrains          []string   `salt:"start_event_grains" default:"[]" doc:"Grains to put in the start event."`
	EnableLegacyStartupEvents bool       `salt:"enable_legacy_startup_events" default:"true" doc:"Fire minion_start beside salt/minion/ID/start."`

	// GrainsFile is the file of fixed grains, which need not exist.
	GrainsFile string
}

func (g *MinionGrains) finish(l *loader) error {
	g.GrainsFile = filepath.Join(filepath.Dir(l.common.ConfFile), "grains")
	return nil
}
