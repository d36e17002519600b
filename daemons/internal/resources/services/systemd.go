package services

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/framing/value"
)

// systemd manages units through systemctl.
type systemd struct {
	host
	env *modules.Env
}

func hasUnitType(name string) bool {
	switch filepath.Ext(name) {
	case ".service", ".socket", ".device", ".mount", ".automount", ".swap", ".target", ".path", ".timer":
		return true
	}
	return false
}

func unitOf(name string) string {
	if hasUnitType(name) {
		return name
	}
	return name + ".service"
}

func systemctl(args ...string) modules.Program {
	return modules.Program{Args: append([]string{"systemctl"}, args...)}
}

// properties returns the named properties of a unit, or all of them.
func (s systemd) properties(ctx context.Context, name string, wanted ...string) (*value.Map, error) {
	args := []string{"show", unitOf(name)}
	if len(wanted) > 0 {
		args = append(args, "--property="+strings.Join(wanted, ","))
	}
	out, err := s.env.Output(ctx, systemctl(args...))
	props := value.NewMap()
	for line := range strings.SplitSeq(out, "\n") {
		if key, val, ok := strings.Cut(line, "="); ok {
			props.Set(key, propertyValue(key, val))
		}
	}
	return props, err
}

func propertyValue(key, text string) any {
	if key == "Before" || key == "After" || key == "Wants" {
		return strings.Fields(text)
	}
	if !strings.HasPrefix(text, "{") {
		return text
	}
	fields := value.NewMap()
	for field := range strings.SplitSeq(strings.Trim(text, "{}"), " ; ") {
		name, val, _ := strings.Cut(field, "=")
		fields.Set(strings.TrimSpace(name), strings.TrimSpace(val))
	}
	return fields
}

func (s systemd) look(ctx context.Context, name, _ string) (status, error) {
	if s.offline() || strings.Contains(unitOf(name), "@.") { // a template is only a file
		out, err := s.env.Exec(ctx, systemctl("is-enabled", unitOf(name)))
		return status{available: out.Stdout != "" && out.Stdout != "not-found"}, err
	}
	props, err := s.properties(ctx, name, "LoadState", "ActiveState", "NeedDaemonReload")
	if err != nil {
		return status{}, err
	}
	active := props.Text("ActiveState")
	st := status{
		available: props.Text("LoadState") != "not-found" || active != "inactive",
		running:   active == "active" || active == "reloading" || active == "refreshing",
		stale:     props.Text("NeedDaemonReload") == "yes",
	}
	if !st.available {
		_, err := os.Stat(s.path("etc/systemd/system", unitOf(name)))
		st.available, st.stale = err == nil, err == nil
	}
	return st, nil
}

func (s systemd) act(ctx context.Context, verb, name string, noBlock module.Opt[bool]) (bool, error) {
	p := systemctl(verb, unitOf(name))
	if noBlock.Or(endsMinion(verb, name) || verb == "force-reload") {
		p.Args = append(p.Args, "--no-block")
	}
	if verb == "stop" || verb == "disable" {
		return attempt(ctx, s.env, p.Args...)
	}
	err := s.run(ctx, p)
	return err == nil, err
}

// run gives systemctl's own words as the error.
func (s systemd) run(ctx context.Context, p modules.Program) error {
	out, err := s.env.Exec(ctx, p)
	if err == nil && out.Code != 0 {
		return module.Failf("%s", cmp.Or(out.Stderr, out.Stdout, strings.Join(p.Args, " ")+" failed"))
	}
	return err
}

func (s systemd) reread(ctx context.Context) error {
	if err := s.run(ctx, systemctl("--system", "daemon-reload")); err != nil {
		return module.Failf("Problem performing systemctl daemon-reload: %w", err)
	}
	return nil
}

func (s systemd) enabled(ctx context.Context, name string) (bool, error) {
	out, err := s.env.Exec(ctx, systemctl("is-enabled", unitOf(name)))
	if err == nil && out.Stdout == "alias" && !s.offline() {
		var props *value.Map
		if props, err = s.properties(ctx, name, "Id"); err == nil {
			out, err = s.env.Exec(ctx, systemctl("is-enabled", "--", props.Text("Id")))
		}
	}
	return err == nil && out.Code == 0, err
}

func (s systemd) masked(name string, runtime bool) bool {
	folder := "etc"
	if runtime {
		folder = "run"
	}
	target, _ := os.Readlink(s.path(folder, "systemd/system", unitOf(name)))
	return target == os.DevNull
}

func (s systemd) setMask(ctx context.Context, name string, runtime, mask bool) error {
	if s.masked(name, runtime) == mask {
		return nil
	}
	verb := "unmask"
	if mask {
		verb = "mask"
	}
	p := systemctl(verb, unitOf(name))
	if runtime {
		p.Args = append(p.Args, "--runtime")
	}
	if err := s.run(ctx, p); err != nil {
		return module.Failf("Failed to %s service '%s': %w", verb, name, err)
	}
	return nil
}

// unitFiles lists the units that have a file, services without their suffix.
func (s systemd) unitFiles() []string {
	var names []string
	for _, folder := range []string{"lib", "usr/lib", "etc"} {
		entries, _ := os.ReadDir(s.path(folder, "systemd/system")) // any of them may be missing
		for _, entry := range entries {
			if hasUnitType(entry.Name()) {
				names = append(names, strings.TrimSuffix(entry.Name(), ".service"))
			}
		}
	}
	return names
}

func (s systemd) all(context.Context) ([]string, error) {
	return sortedSet(append(s.unitFiles(), s.initScripts()...)), nil
}

// listed returns the units of a systemctl table that have want in a column.
func (s systemd) listed(ctx context.Context, command string, column int, want string) ([]string, error) {
	out, err := s.env.Output(ctx, systemctl(command, "--full", "--plain", "--no-legend", "--no-pager"))
	var names []string
	for line := range strings.SplitSeq(out, "\n") {
		if f := strings.Fields(line); len(f) > column && f[column] == want && hasUnitType(f[0]) {
			names = append(names, strings.TrimSuffix(f[0], ".service"))
		}
	}
	return sortedSet(names), err
}

func (s systemd) atBoot(ctx context.Context, enabled bool) ([]string, error) {
	want := "disabled"
	if enabled {
		want = "enabled"
	}
	names, err := s.listed(ctx, "list-unit-files", 1, want)
	if err != nil {
		return nil, err
	}
	legacy, err := scripts(s).atBoot(ctx, enabled)
	units := s.unitFiles()
	legacy = slices.DeleteFunc(legacy, func(name string) bool { return slices.Contains(units, name) })
	return sortedSet(append(names, legacy...)), err
}

func (s systemd) running(ctx context.Context) ([]string, error) {
	return s.listed(ctx, "list-units", 3, "running")
}
