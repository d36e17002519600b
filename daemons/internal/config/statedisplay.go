package config

// StateDisplay says how the results of states, and text from minions, are shown.
type StateDisplay struct {
	StripColors        bool   `salt:"strip_colors" default:"true" doc:"Disarm terminal escapes in what minions return."`
	StateOutput        string `salt:"state_output" default:"full" doc:"How states are shown: full, terse, mixed, changes or filter, each also with _id."`
	StateVerbose       bool   `salt:"state_verbose" default:"true" doc:"Show the states that succeeded and changed nothing."`
	StateOutputDiff    bool   `salt:"state_output_diff" default:"false" doc:"Show only the states that changed or failed."`
	StateOutputProfile bool   `salt:"state_output_profile" default:"true" doc:"Show when each state started and how long it took."`
	StateOutputPct     bool   `salt:"state_output_pct" default:"false" doc:"Add percentages to the summary of a state run."`
	StateTabular       bool   `salt:"state_tabular" default:"false" doc:"Line terse states up in columns."`
	StateOutputTerse   any    `salt:"state_output_terse" doc:"In filter mode, the results (True, False, None) that get one line."`
	StateOutputExclude any    `salt:"state_output_exclude" doc:"In filter mode, the results that are left out."`
}
