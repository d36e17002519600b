package config

import "github.com/brine/brine/framing/value"

// MasterAccess says what local users and minions may ask of the master.
type MasterAccess struct {
	PublisherACL          *value.Map `salt:"publisher_acl" default:"{}" doc:"For each local user, the functions and targets allowed."`
	PublisherACLBlacklist *value.Map `salt:"publisher_acl_blacklist" default:"{}" doc:"Lists of users and of modules that may never publish or be published."`
	SudoACL               bool       `salt:"sudo_acl" default:"false" doc:"Hold users who come through sudo to publisher_acl."`
	Peer                  *value.Map `salt:"peer" default:"{}" doc:"For each pattern of minion ids, the functions that they may publish."`
	PeerRun               *value.Map `salt:"peer_run" default:"{}" doc:"For each pattern of minion ids, the runners that they may call."`
	MineGet               *value.Map `salt:"mine_get" doc:"For each pattern of minion ids, the mine functions that they may read. When it is not set, all may read all."`

	// MineRestricted says that mine_get is set. If it is also empty, none may read.
	MineRestricted bool
}

// finish refuses a blacklist that would not block what its author meant it to.
func (a *MasterAccess) finish(l *loader) error {
	a.MineRestricted = l.given.Has("mine_get")
	for key, v := range a.PublisherACLBlacklist.All() {
		if key != "users" && key != "modules" {
			return l.errorf("publisher_acl_blacklist", "%w", mismatch("users or modules", key))
		}
		list, err := toStrings(v)
		if err != nil {
			return l.errorf("publisher_acl_blacklist", "%s: %w", key, err)
		}
		a.PublisherACLBlacklist.Set(key, list)
	}
	return nil
}
