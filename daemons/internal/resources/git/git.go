// Package git manages git checkouts and settings, through the git program.
package git

import (
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
)

// Functions returns the execution modules.
func Functions() []module.Module[*modules.Env] {
	return []module.Module[*modules.Env]{module.New("git",
		module.Func("config_get", "Return the value of a setting.", configGet).Positional("key cwd user password ignore_retcode output_encoding"),
		module.Func("config_get_regexp", "Return the settings whose keys match a regular expression.", configGetRegexp).
			Positional("key value_regex cwd user password ignore_retcode output_encoding").Alias("config_get_regex"),
		module.Func("config_set", "Change a setting, and return its values.", configSet).
			Positional("key value multivar cwd user password ignore_retcode output_encoding"),
		module.Func("config_unset", "Remove a setting.", configUnset).Positional("key value_regex cwd user password ignore_retcode output_encoding"),
	)}
}

// States returns the state modules.
func States() []state.Module {
	return []state.Module{state.NewModule("git",
		state.Func("config_set", "Ensure that a setting has a value, or several.", planConfigSet).
			Positional("name value multivar repo user password output_encoding"),
		state.Func("config_unset", "Ensure that settings are absent.", planConfigUnset).
			Positional("name value_regex repo user password output_encoding"),
	)}
}
