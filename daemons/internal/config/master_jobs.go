package config

import "time"

// MasterJobs says what the master keeps of jobs and minions, and how jobs are shown.
type MasterJobs struct {
	JobCache bool `salt:"job_cache" default:"true" doc:"Store the returns of jobs."`
	// KeepJobsSeconds is the time to go by, whichever of the two settings gave it.
	KeepJobsSeconds       time.Duration `salt:"keep_jobs_seconds" default:"86400" doc:"Time for which jobs are kept. 0 is for ever."` //nolint:staticcheck // named after the setting
	KeepJobs              time.Duration `salt:"keep_jobs" default:"24" unit:"h" doc:"Older form of keep_jobs_seconds, used while that has its default."`
	MinionDataCache       bool          `salt:"minion_data_cache" default:"true" doc:"Store each minion's grains and pillar, for targeting."`
	MinionDataCacheEvents bool          `salt:"minion_data_cache_events" default:"true" doc:"Fire an event when that data is refreshed."`
	PreserveMinionCache   bool          `salt:"preserve_minion_cache" default:"false" doc:"Keep a minion's data after its key is deleted."`
	GatherJobTimeout      time.Duration `salt:"gather_job_timeout" default:"10" doc:"Time that a command waits to hear whether a minion is still working."`
	UniqueJID             bool          `salt:"unique_jid" default:"false" doc:"Add the process id to each job id."`
	CLISummary            bool          `salt:"cli_summary" default:"false" doc:"End a command's output with counts of the minions."`
	ShowTimeout           bool          `salt:"show_timeout" default:"true" doc:"Name the minions that did not return."`
	ShowJID               bool          `salt:"show_jid" default:"false" doc:"Print each job's id."`
}

func (j *MasterJobs) finish(*loader) error {
	if j.KeepJobsSeconds == 24*time.Hour {
		j.KeepJobsSeconds = j.KeepJobs
	}
	return nil
}
