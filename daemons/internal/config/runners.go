package config

// MasterRunners says how runners are kept and bounded.
type MasterRunners struct {
	RunnerReturns bool `salt:"runner_returns" default:"true" doc:"Store each run of a runner as a job."`
	RunnerWorkers int  `salt:"runner_workers" default:"32" min:"1" max:"10000" doc:"Runners that the master runs at once for its clients. Up to 1,024 more wait, and the next is refused."`
}
