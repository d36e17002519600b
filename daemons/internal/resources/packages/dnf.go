package packages

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
)

// dnf is the provider for Red Hat and its relatives.
type dnf struct {
	tools
	program string // dnf5, dnf or yum
}

func (dnf) traits() traits {
	return traits{compare: compareRPM, installFailed: "Error occurred installing package(s)", removeFailed: "Error occurred removing package(s)"}
}

// archFamily is the same for architectures whose packages replace each other,
// and empty for what is no architecture.
func archFamily(arch string) string {
	switch arch {
	case "i386", "i486", "i586", "i686":
		return "i386"
	case "x86_64", "x86_64_v2":
		return "x86_64"
	case "armv5tel", "armv6l", "armv6hl", "armv7l", "armv7hl", "armv7hnl":
		return "arm"
	case "noarch", "aarch64", "ppc", "ppc64", "ppc64le", "s390", "s390x", "riscv64", "src":
		return arch
	}
	return ""
}

// splitArch parts name.arch, and leaves the dot with the architecture.
func splitArch(name string) (bare, arch string) {
	if i := strings.LastIndexByte(name, '.'); i > 0 && archFamily(name[i+1:]) != "" {
		return name[:i], name[i:]
	}
	return name, ""
}

func (d dnf) normalize(name string) string {
	if bare, arch := splitArch(name); arch == ".noarch" || arch != "" && archFamily(arch[1:]) == archFamily(d.arch) {
		return bare
	}
	return name
}

func (d dnf) database() []string {
	var paths []string
	for _, folder := range []string{"var/lib/rpm", "usr/lib/sysimage/rpm"} {
		for _, file := range []string{"rpmdb.sqlite", "rpmdb.sqlite-wal", "Packages", "Packages.db"} {
			paths = append(paths, d.path(folder, file))
		}
	}
	return paths
}

const rpmFormat = "%{NAME}.%{ARCH} %{EPOCHNUM}:%{VERSION}-%{RELEASE}\n"

func (d dnf) parseRPM(line string) (name, version string) {
	name, version, _ = strings.Cut(line, " ")
	return d.normalize(name), strings.TrimPrefix(version, "0:")
}

func (d dnf) list(ctx context.Context) (*inventory, error) {
	out, err := d.read(ctx, "rpm", "-qa", "--nodigest", "--nosignature", "--queryformat", rpmFormat)
	inv := &inventory{installed: versions{}}
	for _, line := range lines(out) {
		name, version := d.parseRPM(line)
		inv.installed.add(name, version, compareRPM)
	}
	return inv, err
}

// names returns the packages that an rpm query finds. Finding none is its only failure.
func (d dnf) names(ctx context.Context, query, operand string) ([]string, error) {
	out, err := d.env.Exec(ctx, modules.Program{Args: []string{"rpm", "-q", query, "--queryformat", "%{NAME}\n", "--", operand}})
	if out.Code != 0 {
		return nil, err
	}
	return lines(out.Stdout), err
}

func (d dnf) providing(ctx context.Context, name string) ([]string, error) {
	return d.names(ctx, "--whatprovides", name)
}

func (d dnf) owner(ctx context.Context, path string) (string, error) {
	names, err := d.names(ctx, "--file", path)
	return commas(names), err
}

func (d dnf) files(ctx context.Context, names []string) ([]string, error) {
	out, err := d.read(ctx, append([]string{"rpm", "-ql", "--"}, names...)...)
	return lines(out), err
}

func (d dnf) inspect(ctx context.Context, path string) (name, version string, err error) {
	out, err := d.read(ctx, "rpm", "-qp", "--nosignature", "--nomanifest", "--queryformat", rpmFormat, "--", path)
	name, version = d.parseRPM(out)
	return name, version, err
}

func (d dnf) command(args ...string) modules.Program {
	command := []string{d.program, "-y"}
	add := func(option string, values ...string) {
		for _, v := range values {
			if v != "" {
				command = append(command, option+v)
			}
		}
	}
	if d.Fromrepo != "" {
		command = append(command, "--disablerepo=*", "--enablerepo="+d.Fromrepo)
	} else {
		add("--disablerepo=", d.Disablerepo...)
		add("--enablerepo=", d.Enablerepo...)
	}
	add(either(d.program == "dnf5", "--setopt=disable_excludes=", "--disableexcludes="), d.Disableexcludes)
	for _, settings := range d.Setopt {
		add("--setopt=", strings.Split(settings, ",")...)
	}
	add("--setopt=cachedir=", d.private)
	add("--setopt=logdir=", d.private)
	add("--setopt=persistdir=", d.private)
	if d.SkipVerify {
		command = append(command, "--nogpgcheck")
	}
	return modules.Program{Args: append(command, args...), Env: map[string]string{}}
}

func (d dnf) refresh(ctx context.Context) (any, error) {
	if d.private != "" {
		if err := os.MkdirAll(d.private, 0o755); err != nil {
			return nil, err
		}
	}
	if _, err := d.env.Exec(ctx, d.command("--quiet", "clean", "expire-cache")); err != nil {
		return nil, err
	}
	// Its exit status says whether there are updates. A repository that is down
	// will fail the command that needs it.
	out, err := d.env.Exec(ctx, d.command("--quiet", "check-update"))
	return either[any](out.Code == 0, nil, out.Code == 100), err
}

// listed returns the versions that "dnf list" shows, of a kind or of all kinds.
func (d dnf) listed(ctx context.Context, kind string, args ...string) (versions, error) {
	command := []string{"--quiet", "list"}
	if kind != "" {
		command = append(command, either(d.program == "yum", strings.Replace(kind, "upgrades", "updates", 1), "--"+kind))
	}
	out, err := d.run(ctx, d.command(append(command, args...)...))
	if r, ok := errors.AsType[refusal](err); ok && strings.Contains(strings.ToLower(r.Stderr), "no match") {
		err = nil
	}
	found := versions{}
	words := strings.Fields(out) // a long row is wrapped
	for i := 0; i+1 < len(words); i++ {
		if _, arch := splitArch(words[i]); arch != "" && strings.Contains(words[i+1], "-") {
			found.add(d.normalize(words[i]), words[i+1], compareRPM)
			i += 2
		}
	}
	return found, err
}

func newest(all versions, err error) (map[string]string, error) {
	found := map[string]string{}
	for name, list := range all {
		found[name] = list[len(list)-1]
	}
	return found, err
}

func (d dnf) candidates(ctx context.Context, names []string) (map[string]string, error) {
	return newest(d.listed(ctx, "available", names...))
}

func (d dnf) offered(ctx context.Context, name string) ([]string, error) {
	all, err := d.listed(ctx, "", "--showduplicates", name)
	return all[name], err
}

func (d dnf) upgrades(ctx context.Context, _ bool) (map[string]string, error) {
	return newest(d.listed(ctx, "upgrades"))
}

// spec is how dnf names a package at a version.
func (s step) spec() string {
	if s.version == "" {
		return s.name
	}
	bare, arch := splitArch(s.name)
	return bare + "-" + withoutEpoch(s.version) + arch
}

func (d dnf) install(ctx context.Context, steps []step) error {
	operands := map[string][]string{}
	for _, s := range steps {
		operand := s.spec()
		if s.file != "" {
			path, done, err := withSuffix(s.file, ".rpm")
			if err != nil {
				return err
			}
			defer done()
			operand = path
		}
		if s.verb == "downgrade" && (s.name == "kernel" || s.name == "kernel-devel") {
			s.verb = "install" // kernels stand side by side
		}
		operands[s.verb] = append(operands[s.verb], operand)
	}
	var problems []error
	for _, verb := range []string{"install", "downgrade", "reinstall"} {
		if len(operands[verb]) == 0 {
			continue
		}
		args := []string{verb}
		if verb == "install" && d.program != "yum" {
			args = append(args, "--best", "--allowerasing")
		}
		if !d.SkipVerify {
			args = append(args, "--setopt=localpkg_gpgcheck=1")
		}
		problems = append(problems, d.change(ctx, append(args, operands[verb]...)))
	}
	return errors.Join(problems...)
}

func (d dnf) change(ctx context.Context, args []string) error {
	if d.Downloadonly {
		args = append(args, "--downloadonly")
	}
	_, err := d.transact(ctx, d.command(args...))
	if r, ok := errors.AsType[refusal](err); ok { // half of the story is on each stream
		r.Stderr = strings.TrimSpace(r.Stdout + "\n" + r.Stderr)
		return r
	}
	return err
}

func (d dnf) remove(ctx context.Context, steps []step, _ bool) error {
	args := []string{"remove"}
	for _, s := range steps {
		args = append(args, s.spec())
	}
	return d.change(ctx, args)
}

func (d dnf) upgrade(ctx context.Context, names []string, _ bool) error {
	return d.change(ctx, slices.Concat([]string{"upgrade"}, names))
}

func (d dnf) selections(ctx context.Context, _ *inventory) (map[string]string, error) {
	out, err := d.run(ctx, d.command("--quiet", "versionlock", "list"))
	if err != nil {
		return nil, module.Failf("Cannot proceed without the versionlock plugin: %w", err)
	}
	selected := map[string]string{}
	for _, line := range lines(out) {
		// dnf5 has a paragraph for each, dnf name-0:1.0-1.*, and yum 0:name-1.0-1.*.
		if name, ok := strings.CutPrefix(line, "Package name: "); ok {
			selected[name] = held
		} else if parts := strings.Split(line, "-"); isWord(line) && line[0] != '!' && len(parts) > 2 {
			selected[withoutEpoch(strings.Join(parts[:len(parts)-2], "-"))] = held
		}
	}
	return selected, nil
}

func (d dnf) setHold(ctx context.Context, name string, hold bool) error {
	if !hold && d.program == "yum" {
		name = "*:" + name + "-[0-9]*"
	}
	_, err := d.run(ctx, d.command("versionlock", either(hold, "add", "delete"), name))
	return err
}
