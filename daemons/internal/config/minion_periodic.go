package config

import (
	"time"

	"github.com/brine/brine/framing/value"
)

// MinionPeriodic says what a minion does of its own accord: scheduled jobs, mine updates and beacons.
type MinionPeriodic struct {
	Schedule               *value.Map `salt:"schedule" default:"{}" doc:"Functions to run at intervals or set times, by the name of the entry. The pillar's schedule adds to it."`
	SchedulerBeforeConnect bool       `salt:"scheduler_before_connect" default:"false" doc:"Start the schedule without waiting for a master and its pillar."`

	MineEnabled   bool          `salt:"mine_enabled" default:"true" doc:"Update the mine on connecting to a master, and every mine_interval."`
	MineFunctions any           `salt:"mine_functions" doc:"Functions whose results go to the mine. The pillar's mine_functions adds to it."`
	MineInterval  time.Duration `salt:"mine_interval" default:"60" unit:"m" min:"0.001" doc:"Time between updates of the mine."`
	MineReturnJob bool          `salt:"mine_return_job" default:"false" doc:"Report each of those updates to the master as a job."`

	Beacons              *value.Map    `salt:"beacons" default:"{}" doc:"What to watch and send events about, by the name of the beacon. The pillar's beacons adds to it."`
	BeaconsBeforeConnect bool          `salt:"beacons_before_connect" default:"false" doc:"Start the beacons without waiting for a master and its pillar."`
	DisableBeacons       []string      `salt:"disable_beacons" doc:"Kinds of beacon that may not run."`
	LoopInterval         time.Duration `salt:"loop_interval" default:"1" min:"0.01" doc:"Interval of a beacon that has none of its own."`
}

// finish leaves mine_functions out unless it is set, or config.get would never
// go on to the pillar's.
func (p *MinionPeriodic) finish(l *loader) error {
	if p.MineFunctions == nil {
		l.opts.Delete("mine_functions")
	}
	return nil
}
