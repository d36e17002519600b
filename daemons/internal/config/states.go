package config

// MasterStates says how states are compiled. A minion that has a master takes
// these from it, except that either may turn on state_events and state_aggregate.
type MasterStates struct {
	StateTop               string   `salt:"state_top" default:"top.sls" doc:"Name of the top file."`
	StateTopSaltenv        string   `salt:"state_top_saltenv" doc:"If set, the only environment whose top file is read."`
	TopFileMergingStrategy string   `salt:"top_file_merging_strategy" default:"merge" doc:"How the top files of several environments are merged: merge, same or merge_all."`
	EnvOrder               []string `salt:"env_order" default:"[]" doc:"Order in which those top files are read."`
	DefaultTop             string   `salt:"default_top" default:"base" doc:"Under the strategy same, the environment whose top file serves those that have none."`
	Failhard               bool     `salt:"failhard" default:"false" doc:"End a state run at its first failure."`
	StateAutoOrder         bool     `salt:"state_auto_order" default:"true" doc:"Run states in the order in which they are written."`
	StateEvents            bool     `salt:"state_events" default:"false" doc:"Fire an event as each state ends."`
	StateAggregate         any      `salt:"state_aggregate" default:"false" doc:"Join like states into one: True, or a list of state modules."`
}

// MinionStates says how a minion runs states.
type MinionStates struct {
	Test            bool `salt:"test" default:"false" doc:"Make every state run a test run, unless it is given test=False."`
	LockSaltenv     bool `salt:"lock_saltenv" default:"false" doc:"Refuse a state run that names another environment than saltenv."`
	MasterTopsFirst bool `salt:"master_tops_first" default:"false" doc:"Apply what a master's master_tops assign before what the top file does."`
	StateQueue      any  `salt:"state_queue" default:"false" doc:"Make a state run wait for those before it rather than fail: True, or the number of runs at which to fail after all."`

	BackupMode any `salt:"backup_mode" default:"\"\"" doc:"With minion or both, keep a copy of each file that a state replaces, unless the state has its own backup."`

	StateMaxParallel      int `salt:"state_max_parallel" default:"0" doc:"How many parallel states run at once; 0 means 64."`
	DisabledRequisites    any `salt:"disabled_requisites" default:"[]" doc:"Kinds of requisite, such as require_in, that have no effect."`
	GlobalStateConditions any `salt:"global_state_conditions" doc:"Compound targets, by state function, module or *, of which the minion must match one for such a state to run."`
}
