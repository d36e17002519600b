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

func (h host) booted() bool {
	_, err := os.Stat(h.path("run/systemd/system"))
	return err == nil
}

// offline reports whether systemd is installed but not running, which Salt takes
// for an image being built: states then neither start nor stop a service.
func (h host) offline() bool { return !h.booted() && installed("systemctl") }

// manager picks the init system. Debian supports init scripts beside an idle systemd.
func (h host) manager(ctx context.Context, env *modules.Env) manager {
	distro := env.Grains.Having(ctx, "os").Text("os")
	if h.booted() || h.offline() && !slices.Contains([]string{"Debian", "Raspbian", "Devuan"}, distro) {
		return systemd{h, env}
	}
	return scripts{h, env}
}

func installed(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// service is one service of a manager, with a name that is safe in a command.
type service struct {
	manager
	name  string
	units systemd // for masks, which need only the unit files
}

func (h host) service(ctx context.Context, env *modules.Env, name string) (service, error) {
	odd := func(r rune) bool { return r == '/' || unicode.IsSpace(r) || unicode.IsControl(r) }
	if name == "" || name[0] == '-' || name[0] == '.' || strings.ContainsFunc(name, odd) {
		return service{}, module.Invalidf("%q is not the name of a service", name)
	}
	return service{h.manager(ctx, env), name, systemd{h, env}}, nil
}

// endsMinion reports whether an action stops the minion, which cannot wait for its own end.
func endsMinion(verb, name string) bool {
	unit := unitOf(name)
	return (unit == "salt-minion.service" || unit == "brine-minion.service") && (verb == "stop" || verb == "restart" || verb == "force-reload")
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
