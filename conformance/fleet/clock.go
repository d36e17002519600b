package fleet

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

//go:embed shim/clock.c
var clockSource string

// A Clock is the wall clock of one Brine daemon and its commands. Their monotonic
// clock, the times of files and the host's own clock stay as they are.
type Clock struct{ shared []byte }

// Clock gives the daemon a clock of its own, from its next start. It compiles a
// library with cc and preloads it, so the program needs no hook.
func (d *Daemon) Clock(ctx context.Context) (*Clock, error) {
	library, path := filepath.Join(d.Dir, "clock.so"), filepath.Join(d.Dir, "clock")
	built, err := d.fleet.Run(ctx, Command{Path: "cc", Stdin: clockSource,
		Args: []string{"-Wall", "-Werror", "-shared", "-fPIC", "-Wl,-z,now", "-o", library, "-x", "c", "-"}})
	if err != nil || built.Code != 0 {
		return nil, errors.Join(err, fmt.Errorf("compiling the clock: %s", built))
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const size = 8
	if err := file.Truncate(size); err != nil {
		return nil, err
	}
	c := new(Clock)
	if c.shared, err = syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED); err != nil {
		return nil, err
	}
	d.surround("env", "LD_PRELOAD="+library, "FLEET_CLOCK="+path)
	return c, d.fleet.own(c)
}

// Set puts the clock so far ahead of the host's, or behind it, in one step.
func (c *Clock) Set(ahead time.Duration) {
	(*atomic.Int64)(unsafe.Pointer(&c.shared[0])).Store(int64(ahead))
}

// Close releases the clock. The fleet calls it.
func (c *Clock) Close() error { return syscall.Munmap(c.shared) }
