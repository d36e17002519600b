package load

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/brine/brine/conformance/fleet"
)

// afterlife is how long children that have been signalled may take to go.
const afterlife = 5 * time.Second

// An Exit ends a daemon and checks what it leaves. It then removes that, so each
// check is of one exit.
type Exit struct {
	*fleet.Daemon
	Sockets string // the folder of its Unix sockets, if it has any
}

// Signal ends the running daemon. Its job's processes must end with it.
func (e Exit) Signal(ctx context.Context, sig syscall.Signal, job []int) error {
	if e.Process() == nil {
		return errors.New("it was never started")
	}
	_, missing := os.Stat(e.pidFile())
	sent := e.Process().Signal(sig)
	_, err := e.await(ctx, job, "")
	return errors.Join(missing, sent, err)
}

// FailStart starts a daemon that must give up. A socket at held is not its own.
func (e Exit) FailStart(ctx context.Context, held string) error {
	if err := e.Start(); err != nil {
		return err
	}
	code, err := e.await(ctx, nil, held)
	if code == 0 {
		err = errors.Join(errors.New("it did not exit with an error"), err)
	}
	return err
}

func (e Exit) pidFile() string { return filepath.Join(e.Dir, "var/run/salt-"+e.Role()+".pid") }

func (e Exit) await(ctx context.Context, job []int, held string) (code int, err error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	p := e.Process()
	code, err = p.Wait(limited)
	p.Kill()
	limited, cancel = context.WithTimeout(ctx, afterlife)
	defer cancel()
	var left []int
	err = errors.Join(err, fleet.Wait(limited, "its children to end", func(context.Context) (err error) {
		if left, err = survivors(p.PID, job); len(left) > 0 {
			return fmt.Errorf("%d are left", len(left))
		}
		return err
	}))
	for _, pid := range left {
		_ = syscall.Kill(pid, syscall.SIGKILL) // fails only if it has just ended
	}
	return code, errors.Join(err, e.removeFiles(held))
}

// survivors lists the live processes that are in a session or among those named.
func survivors(session int, named []int) (pids []int, err error) {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, notProcess := strconv.Atoi(entry.Name())
		if notProcess != nil {
			continue
		}
		if sid, _ := unix.Getsid(pid); sid != session && !slices.Contains(named, pid) {
			continue
		}
		// An orphan that has ended has no command line, and is for init to reap.
		if command, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline"); len(command) > 0 {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// removeFiles fails if there was a pid file or a socket to remove.
func (e Exit) removeFiles(held string) error {
	var left []string
	paths := []string{e.pidFile()}
	entries, _ := os.ReadDir(e.Sockets) // with no folder there are no sockets
	for _, entry := range entries {
		if path := filepath.Join(e.Sockets, entry.Name()); entry.Type() == fs.ModeSocket && path != held {
			paths = append(paths, path)
		}
	}
	for _, path := range paths {
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			left = append(left, filepath.Base(path))
		}
	}
	if len(left) > 0 {
		return fmt.Errorf("it left %s", strings.Join(left, ", "))
	}
	return nil
}

// TakePIDs waits for a job to leave the file pids in a daemon's folder, and removes it.
func TakePIDs(ctx context.Context, d *fleet.Daemon) (pids []int, err error) {
	path := filepath.Join(d.Dir, "pids")
	var text []byte
	err = d.Wait(ctx, "a job's children", func(context.Context) (err error) {
		text, err = os.ReadFile(path)
		return err
	})
	if err != nil {
		return nil, err
	}
	for word := range strings.FieldsSeq(string(text)) {
		pid, err := strconv.Atoi(word)
		if err != nil {
			return nil, err
		}
		pids = append(pids, pid)
	}
	return pids, os.Remove(path)
}
