package highstate

import (
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// allowed returns the states that the settings leave. In Salt a state works
// through its execution module, so to disable that is to disable the state too.
func allowed(states *state.Table, opts *value.Map) *state.Table {
	disabled, whitelist := opts.Strings("disable_modules"), opts.Strings("whitelist_modules")
	off, only := slices.Concat(disabled, opts.Strings("disable_states")), opts.Strings("whitelist_state_modules")
	if len(off)+len(whitelist)+len(only) == 0 {
		return states
	}
	for _, name := range states.Names() {
		mod, _, _ := strings.Cut(name, ".")
		if base := restsOn(mod); base != "" && (slices.Contains(disabled, base) || len(whitelist) > 0 && !slices.Contains(whitelist, base)) {
			off = append(off, name)
		}
	}
	return states.Filter(off, only)
}

// restsOn returns the execution module behind a state module, if there is one.
func restsOn(stateModule string) string {
	switch stateModule {
	case "module", "test":
		return ""
	case "alias":
		return "aliases"
	case "beacon", "host":
		return stateModule + "s"
	case "salt":
		return "saltutil"
	case "ssh_auth", "ssh_known_hosts":
		return "ssh"
	}
	return stateModule
}
