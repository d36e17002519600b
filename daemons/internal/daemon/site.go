package daemon

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/link"
	"github.com/brine/brine/daemons/internal/logging"
)

// A site is what a daemon has claimed on its host.
type site struct {
	pid     *pidFile
	account *account // nil if the daemon stays who it is
	// warnings wait for the log, which must not be opened with root's rights.
	warnings []error
}

// prepare does what may need root. The caller must release the pid file.
func prepare(name string, c *config.Common) (*site, error) {
	account, err := accountToBecome(c.User)
	if err != nil {
		return nil, err
	}
	pid, err := lockPidFile(c.PidFile, name)
	if err != nil {
		return nil, err
	}
	s := &site{pid: pid, account: account}
	s.warn(c.CacheID())
	if account != nil {
		s.warn(account.provide(c))
	}
	return s, nil
}

func (s *site) warn(err error) {
	if err != nil {
		s.warnings = append(s.warnings, err)
	}
}

// enter makes this process the daemon, and then announces it.
func (s *site) enter(cfg Config, log *logging.Log) error {
	if master, ok := cfg.(*config.Master); ok {
		s.warn(raiseOpenFiles(master.MaxOpenFiles, master.MaxConnections))
	}
	if s.account != nil {
		if err := s.account.become(); err != nil {
			return err
		}
	}
	if err := errors.Join(makeFolders(cfg.Shared()), log.Open()); err != nil {
		return errors.Join(append(s.warnings, err)...)
	}
	if err := s.pid.announce(); err != nil {
		return err
	}
	for _, err := range s.warnings {
		log.Warn(err.Error())
	}
	return nil
}

// raiseOpenFiles asks for want descriptors. Go has already raised the soft limit
// to the hard one, so only a privileged process can gain more. Falling short
// matters only if it leaves too few for the connections allowed.
func raiseOpenFiles(want, connections int) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return fmt.Errorf("reading the limit on open files: %w", err)
	}
	have, n := limit.Cur, uint64(want)
	if have+1 >= n { // Go stops one short of the hard limit
		return nil
	}
	err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: n, Max: max(n, limit.Max)})
	if minions := link.Connections(connections, 2); err != nil && minions < connections {
		return fmt.Errorf("max_open_files is %d, but the system allows %d, enough for about %d minions: %w", want, have, minions, err)
	}
	return nil
}
