// Package python manages Python packages and virtual environments, through pip.
package python

import (
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
)

// Functions returns the execution modules.
func Functions() []module.Module[*modules.Env] {
	return []module.Module[*modules.Env]{
		module.New("pip",
			module.Func("freeze", "Return the installed packages as requirements.", freeze).Positional("bin_env user cwd use_vt env_vars"),
			module.Func("install", "Install packages, and return pip's exit status and output.", install).Positional(installOrder),
			module.Func("is_installed", "Tell whether a package is installed.", isInstalled),
			module.Func("list", "Return the installed packages' versions.", list),
			module.Func("list_upgrades", "Return the newest version of each package that is behind.", listUpgrades),
			module.Func("uninstall", "Remove packages, and return pip's exit status and output.", uninstall).
				Positional("pkgs requirements bin_env log proxy timeout user cwd saltenv use_vt extra_args"),
			module.Func("version", "Return pip's version.", pipVersion).Positional("bin_env cwd user"),
		),
		module.New("virtualenv",
			module.Func("create", "Make a virtual environment, and return the tool's exit status and output.", create).
				Positional("path venv_bin system_site_packages distribute clear python extra_search_dir never_download prompt pip symlinks upgrade user use_vt saltenv"),
		),
	}
}

const installOrder = "pkgs requirements bin_env use_wheel no_use_wheel log proxy timeout editable find_links index_url extra_index_url " +
	"no_index mirrors build target download download_cache source upgrade force_reinstall ignore_installed exists_action no_deps " +
	"no_install no_download global_options install_options user cwd pre_releases cert allow_all_external allow_external " +
	"allow_unverified process_dependency_links saltenv env_vars use_vt trusted_host no_cache_dir extra_args cache_dir no_binary disable_version_check"

// States returns the state modules.
func States() []state.Module {
	return []state.Module{
		state.NewModule("pip",
			state.Func("installed", "Ensure that Python packages are installed.", planInstalled),
			state.Func("removed", "Ensure that a Python package is absent.", planRemoved),
			state.Func("uptodate", "Ensure that every Python package is at its newest version.", planUptodate),
		),
		state.NewModule("virtualenv",
			state.Func("managed", "Ensure that a virtual environment exists, with its packages.", planManaged).Alias("manage"),
		),
	}
}
