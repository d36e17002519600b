package pyhost

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/brine/brine/core/proc"
	"github.com/brine/brine/framing/value"
)

// exitGrace is how long a child that has been told to end may take.
const exitGrace = 2 * time.Second

type sent struct {
	opts, grains, pillar *value.Map
	optsLine             []byte // since a run changes its settings in place; nil at first
	environ              []string
}

// child is one Python process. One goroutine at a time talks to it.
type child struct {
	host *Host
	to   *os.File
	from *bufio.Scanner

	kill  context.CancelCauseFunc
	ended chan struct{}
	fate  error // why it ended; set before ended is closed
	// dismissed says that it was told to end between calls. What it has started
	// is then meant to stay, as a command's daemon is.
	dismissed atomic.Bool
	spent     atomic.Int64 // bytes of output in the outermost call

	// What it has been sent, which need not be sent again.
	sent
}

// start starts a child, which holds one of the host's slots until it has ended.
// The caller has taken that slot, and must stop the child.
func (h *Host) start(w *World) (_ *child, err error) {
	defer func() {
		if err != nil {
			<-h.slots
		}
	}()
	path, err := interpreter(h.cfg)
	if err != nil {
		return nil, err
	}
	theirIn, ourOut, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	ourIn, theirOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, theirIn.Close(), ourOut.Close())
	}
	closeTheirs := func(int) { theirIn.Close(); theirOut.Close() }
	ctx, kill := context.WithCancelCause(context.Background())
	c := &child{host: h, to: ourOut, from: bufio.NewScanner(ourIn), kill: kill, ended: make(chan struct{})}
	c.from.Buffer(nil, h.cfg.MaxRequestSize)
	c.environ = environ(w)
	stderr := &complaints{child: c}
	cmd := proc.Cmd{
		Args: command(path, bootstrap), Env: c.environ, Files: []*os.File{theirIn, theirOut},
		Stdout: h.Stdout, Stderr: stderr, OnStart: closeTheirs, Sweep: func() bool { return !c.dismissed.Load() },
	}
	if cmd.Stdout == nil {
		cmd.Stdout = printed{c}
	}
	go func() {
		res, err := proc.Run(ctx, cmd)
		res.Stderr = stderr.last
		c.fate = fateOf(ctx, path, res, err)
		if len(res.Stderr) > 0 {
			h.log.Warn("Python wrote to its standard error", "text", readable(res.Stderr))
		}
		// A process that it forked may still hold the other ends.
		closeTheirs(0)
		ourIn.Close()
		ourOut.Close()
		kill(nil)
		<-h.slots
		close(c.ended)
	}()
	return c, nil
}

func environ(w *World) (entries []string) {
	if w.Environ == nil {
		entries = os.Environ()
	} else {
		for name, text := range w.Environ() {
			entries = append(entries, name+"="+text)
		}
	}
	kept := make([]string, 0, len(entries))
	for _, entry := range entries {
		if !strings.HasPrefix(entry, "NOTIFY_SOCKET=") { // or the child could speak for the daemon's unit
			kept = append(kept, entry)
		}
	}
	slices.Sort(kept)
	return kept
}

func fateOf(ctx context.Context, path string, res proc.Result, err error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("cannot run %s: %w", path, err)
	}
	how := fmt.Sprintf("exited with status %d", res.ExitCode)
	if res.ExitCode < 0 {
		how = fmt.Sprintf("was ended by signal %d", -res.ExitCode)
	}
	return errors.New(strings.TrimSuffix(fmt.Sprintf("the Python process %s before it answered: %s", how, readable(res.Stderr)), ": "))
}

func (c *child) alive() bool {
	select {
	case <-c.ended:
		return false
	default:
		return true
	}
}

// dismiss ends a child that has no call in progress.
func (c *child) dismiss() {
	c.dismissed.Store(true)
	_ = c.stop() // no call is left to be told why
}

// stop tells the child to end, kills it if it does not, and returns why it ended.
func (c *child) stop() error {
	c.to.Close()
	select {
	case <-c.ended:
	case <-time.After(exitGrace):
		c.kill(errors.New("the Python process stopped answering"))
		<-c.ended
	}
	return c.fate
}

// exchange sends lines, and returns the next message. After an error the child has ended.
func (c *child) exchange(lines []byte) (*value.Map, error) {
	if len(lines) > 0 {
		if _, err := c.to.Write(lines); err != nil {
			return nil, c.stop()
		}
	}
	var m *value.Map
	err := io.EOF
	if c.from.Scan() {
		m, err = decode(c.from.Bytes())
	}
	switch {
	case errors.Is(c.from.Err(), bufio.ErrTooLong):
		c.kill(fmt.Errorf("the Python process sent more than max_request_size, which is %d bytes", c.host.cfg.MaxRequestSize))
	case err == nil:
		return m, nil
	case !errors.Is(err, io.EOF) && c.from.Err() == nil:
		c.kill(fmt.Errorf("the Python process sent what cannot be read: %w", err))
	}
	return nil, c.stop()
}
