package services

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/pyre"
)

// scripts manages the scripts in /etc/init.d.
type scripts struct {
	host
	env *modules.Env
}

func (h host) initScripts() []string {
	entries, _ := os.ReadDir(h.path("etc/init.d")) // a system may have none
	var names []string
	for _, entry := range entries {
		info, err := os.Stat(h.path("etc/init.d", entry.Name()))
		if err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			names = append(names, entry.Name())
		}
	}
	return names
}

// command prefers service(8), which gives the script a clean environment.
func (s scripts) command(name, verb string) []string {
	if installed("service") {
		return []string{"service", name, verb}
	}
	return []string{s.path("etc/init.d", name), verb}
}

func (s scripts) look(ctx context.Context, name, sig string) (st status, err error) {
	_, missing := os.Stat(s.path("etc/init.d", name))
	st.available = missing == nil
	switch {
	case sig != "":
		st.running, err = processMatches(sig)
	case st.available:
		var out modules.Output
		out, err = s.env.Exec(ctx, modules.Program{Args: s.command(name, "status")})
		st.running = err == nil && out.Code == 0
	}
	return st, err
}

// processMatches reports whether another process has a command line that matches.
func processMatches(pattern string) (bool, error) {
	re, err := pyre.Compile(pattern, 0)
	if err != nil {
		return false, module.Invalidf("sig is not a regular expression: %w", err)
	}
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	own := "/proc/" + strconv.Itoa(os.Getpid()) + "/cmdline"
	for _, path := range paths {
		line, _ := os.ReadFile(path) // the process may have ended
		if path == own || len(line) == 0 {
			continue
		}
		if m, err := re.Search(strings.TrimSpace(strings.ReplaceAll(string(line), "\x00", " "))); err != nil || m != nil {
			return m != nil, err
		}
	}
	return false, nil
}

func (s scripts) act(ctx context.Context, verb, name string, _ module.Opt[bool]) (bool, error) {
	switch {
	case endsMinion(verb, name): // which kills the job, and would kill the script half way
		return attempt(ctx, s.env, append([]string{"/bin/sh", "-c", `"$@" </dev/null >/dev/null 2>&1 &`, "sh"}, s.command(name, verb)...)...)
	case verb != "enable" && verb != "disable":
		return attempt(ctx, s.env, s.command(name, verb)...)
	case installed("update-rc.d"):
		if verb == "enable" { // which only renames links, so there must be some
			if ok, err := attempt(ctx, s.env, "update-rc.d", name, "defaults"); !ok {
				return false, err
			}
		}
		return attempt(ctx, s.env, "update-rc.d", name, verb)
	case !installed("chkconfig"):
		return false, module.Failf("Cannot %s service %s: neither update-rc.d nor chkconfig is installed", verb, name)
	case verb == "enable":
		return attempt(ctx, s.env, "chkconfig", name, "on")
	}
	return attempt(ctx, s.env, "chkconfig", name, "off")
}

func (scripts) reread(context.Context) error { return nil }

// runlevel is the current one or, where none is recorded, the usual default.
func (s scripts) runlevel(ctx context.Context) string {
	out, _ := s.env.Exec(ctx, modules.Program{Args: []string{"runlevel"}})
	if fields := strings.Fields(out.Stdout); len(fields) == 2 {
		return fields[1]
	}
	return "2"
}

// started lists the scripts that have a start link for boot or this runlevel.
func (s scripts) started(ctx context.Context) []string {
	var names []string
	for _, level := range []string{"S", s.runlevel(ctx)} {
		links, _ := filepath.Glob(s.path("etc", "rc"+level+".d", "S[0-9][0-9]?*"))
		for _, link := range links {
			names = append(names, filepath.Base(link)[len("S00"):])
		}
	}
	return sortedSet(names)
}

func (s scripts) enabled(ctx context.Context, name string) (bool, error) {
	return slices.Contains(s.started(ctx), name), ctx.Err()
}

func (s scripts) all(context.Context) ([]string, error) { return s.initScripts(), nil }

func (s scripts) atBoot(ctx context.Context, enabled bool) ([]string, error) {
	started := s.started(ctx)
	return slices.DeleteFunc(s.initScripts(), func(name string) bool { return slices.Contains(started, name) != enabled }), ctx.Err()
}

func (s scripts) running(ctx context.Context) ([]string, error) {
	var names []string
	for _, name := range s.initScripts() {
		st, err := s.look(ctx, name, "")
		if err != nil {
			return nil, err
		}
		if st.running {
			names = append(names, name)
		}
	}
	return names, nil
}
