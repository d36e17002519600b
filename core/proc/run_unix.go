//go:build unix

package proc

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
)

// Run runs a command to its end. An exit status other than zero is not an
// error. If the command was killed for its Timeout the error is ErrTimeout, and
// if for ctx it is ctx's error; the Result then holds the output so far. A
// program that cannot be found gives an *exec.Error.
//
// Run does not return before the command has ended, so one that cannot be
// killed, such as a setuid program under an unprivileged caller, outlasts both.
func Run(ctx context.Context, c Cmd) (Result, error) {
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	cmd, err := c.command()
	if err != nil {
		return Result{}, err
	}
	streams, err := connect(cmd, &c)
	defer streams.close()
	if err != nil {
		return Result{}, err
	}
	if err := cmd.Start(); err != nil {
		return Result{}, err
	}
	streams.start()
	err = supervise(ctx, cmd, &c, streams.failed)
	if streamErr := streams.finish(); err == nil {
		err = streamErr
	}
	return Result{
		PID:       cmd.Process.Pid,
		ExitCode:  exitCode(cmd),
		Stdout:    streams.stdout.data,
		Stderr:    streams.stderr.data,
		Truncated: streams.room.Load() < 0,
	}, err
}

// supervise waits for cmd, kills it if there is a reason to, and reaps it.
func supervise(ctx context.Context, cmd *exec.Cmd, c *Cmd, failed <-chan error) (err error) {
	limited := ctx
	if c.Timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, c.Timeout)
		defer cancel()
	}
	var reap func() error
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		reap = awaitExit(cmd)
	}()
	// Deferred, so that not even a panic in OnStart leaves the child behind.
	defer func() {
		select {
		case <-exited:
			if err = nil; c.Sweep != nil && c.Sweep() {
				settle := killTree(cmd.Process.Pid)
				defer settle()
			}
		default:
			settle := killTree(cmd.Process.Pid)
			defer settle()
			<-exited
		}
		if reapErr := reap(); err == nil && cmd.ProcessState == nil {
			err = fmt.Errorf("waiting for %s: %w", c.Args[0], reapErr)
		}
	}()
	if c.OnStart != nil {
		c.OnStart(cmd.Process.Pid)
	}
	select {
	case <-exited:
		return nil
	case err := <-failed:
		return err
	case <-limited.Done():
		if err := ctx.Err(); err != nil {
			return err
		}
		return ErrTimeout
	}
}

func exitCode(cmd *exec.Cmd) int {
	if cmd.ProcessState == nil {
		return -1
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return -int(status.Signal())
	}
	return cmd.ProcessState.ExitCode()
}

// collect reaps pid if it has ended, and reports whether it is no longer a
// child of this process.
func collect(pid int) bool {
	got, err := syscall.Wait4(pid, nil, syscall.WNOHANG, nil)
	return got == pid || errors.Is(err, syscall.ECHILD)
}
