// Package proc starts every process that Brine runs.
//
// A command leads its own session and process group. Its folder, environment,
// umask and user are set in the child alone. When it times out or is cancelled
// it is killed with its descendants and waited for. When it exits by itself,
// whatever it left running is a daemon and is left alone.
//
// A daemon may inherit the command's output pipes. Closing them would kill it
// with SIGPIPE at its next write, and reading them would tie it to this
// process. Such a pipe is instead handed to a detached cat, which discards what
// arrives and ends when the last writer does.
package proc

import (
	"errors"
	"io"
	"os"
	"time"
)

// DefaultMaxOutput bounds captured output when [Cmd] does not.
const DefaultMaxOutput = 32 << 20

// ErrTimeout reports that a command was killed at its Timeout.
var ErrTimeout = errors.New("command timed out")

// The reasons for which a [Background] refuses a command.
var (
	ErrTooMany = errors.New("too many background commands are running")
	ErrClosed  = errors.New("background commands are no longer accepted")
)

// Cmd describes a command. No shell interprets any of it.
type Cmd struct {
	// Args holds the program's name and then its arguments.
	Args []string
	// Path is the program to run, if that is not Args[0]. A name without a slash
	// is sought in the absolute folders of the child's PATH; any other relative
	// name starts from Dir.
	Path string
	// Dir is the working folder; empty means this process's.
	Dir string
	// Env is the whole environment as KEY=value, the last of a key counting; nil
	// means this process's.
	Env []string
	// Umask, unless nil, is set by a /bin/sh that then becomes the program. The
	// program sees its full path as its name, and the shell may add PWD and drop
	// variables whose names are not identifiers.
	Umask *int
	// User, unless nil, is who the command runs as.
	User *Credential
	// Timeout, if positive, is how long the command may run.
	Timeout time.Duration

	// Stdin is the whole input. The command need not read it.
	Stdin []byte
	// Stdout, unless nil, gets standard output as it arrives, with no cap, in
	// place of Result.Stdout. A failed write kills the command. Run waits for a
	// write that blocks.
	Stdout io.Writer
	// Stderr is the same for standard error, unless that is merged.
	Stderr io.Writer
	// MergeStderr sends standard error to standard output, keeping their order.
	MergeStderr bool
	// MaxOutput caps the bytes captured from both streams together; the rest is
	// read and discarded. If not positive it is DefaultMaxOutput.
	MaxOutput int

	// Files become the descriptors from 3 on. The caller closes its own copies,
	// which it may do in OnStart.
	Files []*os.File

	// OnStart, unless nil, is called with the process id once the command runs.
	OnStart func(pid int)
	// Sweep, unless nil, is called when the command has exited by itself. If it
	// returns true, what the command left in its session is killed, as at a timeout.
	Sweep func() bool
}

// Credential is a user, a group and all supplementary groups. Only root may
// name any but its own user and group.
type Credential struct {
	UID, GID uint32
	Groups   []uint32
}

// Result is what became of a command.
type Result struct {
	PID int // 0 if it never started
	// ExitCode is the exit status or, as in Python, minus the number of the
	// signal that ended it.
	ExitCode       int
	Stdout, Stderr []byte
	Truncated      bool // output went past MaxOutput
}
