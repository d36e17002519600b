package daemon

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/brine/brine/core/proc"
	"github.com/brine/brine/daemons/internal/config"
)

const (
	detachTimeout = time.Minute
	detachPoll    = 10 * time.Millisecond
)

// detach starts this program again in a session of its own, since a Go process
// cannot fork. It returns once the pid file names the new process.
func detach(ctx context.Context, flags *Flags, c *config.Common) error {
	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("finding this program: %w", err)
	}
	args := []string{flags.Name()}
	flags.Visit(func(f *pflag.Flag) {
		if f.Name != "daemon" {
			args = append(args, "--"+f.Name+"="+f.Value.String())
		}
	})
	owner := proc.NewBackground(1)
	defer owner.Close()
	pid, err := owner.Start(proc.Cmd{Path: self, Args: args})
	if err != nil {
		return fmt.Errorf("detaching: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, detachTimeout)
	defer cancel()
	for !names(c.PidFile, pid) {
		if syscall.Kill(pid, 0) != nil {
			return fmt.Errorf("the daemon ended as it started; see %s, or start it without --daemon", c.LogFile)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("process %d is still starting: %w", pid, ctx.Err())
		case <-time.After(detachPoll):
		}
	}
	return nil
}

// names reports whether the pid file at path holds pid.
func names(path string, pid int) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return readPid(file) == pid
}
