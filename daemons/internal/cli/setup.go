package cli

import (
	"io"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/daemons/internal/logging"
)

// LoadMaster returns the master's settings and a command's log, which the caller
// must Close. The master's log file is left to the master.
func LoadMaster(flags *daemon.Flags, stderr io.Writer) (*config.Master, *logging.Log, error) {
	cfg, err := config.LoadMaster(flags.ConfigDir, flags.Overrides())
	if err != nil {
		return nil, nil, err
	}
	common := cfg.Common
	if !flags.Changed("log-file") {
		common.LogFile = ""
	}
	log, err := daemon.NewLog(&common, stderr)
	return cfg, log, err
}
