// Package config reads Salt's master and minion configuration.
//
// Master and Minion are made of embedded sections. A section is a struct whose
// fields are settings, described by these tags:
//
//	salt     the setting's name
//	default  its default, as YAML; {role} stands for "master" or "minion"
//	minion   the minion's default, where that differs from the master's
//	doc      its entry in docs/settings.md
//	oneof    the values allowed, apart by spaces; case does not matter
//	min max  the range of a number, in the setting's own unit
//	unit     "ms", "m" or "h" for a time.Duration that is not given in seconds
//	path     "root" for a path that lies under root_dir
//
// A field is a string, bool, int, int64, float64, time.Duration, []string,
// *value.Map (never nil) or any. A section may also be a preparer or a
// finisher. To implement a setting, add a field, or embed a new section:
// defaults, checks, documentation and notices all follow from the tags.
package config

import (
	"github.com/brine/brine/framing/value"
)

// Role says whose configuration is read. It is also the name of the file.
type Role string

// The roles.
const (
	RoleMaster Role = "master"
	RoleMinion Role = "minion"
)

// Common holds what masters and minions share.
type Common struct {
	Files
	Identity
	Process
	Logging
	Network
	Limits
	Monitoring
	Rendering
	Pillar
	GitPillar
	Display
	StateDisplay
	Downloads
	Python

	// Role says which of the two this is.
	Role Role
	// Opts holds every setting as Salt would, with defaults and the site's own
	// keys, in Salt's units. It is shared: clone it before changing it.
	Opts *value.Map
	// Notices lists what the files ask for that Brine does not do.
	Notices []Notice
}

// Master is the configuration of salt-master and of the commands beside it.
type Master struct {
	Common
	MasterServer
	MasterKeys
	MasterJobs
	MasterCluster
	MasterAccess
	MasterLogins
	MasterLDAP
	MasterRunners
	MasterAutomation
	MasterEventReturn
	MasterStates
	FileServer
	MasterPillar
	MasterAPI
}

// Minion is the configuration of salt-minion and salt-call.
type Minion struct {
	Common
	MinionConnection
	MinionKeys
	MinionGrains
	MinionJobs
	MinionPeriodic
	MasterStates
	MinionStates
	MinionPython
	FileServer
}

// LoadMaster reads dir/master and the files it includes. An empty dir means
// DefaultDir. Overrides, which may be nil, win over the files, and an absolute
// path among them is not moved under root_dir. Loading writes nothing.
func LoadMaster(dir string, overrides *value.Map) (*Master, error) {
	m := new(Master)
	if err := load(RoleMaster, dir, overrides, m, &m.Common); err != nil {
		return nil, err
	}
	return m, nil
}

// LoadMinion is LoadMaster for dir/minion.
func LoadMinion(dir string, overrides *value.Map) (*Minion, error) {
	m := new(Minion)
	if err := load(RoleMinion, dir, overrides, m, &m.Common); err != nil {
		return nil, err
	}
	return m, nil
}

// Shared returns c. It lets generic code reach the Common in a Master or Minion.
func (c *Common) Shared() *Common { return c }
