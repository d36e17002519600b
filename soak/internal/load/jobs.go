package load

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/core/event"
)

// Jobs runs an operator's commands on a master, and checks what they print.
type Jobs struct {
	Master  *fleet.Master
	Minions []string // the ids of all its minions, in order
	// Python says that they are Python Salt's, which report no failure at a timeout.
	Python bool
}

// A Loop is a command that is worth repeating.
type Loop struct {
	Name     string
	Interval time.Duration
	Step     func(context.Context) error
}

// Loops returns the everyday commands of a busy site.
func (j Jobs) Loops() []Loop {
	return []Loop{
		{"test.ping", 500 * time.Millisecond, j.Ping},
		{"cmd.run", time.Second, j.command},
		{"cmd.run that times out", 2 * time.Second, j.TimeOut},
		{"grains.items", time.Second, j.grains},
		{"event.send", time.Second, j.sendEvent},
		{"jobs found in the cache", 2 * time.Second, j.store},
		{"manage.status", time.Second, j.status},
		{"salt-key -L", time.Second, j.keys},
	}
}

// Salt runs a function on every minion, and fails unless the command exits with
// code and each minion's return passes check.
func (j Jobs) Salt(ctx context.Context, code int, check func(id string, ret any) bool, args ...string) error {
	var returns map[string]any
	if err := j.run(ctx, code, &returns, "salt", append([]string{"*"}, args...)...); err != nil {
		return err
	}
	for _, id := range j.Minions {
		if !check(id, returns[id]) {
			return fmt.Errorf("%s returned %.500s", id, fmt.Sprint(returns[id]))
		}
	}
	if len(returns) != len(j.Minions) {
		return fmt.Errorf("%d returns came from %d minions", len(returns), len(j.Minions))
	}
	return nil
}

func (j Jobs) run(ctx context.Context, code int, output any, program string, args ...string) error {
	r, err := j.Master.Run(ctx, program, append([]string{"--out=json"}, args...)...)
	if err != nil {
		return err
	}
	if r.Code != code {
		return fmt.Errorf("%s: %.1000s", program, r)
	}
	return r.JSON(output)
}

func isTrue(_ string, ret any) bool { return ret == true }

// Ping fails unless every minion answers.
func (j Jobs) Ping(ctx context.Context) error { return j.Salt(ctx, 0, isTrue, "test.ping") }

func (j Jobs) command(ctx context.Context) error {
	return j.Salt(ctx, 0, func(_ string, ret any) bool {
		text, _ := ret.(string)
		return strings.Count(text, "\n") == 1999 && strings.HasSuffix(text, "\n2000")
	}, "cmd.run", "seq 2000")
}

func (j Jobs) grains(ctx context.Context) error {
	return j.Salt(ctx, 0, func(id string, ret any) bool {
		grains, _ := ret.(map[string]any)
		return grains["id"] == id && grains["kernel"] == "Linux"
	}, "grains.items")
}

// TimeOut runs a shell past its timeout. It looks for the shell's background children
// by their ids, since an orphan has left the process tree that is sampled.
func (j Jobs) TimeOut(ctx context.Context) error {
	dir, err := os.MkdirTemp(j.Master.Dir, "pids")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	code := 1
	if j.Python {
		code = 0
	}
	err = j.Salt(ctx, code, func(_ string, ret any) bool {
		return strings.Contains(fmt.Sprint(ret), "Timed out after 1 seconds")
	}, "cmd.run", "sleep 600 & echo $! >>pids; sleep 600 & echo $! >>pids; wait", "timeout=1", "cwd="+dir)
	if err != nil {
		return err
	}
	pids, err := os.ReadFile(filepath.Join(dir, "pids"))
	if err != nil {
		return err
	}
	for _, pid := range strings.Fields(string(pids)) {
		if command, _ := os.ReadFile("/proc/" + pid + "/cmdline"); string(command) == "sleep\x00600\x00" {
			return fmt.Errorf("process %s outlived the command that started it", pid)
		}
	}
	return nil
}

// sendEvent also waits for each minion's event on the master's bus.
func (j Jobs) sendEvent(ctx context.Context) error {
	pub, _ := event.MasterPaths(j.Master.SockDir)
	listener, err := event.Dial(ctx, pub)
	if err != nil {
		return err
	}
	defer listener.Close()
	tag := fmt.Sprint("soak/sent/", time.Now().UnixNano())
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	heard := make(chan error)
	go func() { heard <- j.hear(ctx, listener, tag) }()
	if err = j.Salt(ctx, 0, isTrue, "event.send", tag); err != nil {
		cancel()
	}
	return errors.Join(err, <-heard)
}

func (j Jobs) hear(ctx context.Context, listener *event.Listener, tag string) error {
	for silent := slices.Clone(j.Minions); len(silent) > 0; {
		packed, err := listener.Next(ctx)
		if err != nil {
			return fmt.Errorf("no event from %v: %w", silent, err)
		}
		if packed.Tag != tag {
			continue
		}
		e, err := packed.Decode()
		if err != nil {
			return err
		}
		silent = slices.DeleteFunc(silent, func(id string) bool { return id == e.Data.Text("id") })
	}
	return nil
}

// Stored returns what the master's job cache holds for a job, by minion.
func (j Jobs) Stored(ctx context.Context, jid string) (returns map[string]any, err error) {
	err = j.run(ctx, 0, &returns, "salt-run", "jobs.lookup_jid", jid)
	return returns, err
}

// store starts a job that nobody waits for, whose returns must all reach the cache.
func (j Jobs) store(ctx context.Context) error {
	r, err := j.Master.Run(ctx, "salt", "--async", "*", "test.ping")
	if err != nil {
		return err
	}
	_, jid, found := strings.Cut(strings.TrimSpace(r.Stdout), "job ID: ")
	if !found {
		return fmt.Errorf("salt: %.1000s", r)
	}
	want := map[string]any{}
	for _, id := range j.Minions {
		want[id] = true
	}
	return fleet.Wait(ctx, "the returns of "+jid, func(ctx context.Context) error {
		returns, err := j.Stored(ctx, jid)
		return errors.Join(err, expect("jobs.lookup_jid", returns, want))
	})
}

func (j Jobs) status(ctx context.Context) error {
	return j.listsAll(ctx, "up", "salt-run", "manage.status")
}

func (j Jobs) keys(ctx context.Context) error { return j.listsAll(ctx, "minions", "salt-key", "-L") }

func (j Jobs) listsAll(ctx context.Context, heading, program string, args ...string) error {
	var lists map[string][]string
	if err := j.run(ctx, 0, &lists, program, args...); err != nil {
		return err
	}
	if !slices.Equal(lists[heading], j.Minions) {
		return fmt.Errorf("%s printed %v", program, lists)
	}
	return nil
}
