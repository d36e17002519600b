package config

import (
	"time"

	"github.com/brine/brine/framing/value"
)

// Python says where a site's own Python code lies, and how it is run.
type Python struct {
	PythonExecutable   string        `salt:"python_executable" doc:"Interpreter for the site's Python code. By default it is that of Python Salt in /opt/saltstack/salt, or else python3."`
	PythonSaltFallback bool          `salt:"python_salt_fallback" default:"true" doc:"Run what Brine lacks through Python Salt, if that interpreter has it."`
	PythonTimeout      time.Duration `salt:"python_timeout" default:"3600" min:"0.001" doc:"Time that one call may spend in Python, not counting its calls back into Brine."`
	PythonMaxChildren  int           `salt:"python_max_children" default:"16" min:"1" max:"1024" doc:"Python processes that may run at once for each kind of work: jobs, grains, pillars, runners and reactions. Further calls wait."`

	ExtensionModules    string     `salt:"extension_modules" default:"/var/cache/salt/{role}/extmods" path:"root" doc:"Folder into which the site's Python code is synced."`
	CleanDynamicModules bool       `salt:"clean_dynamic_modules" default:"true" doc:"Make a sync remove the code that the file server no longer has."`
	ExtmodWhitelist     *value.Map `salt:"extmod_whitelist" default:"{}" doc:"By kind of code, the only files that are synced."`
	ExtmodBlacklist     *value.Map `salt:"extmod_blacklist" default:"{}" doc:"By kind of code, files that are not synced."`

	ModuleDirs []string `salt:"module_dirs" default:"[]" doc:"More folders of execution modules. Each may also hold a folder for any kind of code, such as states or _states."`
	StatesDirs []string `salt:"states_dirs" default:"[]" doc:"More folders of state modules."`
	GrainsDirs []string `salt:"grains_dirs" default:"[]" doc:"More folders of grain modules."`
	RenderDirs []string `salt:"render_dirs" default:"[]" doc:"More folders of renderers."`
	PillarDirs []string `salt:"pillar_dirs" default:"[]" doc:"More folders of external pillars."`
	RunnerDirs []string `salt:"runner_dirs" default:"[]" doc:"More folders of runners."`
	UtilsDirs  []string `salt:"utils_dirs" default:"[]" doc:"More folders of utility modules."`
}

// MinionPython says when a minion syncs the site's Python code.
type MinionPython struct {
	AutoloadDynamicModules bool `salt:"autoload_dynamic_modules" default:"true" doc:"Sync the site's Python code before each highstate."`
}
