package config

import "time"

// MinionJobs says what a minion may run, and where its files and pillar come from.
type MinionJobs struct {
	FileClient       string   `salt:"file_client" default:"remote" oneof:"remote local" doc:"Take files from the master, or run without one."`
	Saltenv          string   `salt:"saltenv" doc:"Environment of files and states to use."`
	Environment      string   `salt:"environment" doc:"Older name of saltenv."`
	Pillarenv        string   `salt:"pillarenv" doc:"Environment of the pillar to use."`
	PassToExtPillars []string `salt:"pass_to_ext_pillars" doc:"Settings whose values are sent to the master's external pillars."`
	ProcessCountMax  int      `salt:"process_count_max" default:"-1" min:"-1" doc:"Jobs that may run at once. 0 and -1 mean 128."`
	DisableModules   []string `salt:"disable_modules" default:"[]" doc:"Modules that may not be called. The states that rest on them are disabled too."`
	WhitelistModules []string `salt:"whitelist_modules" default:"[]" doc:"If set, the only modules that may be called."`
	DisableStates    []string `salt:"disable_states" default:"[]" doc:"State modules that may not be used."`
	WhitelistStates  []string `salt:"whitelist_state_modules" default:"[]" doc:"If set, the only state modules that may be used."`
	PillarMaskOutput bool     `salt:"pillar_mask_output" default:"true" doc:"Show pillar values as asterisks in the result of a job."`
	CmdSafe          bool     `salt:"cmd_safe" default:"true" doc:"Run commands from templates without a shell unless they ask for one."`
	CmdBlacklistGlob []string `salt:"cmd_blacklist_glob" doc:"Patterns of commands that may not be run."`
	CmdWhitelistGlob []string `salt:"cmd_whitelist_glob" doc:"If set, patterns of the only commands that may be run."`

	MultifuncOrdered bool     `salt:"multifunc_ordered" default:"false" doc:"Return the results of a job's several functions as a list, not by name."`
	Return           []string `salt:"return" doc:"Returners that get the result of every published job: rawfile_json, syslog or local."`
	StartupStates    string   `salt:"startup_states" default:"\"\"" doc:"What to apply once the minion has started: highstate, sls or top."`
	SLSList          any      `salt:"sls_list" default:"[]" doc:"The SLS files of startup_states: sls."`
	TopFile          string   `salt:"top_file" default:"\"\"" doc:"The top file of startup_states: top."`

	HeldReturnsMaxSize  int           `salt:"held_returns_max_size" default:"134217728" min:"1" doc:"Bytes of results kept until a master takes them. Past it the largest becomes a short error."`
	HeldReturnsMaxCount int           `salt:"held_returns_max_count" default:"10000" min:"1" doc:"Number of such results. Past it the oldest is dropped, those of scheduled jobs first."`
	HeldReturnsMaxAge   time.Duration `salt:"held_returns_max_age" default:"86400" min:"0.05" doc:"Time for which one is kept."`
}

// prepare takes startup_states: False and True, which Salt reads as none and highstate.
func (*MinionJobs) prepare(l *loader) error {
	switch l.opts.Get("startup_states") {
	case false:
		l.opts.Set("startup_states", "")
	case true:
		l.opts.Set("startup_states", "highstate")
	}
	return nil
}

func (j *MinionJobs) finish(l *loader) error {
	if j.Saltenv == "" && j.Environment != "" {
		j.Saltenv = j.Environment
		l.opts.Set("saltenv", j.Saltenv)
	}
	return nil
}
