//go:build unix && !linux

package proc

import (
	"os/exec"
	"syscall"
)

// awaitExit waits for cmd to end; reap returns what Wait did.
func awaitExit(cmd *exec.Cmd) (reap func() error) {
	err := cmd.Wait()
	return func() error { return err }
}

// killTree kills leader's process group. With no /proc to search, descendants
// in other groups are missed, and settle has nothing to wait for.
func killTree(leader int) (settle func()) {
	_ = syscall.Kill(-leader, syscall.SIGKILL) // fails only if the group has gone
	return func() {}
}
