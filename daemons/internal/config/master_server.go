package config

import "time"

// MasterServer says how the master serves its minions.
type MasterServer struct {
	Interface      string        `salt:"interface" default:"0.0.0.0" doc:"Address to listen on."`
	RetPort        int           `salt:"ret_port" default:"4506" min:"0" max:"65535" doc:"Port on which minions sign in, ask and return."`
	WorkerThreads  int           `salt:"worker_threads" default:"5" min:"1" max:"10000" doc:"Requests of one kind that are handled at once."`
	MaxOpenFiles   int           `salt:"max_open_files" default:"100000" min:"0" doc:"Descriptors to ask the system for at start-up."`
	LoopInterval   time.Duration `salt:"loop_interval" default:"60" min:"0.001" doc:"Time between rounds of upkeep."`
	PresenceEvents bool          `salt:"presence_events" default:"false" doc:"Fire events that list the connected minions."`
}
