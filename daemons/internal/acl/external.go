package acl

import (
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

// ForLogin gathers a user's grants from one backend's table in external_auth,
// whose keys are names, globs, groups (name%) and options (^name). The key *
// serves those whom no name or glob matches or, if permissive, everyone.
func ForLogin(table *value.Map, user string, groups []string, permissive bool) Grants {
	named := false
	var grants Grants
	for key, entry := range table.All() {
		who := value.Str(key)
		list, _ := value.Items(entry)
		switch group, isGroup := strings.CutSuffix(who, "%"); {
		case who == "*", strings.HasPrefix(who, "^"):
		case isGroup:
			if slices.Contains(groups, group) {
				grants = append(grants, list...)
			}
		case who == user || pyre.Glob(who, user):
			named = true
			grants = append(grants, list...)
		}
	}
	if permissive || !named {
		grants = append(grants, table.List("*")...)
	}
	return grants
}
