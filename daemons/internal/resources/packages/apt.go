package packages

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/framing/value"
)

// apt is the provider for Debian and its relatives.
type apt struct{ tools }

const aptLists = "var/lib/apt/lists"

func (apt) traits() traits {
	return traits{
		compare: compareDeb, dpkg: true,
		installFailed: "Problem encountered installing package(s)", removeFailed: "Problem encountered removing package(s)",
	}
}

func (a apt) normalize(name string) string {
	if bare, arch, _ := strings.Cut(name, ":"); arch == a.arch || arch == "all" || arch == "any" {
		return bare
	}
	return name
}

func (a apt) database() []string {
	return []string{a.path("var/lib/dpkg/status"), a.path("var/lib/dpkg/updates")}
}

func (a apt) list(ctx context.Context) (*inventory, error) {
	// With a pattern it also lists absent packages, which may be held.
	out, err := a.read(ctx, "dpkg-query", "--showformat", "${Status} ${Package}:${Architecture} ${Version}\n", "-W", "*")
	if r, ok := errors.AsType[refusal](err); ok && r.Code == 1 { // there is none at all
		err = nil
	}
	inv := &inventory{installed: versions{}, residual: versions{}, selected: map[string]string{}}
	for line := range strings.SplitSeq(out, "\n") {
		f := strings.Fields(line)
		if len(f) < 4 || f[0] == "unknown" {
			continue
		}
		selection, status, name := f[0], f[2], a.normalize(strings.TrimSuffix(f[3], ":"))
		inv.selected[name] = selection
		switch {
		case len(f) == 4:
		case status == "installed" || strings.HasPrefix(status, "triggers-"):
			inv.installed.add(name, f[4], compareDeb)
		case status == "config-files" || selection == "deinstall":
			inv.residual.add(name, f[4], compareDeb)
		}
	}
	return inv, err
}

func (a apt) providing(ctx context.Context, name string) ([]string, error) {
	out, err := a.read(ctx, "dpkg-query", "--showformat", "${db:Status-Status} ${Package} ${Provides}\n", "-W")
	var names []string
	for _, line := range lines(out) {
		if f := strings.Fields(strings.ReplaceAll(line, ",", " ")); len(f) > 2 && f[0] == "installed" && slices.Contains(f[2:], name) {
			names = append(names, f[1])
		}
	}
	return names, err
}

func (a apt) owner(ctx context.Context, path string) (string, error) {
	out, err := a.env.Exec(ctx, modules.Program{Args: []string{"dpkg-query", "-S", "--", path}})
	for _, line := range lines(out.Stdout) {
		if name, _, _ := strings.Cut(line, ":"); !strings.Contains(name, "diversion ") {
			return name, err
		}
	}
	return "", err
}

func (a apt) files(ctx context.Context, names []string) ([]string, error) {
	out, err := a.read(ctx, append([]string{"dpkg-query", "-L", "--"}, names...)...)
	return slices.Compact(slices.Sorted(slices.Values(lines(out)))), err
}

func (a apt) inspect(ctx context.Context, path string) (name, version string, err error) {
	out, err := a.read(ctx, "dpkg-deb", "--showformat", "${Package}:${Architecture} ${Version}", "-W", "--", path)
	name, version, _ = strings.Cut(out, " ")
	return a.normalize(name), version, err
}

// aptEnv keeps packages from asking questions.
func aptEnv() map[string]string {
	return map[string]string{
		"DEBIAN_FRONTEND": "noninteractive", "APT_LISTBUGS_FRONTEND": "none", "APT_LISTCHANGES_FRONTEND": "none", "UCF_FORCE_CONFFOLD": "1",
	}
}

// lockPatience is how long to wait for another apt, such as unattended-upgrades.
const lockPatience = 30 * time.Minute

// whenUnlocked repeats a command for as long as another program holds its lock.
// apt could wait by itself, but then a killed job would have to wait with it.
func (a apt) whenUnlocked(ctx context.Context, run func(context.Context, modules.Program) (string, error), p modules.Program) (string, error) {
	p.Env = aptEnv()
	start := time.Now()
	for pause := 250 * time.Millisecond; ; pause = min(2*pause, 16*time.Second) {
		out, err := run(ctx, p)
		r, _ := errors.AsType[refusal](err)
		locked := strings.Contains(r.Stderr, "Could not get lock") || strings.Contains(r.Stderr, "locked by another process")
		if !locked || time.Since(start) > lockPatience {
			return out, err
		}
		a.env.Log.Warn("Waiting for another program to release the package lock", "command", p.Args[0])
		if err := sleep(ctx, pause); err != nil {
			return "", err
		}
	}
}

// query runs apt-get or apt-cache in a way that changes no package.
func (a apt) query(ctx context.Context, program string, args ...string) (string, error) {
	// Otherwise apt tries a name that it does not know as a regular expression.
	command := []string{program, "-q", "-o", "APT::Cmd::Pattern-Only=true"}
	if a.private != "" {
		options, err := a.privateOptions(ctx)
		if err != nil {
			return "", err
		}
		command = append(command, options...)
	}
	if a.Fromrepo != "" && args[0] != "update" {
		command = append(command, "-o", "APT::Default-Release="+a.Fromrepo)
	}
	return a.whenUnlocked(ctx, a.run, modules.Program{Args: append(command, args...)})
}

func (a apt) refresh(ctx context.Context) (any, error) {
	fetched := value.NewMap()
	if info, err := os.Stat(a.path(aptLists)); err == nil && a.CacheValidTime > 0 && time.Since(info.ModTime()).Seconds() < a.CacheValidTime {
		return fetched, nil
	}
	out, err := a.query(ctx, "apt-get", "update")
	for _, line := range lines(out) {
		kind, index, _ := strings.Cut(line, " ")
		if i := strings.LastIndex(index, " ["); i >= 0 && strings.HasSuffix(index, "B]") {
			index = index[:i]
		}
		switch kind, _, _ = strings.Cut(kind, ":"); kind {
		case "Get":
			fetched.Set(index, true)
		case "Hit":
			fetched.Set(index, nil)
		case "Ign", "Err":
			fetched.Set(index, false)
		}
		if kind == "Err" && a.failHard && err == nil {
			err = refusal{modules.Output{Stderr: "Error getting repos: " + index}}
		}
	}
	return fetched, err
}

func (a apt) candidates(ctx context.Context, names []string) (map[string]string, error) {
	out, err := a.query(ctx, "apt-cache", append([]string{"policy", "--"}, names...)...)
	found, name := map[string]string{}, ""
	for _, line := range lines(out) {
		if line[0] != ' ' {
			name = a.normalize(strings.TrimSuffix(line, ":"))
		} else if version, ok := strings.CutPrefix(line, "  Candidate: "); ok && version != "(none)" {
			found[name] = version
		}
	}
	return found, err
}

func (a apt) offered(ctx context.Context, name string) ([]string, error) {
	out, err := a.query(ctx, "apt-cache", "policy", "--", name)
	var found []string
	for _, line := range lines(out) {
		// The table has a version at five columns' depth, and its origins deeper.
		if row, ok := strings.CutPrefix(strings.Replace(line, " *** ", "     ", 1), "     "); ok && isWord(row[:min(1, len(row))]) {
			found = append(found, strings.Fields(row)[0])
		}
	}
	return found, err
}

func (a apt) upgrades(ctx context.Context, dist bool) (map[string]string, error) {
	out, err := a.query(ctx, "apt-get", "--just-print", either(dist, "dist-upgrade", "upgrade"))
	found := map[string]string{}
	for _, line := range lines(out) {
		if f := strings.Fields(line); len(f) > 2 && f[0] == "Conf" {
			found[f[1]] = strings.TrimPrefix(f[2], "(")
		}
	}
	return found, err
}

// get runs apt-get to change packages.
func (a apt) get(ctx context.Context, args ...string) error {
	command := []string{"apt-get", "-q", "-y", "-o", "APT::Cmd::Pattern-Only=true"}
	add := func(wanted bool, flags ...string) {
		if wanted {
			command = append(command, flags...)
		}
	}
	add(a.ForceConfNew, "-o", "DPkg::Options::=--force-confnew")
	add(!a.ForceConfNew, "-o", "DPkg::Options::=--force-confold", "-o", "DPkg::Options::=--force-confdef")
	add(a.InstallRecommends.Set, either(a.InstallRecommends.Value, "--install-recommends", "--no-install-recommends"))
	add(a.ForceYes, "--allow-change-held-packages", "--allow-remove-essential")
	add(a.ForceYes || a.AllowDowngrades, "--allow-downgrades")
	add(a.OnlyUpgrade, "--only-upgrade")
	add(a.SkipVerify, "--allow-unauthenticated")
	add(a.Downloadonly, "--download-only")
	add(a.Fromrepo != "", "-o", "APT::Default-Release="+a.Fromrepo)
	_, err := a.whenUnlocked(ctx, a.transact, modules.Program{Args: append(command, args...)})
	return err
}

func (a apt) install(ctx context.Context, steps []step) error {
	var operands []string
	for _, s := range steps {
		operand := s.name + either(s.version != "", "="+s.version, "")
		if s.file != "" {
			path, done, err := withSuffix(s.file, ".deb")
			if err != nil {
				return err
			}
			defer done()
			operand = path
		}
		operands = append(operands, operand)
	}
	args := []string{"install"}
	if slices.ContainsFunc(steps, func(s step) bool { return s.verb == "downgrade" }) {
		args = append(args, "--allow-downgrades")
	}
	if slices.ContainsFunc(steps, func(s step) bool { return s.verb == "reinstall" }) {
		args = append(args, "--reinstall")
	}
	return a.get(ctx, slices.Concat(args, []string{"--"}, operands)...)
}

func (a apt) remove(ctx context.Context, steps []step, purge bool) error {
	args := []string{either(purge, "purge", "remove"), "--"}
	for _, s := range steps {
		args = append(args, s.name)
	}
	return a.get(ctx, args...)
}

func (a apt) upgrade(ctx context.Context, names []string, dist bool) error {
	if len(names) > 0 {
		return a.get(ctx, append([]string{"install", "--only-upgrade", "--"}, names...)...)
	}
	return a.get(ctx, either(dist, "dist-upgrade", "upgrade"))
}

func (apt) selections(_ context.Context, installed *inventory) (map[string]string, error) {
	return installed.selected, nil
}

func (a apt) setHold(ctx context.Context, name string, hold bool) error {
	p := modules.Program{Args: []string{"apt-mark", "-o", "APT::Cmd::Pattern-Only=true", either(hold, "hold", "unhold"), "--", name}}
	_, err := a.whenUnlocked(ctx, a.run, p)
	return err
}
