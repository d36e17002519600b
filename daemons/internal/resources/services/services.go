// Package services manages system services, through systemd or init scripts.
package services

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
)

// Functions returns the execution modules.
func Functions() []module.Module[*modules.Env] { return host("/").functions() }

// States returns the state modules.
func States() []state.Module { return host("/").states() }

// host is the folder that holds the system's etc and run.
type host string

func (h host) path(parts ...string) string {
	return filepath.Join(string(h), filepath.Join(parts...))
}

// manager is an init system.
type manager interface {
	// look reports on a service. sig, if the manager has a use for it, is a
	// pattern for the service's processes.
	look(ctx context.Context, name, sig string) (status, error)
	// act carries out start, stop, restart, reload, force-reload, enable or
	// disable. Salt has some failures as false, and others as errors.
	act(ctx context.Context, verb, name string, noBlock module.Opt[bool]) (bool, error)
	// reread takes in changed service definitions.
	reread(ctx context.Context) error
	enabled(ctx context.Context, name string) (bool, error)
	all(ctx context.Context) ([]string, error)
	// atBoot lists the services that start at boot, or those that could and do not.
	atBoot(ctx context.Context, enabled bool) ([]string, error)
	running(ctx context.Context) ([]string, error)
}

type status struct {
	available, running bool
	stale              bool // its definition has changed since the manager read it
}

// manager picks the init system. Like Salt it takes an installed systemd that
// is not running for an image being built, except on Debian, which supports
// init scripts beside it.
func (h host) manager(ctx context.Context, env *modules.Env) manager {
	if _, err := os.Stat(h.path("run/systemd/system")); err == nil {
		return systemd{host: h, env: env}
	}
	distro := env.Grains.Having(ctx, "os").Text("os")
	if installed("systemctl") && !slices.Contains([]string{"Debian", "Raspbian", "Devuan"}, distro) {
		return systemd{host: h, env: env, offline: true}
	}
	return scripts{h, env}
}

func installed(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

func offline(m manager) bool {
	s, ok := m.(systemd)
	return ok && s.offline
}

// service is one service of a manager, with a name that is safe in a command.
type service struct {
	manager
	name string
}

func (h host) service(ctx context.Context, env *modules.Env, name string) (service, error) {
	odd := func(r rune) bool { return r == '/' || unicode.IsSpace(r) || unicode.IsControl(r) }
	if name == "" || name[0] == '-' || name[0] == '.' || strings.ContainsFunc(name, odd) {
		return service{}, module.Invalidf("%q is not the name of a service", name)
	}
	return service{h.manager(ctx, env), name}, nil
}

func isPattern(name string) bool { return strings.ContainsAny(name, "*?[") }

// current is look, after the manager has taken in a changed definition.
func (s service) current(ctx context.Context, sig string) (status, error) {
	st, err := s.look(ctx, s.name, sig)
	if err != nil || !st.stale {
		return st, err
	}
	if err := s.reread(ctx); err != nil {
		return st, err
	}
	return s.look(ctx, s.name, sig)
}

// systemd returns the manager, for what only systemd can do.
func (s service) systemd() (systemd, error) {
	m, ok := s.manager.(systemd)
	if !ok {
		return m, module.Failf("Service masking not available on this minion")
	}
	return m, nil
}

// attempt runs a command whose failure is reported as false, and logs the cause.
func attempt(ctx context.Context, env *modules.Env, args ...string) (bool, error) {
	out, err := env.Exec(ctx, modules.Program{Args: args})
	if err == nil && out.Code != 0 {
		env.Log.Error("Command failed", "command", strings.Join(args, " "), "retcode", out.Code, "stdout", out.Stdout, "stderr", out.Stderr)
	}
	return err == nil && out.Code == 0, err
}

func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
