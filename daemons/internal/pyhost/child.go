package pyhost

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/brine/brine/core/proc"
	"github.com/brine/brine/framing/value"
)

const (
	// exitGrace is how long a child that has been told to end may take.
	exitGrace = 2 * time.Second
	// maxStderr bounds what is kept of a child's standard error, and maxQuoted
	// what an error quotes of that.
	maxStderr = 64 << 10
	maxQuoted = 2 << 10
)

type sent struct {
	opts, grains, pillar *value.Map
	optsLine             []byte // since a run changes its settings in place; nil at first
}

// child is one Python process. One goroutine at a time talks to it.
type child struct {
	host *Host
	to   *os.File
	from *bufio.Scanner

	kill  context.CancelCauseFunc
	ended chan struct{}
	fate  error // why it ended; set before ended is closed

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
	cmd := proc.Cmd{
		Args: []string{path, "-B", "-c", bootstrap}, Env: environ(w), Files: []*os.File{theirIn, theirOut},
		Stdout: h.Stdout, MaxOutput: maxStderr, OnStart: closeTheirs,
	}
	if cmd.Stdout == nil {
		cmd.Stdout = printed{h.log}
	}
	ctx, kill := context.WithCancelCause(context.Background())
	c := &child{host: h, to: ourOut, from: bufio.NewScanner(ourIn), kill: kill, ended: make(chan struct{})}
	c.from.Buffer(nil, h.cfg.MaxRequestSize)
	go func() {
		res, err := proc.Run(ctx, cmd)
		c.fate = fateOf(ctx, path, res, err)
		if len(res.Stderr) > 0 {
			h.log.Warn("Python wrote to its standard error", "text", tail(res.Stderr))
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
	return kept
}

func fateOf(ctx context.Context, path string, res proc.Result, err error) error {
	switch {
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("cannot run %s: %w", path, err)
	}
	how := fmt.Sprintf("exited with status %d", res.ExitCode)
	if res.ExitCode < 0 {
		how = fmt.Sprintf("was ended by signal %d", -res.ExitCode)
	}
	return errors.New(strings.TrimSuffix(fmt.Sprintf("the Python process %s before it answered: %s", how, tail(res.Stderr)), ": "))
}

func tail(text []byte) string {
	return strings.ToValidUTF8(string(bytes.TrimSpace(text[max(len(text)-maxQuoted, 0):])), "")
}

// printed logs a child's standard output.
type printed struct{ log *slog.Logger }

func (p printed) Write(text []byte) (int, error) {
	p.log.Info("Python printed", "text", string(bytes.TrimSpace(text)))
	return len(text), nil
}

func (c *child) alive() bool {
	select {
	case <-c.ended:
		return false
	default:
		return true
	}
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
