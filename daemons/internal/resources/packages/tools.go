package packages

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/framing/value"
)

// tools runs a provider's programs.
type tools struct {
	host
	options
	env  *modules.Env
	arch string // the system's own, in the provider's terms
	// private, unless empty, is a folder for indexes and caches, so that a test
	// run can refresh them and leave the system's alone.
	private string
	// previewed is set once the private indexes have been refreshed in this run.
	previewed *atomic.Bool
	// failHard makes a refresh fail if any repository cannot be reached.
	failHard bool
}

// refusal is a package manager's failure, in its own words.
type refusal struct{ modules.Output }

func (r refusal) Error() string {
	if text := either(r.Stderr != "", r.Stderr, r.Stdout); text != "" {
		return text
	}
	return fmt.Sprintf("the package manager exited with %d", r.Code)
}

// run returns the standard output of a program that must succeed.
func (t tools) run(ctx context.Context, p modules.Program) (string, error) {
	out, err := t.env.Exec(ctx, p)
	if err == nil && out.Code != 0 {
		err = refusal{out}
	}
	return out.Stdout, err
}

func (t tools) read(ctx context.Context, args ...string) (string, error) {
	return t.run(ctx, modules.Program{Args: args})
}

// transactionGrace is how long a package manager may go on after its job is killed.
const transactionGrace = 10 * time.Minute

// transact runs a program that changes packages. Killed half way it would leave
// them broken, so it gets time to finish and, under systemd, a scope of its
// own, which outlives the minion's unit when a package restarts that.
func (t tools) transact(ctx context.Context, p modules.Program) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if t.scoped(ctx) {
		p.Args = append([]string{"systemd-run", "--scope", "--quiet", "--description=Package changes by salt-minion"}, p.Args...)
	}
	for name, val := range t.Env.All() {
		if _, ours := p.Env[value.Str(name)]; !ours {
			p.Env[value.Str(name)] = value.Str(val)
		}
	}
	patient, kill := context.WithCancel(context.WithoutCancel(ctx))
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer kill()
	watcher.Go(func() {
		select {
		case <-ctx.Done():
			_ = sleep(patient, transactionGrace) // an error means that it finished
			kill()
		case <-patient.Done():
		}
	})
	return t.run(patient, p)
}

func (t tools) scoped(ctx context.Context) bool {
	if _, err := os.Stat(t.path("run/systemd/system")); err != nil || !onPath("systemd-run") {
		return false
	}
	wanted, err := t.env.Funcs.Call(ctx, t.env, "config.get", []any{"systemd.scope", true}, nil)
	return err != nil || value.Truthy(wanted)
}

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

// withSuffix returns a path to a file that ends as a package manager needs it
// to, which the file of a URL with a query does not. done removes any link.
func withSuffix(file, suffix string) (path string, done func(), err error) {
	if strings.HasSuffix(file, suffix) {
		return file, func() {}, nil
	}
	dir, err := os.MkdirTemp("", "package")
	if err != nil {
		return "", nil, err
	}
	path, done = filepath.Join(dir, "package"+suffix), func() { _ = os.RemoveAll(dir) }
	if err := os.Symlink(file, path); err != nil {
		done()
		return "", nil, err
	}
	return path, done, nil
}
