// Package git manages git checkouts and settings, through the git program.
package git

import (
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
)

// Functions returns the execution modules.
func Functions() []module.Module[*modules.Env] {
	const (
		local  = " user password ignore_retcode output_encoding"
		remote = " opts git_opts user password identity ignore_retcode saltenv output_encoding"
	)
	return []module.Module[*modules.Env]{module.New("git",
		module.Func("checkout", "Check out a branch or revision.", checkout).Positional("cwd rev force opts git_opts"+local),
		module.Func("clone", "Clone a repository.", clone).
			Positional("cwd url name opts git_opts user password identity https_user https_pass ignore_retcode saltenv output_encoding"),
		module.Func("config_get", "Return the value of a setting.", configGet).Positional("key cwd"+local),
		module.Func("config_get_regexp", "Return the settings whose keys match a regular expression.", configGetRegexp).
			Positional("key value_regex cwd"+local).Alias("config_get_regex"),
		module.Func("config_set", "Change a setting, and return its values.", configSet).Positional("key value multivar cwd"+local),
		module.Func("config_unset", "Remove a setting.", configUnset).Positional("key value_regex cwd"+local),
		module.Func("current_branch", "Return the branch that is checked out, or HEAD if none is.", currentBranch).Positional("cwd"+local),
		module.Func("describe", "Name a revision by the nearest annotated tag.", describe).Positional("cwd rev"+local),
		module.Func("fetch", "Fetch from a remote, and return the refs that changed.", fetch).Positional("cwd remote force refspecs"+remote),
		module.Func("init", "Make an empty repository.", initialize).Positional("cwd bare template separate_git_dir shared opts git_opts"+local),
		module.Func("is_worktree", "Tell whether a folder is in a linked working tree.", isWorktree),
		module.Func("ls_remote", "Return a remote's refs.", lsRemote).
			Positional("cwd remote ref opts git_opts user password identity https_user https_pass ignore_retcode output_encoding saltenv"),
		module.Func("pull", "Fetch and merge.", pull).Positional("cwd"+remote),
		module.Func("remote_get", "Return a remote's URLs.", remoteGet).Positional("cwd remote user password redact_auth ignore_retcode output_encoding"),
		module.Func("remotes", "Return the URLs of every remote.", remotes).Positional("cwd user password redact_auth ignore_retcode output_encoding"),
		module.Func("rev_parse", "Return what git rev-parse prints.", revParse).Positional("cwd rev opts git_opts"+local),
		module.Func("revision", "Return the hash of a revision.", revision).Positional("cwd rev short"+local),
		module.Func("status", "Return the files that are changed or untracked.", status).Positional("cwd"+local),
		module.Func("version", "Return git's version.", version),
	)}
}

// States returns the state modules.
func States() []state.Module {
	return []state.Module{state.NewModule("git",
		state.Func("cloned", "Ensure that a repository is cloned, and never update it.", planCloned),
		state.Func("config_set", "Ensure that a setting has a value, or several.", planConfigSet),
		state.Func("config_unset", "Ensure that settings are absent.", planConfigUnset),
		state.Func("detached", "Ensure that a revision is checked out, on no branch.", planDetached),
		state.Func("latest", "Ensure that a clone is at the remote's revision.", planLatest),
		state.Func("present", "Ensure that a repository exists.", planPresent),
	)}
}
