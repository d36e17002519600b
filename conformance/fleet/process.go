package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// Command is a program to run in a fleet's folder.
type Command struct {
	Path  string
	Args  []string
	Env   []string // added to this program's environment
	Stdin string
}

func (c Command) String() string { return strings.Join(append([]string{c.Path}, c.Args...), " ") }

// Process is a running or ended command. It leads its own process group.
type Process struct {
	PID int

	done chan struct{}
	code int // set before done closes
}

// Start starts c. The writers may be nil.
func (f *Fleet) Start(c Command, stdout, stderr io.Writer) (*Process, error) {
	path, err := exec.LookPath(c.Path)
	if err != nil {
		return nil, err
	}
	// prlimit sets the watchdog's tag and then becomes the program.
	cmd := exec.Command("prlimit", append([]string{"--locks=" + f.watchdog.tag + ":", "--", path}, c.Args...)...)
	cmd.Dir = f.Root
	// The grains look up the host's own name. With no attempts allowed, the C
	// library answers from /etc/hosts and asks no name server.
	cmd.Env = append(cmd.Environ(), "RES_OPTIONS=attempts:0", "PYTHONWARNINGS=ignore", "PYTHONUNBUFFERED=1")
	cmd.Env = append(cmd.Env, c.Env...)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	if c.Stdin != "" {
		cmd.Stdin = strings.NewReader(c.Stdin)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	cmd.WaitDelay = 2 * time.Second // a descendant may keep the pipes open

	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil, errClosed
	}
	p := &Process{done: make(chan struct{})}
	started := make(chan error)
	f.running.Go(func() {
		// Pdeathsig fires when the thread that forked ends, so hold on to it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err != nil {
			return
		}
		_ = cmd.Wait() // the exit code tells the outcome
		p.code = cmd.ProcessState.ExitCode()
		if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			p.code = 128 + int(status.Signal())
		}
		close(p.done)
	})
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting %s: %w", c, err)
	}
	p.PID = cmd.Process.Pid
	// Close finds a process by its tag, so the lock is held until it has one.
	for p.Running() && !hasTag(p.PID, f.watchdog.tag) {
		time.Sleep(time.Millisecond)
	}
	return p, nil
}

// hasTag also holds for a process that is gone.
func hasTag(pid int, tag string) bool {
	limits, err := os.ReadFile(fmt.Sprintf("/proc/%d/limits", pid))
	return err != nil || bytes.Contains(limits, []byte(tag))
}

// Running reports whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Wait returns the exit code, which is 128 plus the signal if one ended the process.
func (p *Process) Wait(ctx context.Context) (int, error) {
	ctx, cancel := bounded(ctx)
	defer cancel()
	select {
	case <-p.done:
		return p.code, nil
	case <-ctx.Done():
		return 0, fmt.Errorf("waiting for process %d to end: %w", p.PID, context.Cause(ctx))
	}
}

// Signal sends sig to the process alone.
func (p *Process) Signal(sig syscall.Signal) error { return p.send(p.PID, sig) }

// Kill sends SIGKILL to the process group and waits for the leader.
func (p *Process) Kill() {
	_ = p.send(-p.PID, syscall.SIGKILL) // fails only if it has ended
	<-p.done
}

func (p *Process) send(target int, sig syscall.Signal) error {
	if !p.Running() { // its id may be someone else's by now
		return os.ErrProcessDone
	}
	return syscall.Kill(target, sig)
}

// Result is what a command printed, and how it ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

func (r Result) String() string {
	return fmt.Sprintf("exit code %d\nstdout: %s\nstderr: %s", r.Code, r.Stdout, r.Stderr)
}

// JSON decodes standard output into v. Several documents are decoded into v in
// turn, so a map collects what salt prints minion by minion.
func (r Result) JSON(v any) error {
	dec := json.NewDecoder(strings.NewReader(r.Stdout))
	for first := true; ; first = false {
		if err := dec.Decode(v); errors.Is(err, io.EOF) && !first {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading JSON: %w: %s", err, r)
		}
	}
}

// Run runs c to its end, or kills it when ctx ends. An exit code other than
// zero is not an error.
func (f *Fleet) Run(ctx context.Context, c Command) (Result, error) {
	var stdout, stderr bytes.Buffer
	p, err := f.Start(c, &stdout, &stderr)
	if err != nil {
		return Result{}, err
	}
	_, err = p.Wait(ctx)
	p.Kill()
	r := Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: p.code}
	if err != nil {
		return r, fmt.Errorf("%s: %w: %s", c, err, r)
	}
	return r, nil
}
