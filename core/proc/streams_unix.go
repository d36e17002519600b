//go:build unix

package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// linger is how long output is still awaited after the command has exited,
	// from helpers such as the tee in "exec > >(tee log)".
	linger = 250 * time.Millisecond
	// maxPipeSize is the most that Linux lets a pipe hold by default.
	maxPipeSize = 1 << 20
)

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// streams is the pipes to one command and the goroutines that serve them.
type streams struct {
	cmd     *Cmd
	ours    []*os.File
	theirs  []*os.File
	input   *os.File
	outputs []*output

	stdout, stderr capture
	room           atomic.Int64 // bytes still to be captured; negative once cut

	failed  chan error // has room for an error from each output
	copying sync.WaitGroup
}

// output is one pipe from the command.
type output struct {
	pipe  *os.File
	dst   io.Writer
	ended bool // every writer has closed it
	err   error
}

// capture keeps what it is given while there is room.
type capture struct {
	data []byte
	room *atomic.Int64
}

func (c *capture) Write(p []byte) (int, error) {
	n := int64(len(p))
	if room := c.room.Add(-n) + n; room > 0 {
		c.data = append(c.data, p[:min(n, room)]...)
	}
	return len(p), nil
}

// connect gives cmd its pipes. The caller closes the result even on an error.
func connect(cmd *exec.Cmd, c *Cmd) (*streams, error) {
	s := &streams{cmd: c, failed: make(chan error, 2)}
	s.stdout.room, s.stderr.room = &s.room, &s.room
	s.room.Store(DefaultMaxOutput)
	if c.MaxOutput > 0 {
		s.room.Store(int64(c.MaxOutput))
	}
	if len(c.Stdin) > 0 {
		r, w, err := s.pipe()
		if err != nil {
			return s, err
		}
		s.ours, s.theirs = append(s.ours, w), append(s.theirs, r)
		cmd.Stdin, s.input = r, w
	}
	var err error
	cmd.Stdout, err = s.pipeTo(c.Stdout, &s.stdout)
	cmd.Stderr = cmd.Stdout
	if err == nil && !c.MergeStderr {
		cmd.Stderr, err = s.pipeTo(c.Stderr, &s.stderr)
	}
	return s, err
}

func (s *streams) pipe() (r, w *os.File, err error) {
	r, w, err = os.Pipe()
	if user := s.cmd.User; err == nil && user != nil {
		// Only a pipe's owner can open it again as /dev/stdout. Where the system
		// refuses the change, the descriptors themselves still work.
		_ = r.Chown(int(user.UID), int(user.GID))
	}
	return r, w, err
}

// pipeTo returns a pipe that leads to dst or, if that is nil, to kept.
func (s *streams) pipeTo(dst io.Writer, kept *capture) (*os.File, error) {
	if dst == nil {
		dst = kept
	}
	r, w, err := s.pipe()
	if err != nil {
		return nil, err
	}
	s.ours, s.theirs = append(s.ours, r), append(s.theirs, w)
	s.outputs = append(s.outputs, &output{pipe: r, dst: dst})
	return w, nil
}

// start begins copying, once the command has its ends of the pipes.
func (s *streams) start() {
	closeAll(s.theirs)
	if s.input != nil {
		s.copying.Go(func() {
			_, _ = s.input.Write(s.cmd.Stdin) // a command need not read its input
			s.input.Close()
		})
	}
	for _, o := range s.outputs {
		s.copying.Go(func() {
			if o.err = o.copy(); o.err != nil {
				s.failed <- o.err
			}
		})
	}
}

// finish collects the last output of a command that has ended, and gives away
// any pipe that a daemon still holds.
func (s *streams) finish() error {
	if s.input != nil {
		s.input.Close()
	}
	var errs []error
	for _, o := range s.outputs {
		errs = append(errs, o.pipe.SetReadDeadline(time.Now().Add(linger)))
	}
	s.copying.Wait()
	for _, o := range s.outputs {
		errs = append(errs, o.err)
		if !o.ended && o.err == nil {
			errs = append(errs, discard(o.pipe, s.cmd.User))
		}
	}
	return errors.Join(errs...)
}

func (s *streams) close() {
	closeAll(s.theirs)
	closeAll(s.ours)
	s.copying.Wait()
}

func closeAll(files []*os.File) {
	for _, f := range files {
		f.Close()
	}
}

// copy forwards output until the pipe ends or its deadline passes.
func (o *output) copy() error {
	buf := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buf)
	for {
		n, err := o.pipe.Read(buf[:])
		switch {
		case errors.Is(err, io.EOF):
			o.ended = true
			return nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return o.copyRest(buf[:])
		case err != nil:
			return err
		}
		if err := o.forward(buf[:n]); err != nil {
			return err
		}
	}
}

// copyRest forwards what the pipe holds, without waiting for more. A slow
// destination thus loses nothing that the command wrote before it exited, and a
// daemon that writes without pause cannot keep it going.
func (o *output) copyRest(buf []byte) error {
	raw, err := o.pipe.SyscallConn()
	for total := 0; err == nil && total <= maxPipeSize; {
		var n int
		var readErr error
		err = raw.Control(func(fd uintptr) { n, readErr = syscall.Read(int(fd), buf) })
		switch {
		case err != nil, errors.Is(readErr, syscall.EAGAIN):
			return err
		case readErr != nil:
			return readErr
		case n == 0:
			o.ended = true
			return nil
		}
		total += n
		err = o.forward(buf[:n])
	}
	return err
}

func (o *output) forward(p []byte) error {
	if _, err := o.dst.Write(p); err != nil {
		return fmt.Errorf("passing on a command's output: %w", err)
	}
	return nil
}

// discard hands pipe to a cat that is no child of this process, and so needs no
// owner here and survives a restart as the daemon does.
func discard(pipe *os.File, user *Credential) error {
	cmd := &exec.Cmd{
		Path:        shell,
		Args:        []string{"sh", "-c", "command -v cat && { cat <&3 3<&- & }"},
		Dir:         "/",
		Env:         []string{"PATH=" + defaultPath + ":" + os.Getenv("PATH")},
		ExtraFiles:  []*os.File{pipe},
		SysProcAttr: attributes(user),
	}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("starting cat to discard the output of a command's daemon: %w", err)
	}
	return nil
}
