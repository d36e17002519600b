package grains

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/brine/brine/core/proc"
	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/daemons/internal/version"
	"github.com/brine/brine/framing/value"
)

// collect returns the grains that need neither DNS nor a child process.
func collect(h hostFS, opts *value.Map) *value.Map {
	g := identity(opts)
	g.Update(kernel(h))
	for _, part := range []*value.Map{
		distribution(h, g.Text("cpuarch")), processors(h), memory(h), firmware(h), disks(h),
		interfaces(), gateways(h), resolvConf(h), process(), services(h),
	} {
		g.Update(part)
	}
	g.Update(virtualization(h, g))
	return g
}

func identity(opts *value.Map) *value.Map {
	id := ""
	if v := opts.Get("id"); v != nil {
		id = value.Str(v)
	}
	sum := sha256.Sum256([]byte(id))
	g := value.NewMap("id", id, "master", value.Clone(opts.Get("master")),
		"server_id", int64(binary.BigEndian.Uint32(sum[len(sum)-4:])&(1<<31-1)),
		"saltversion", version.Salt, "saltversioninfo", value.NewList(version.SaltMajor, version.SaltMinor), "brineversion", version.Brine)
	// No Python is involved, but formulas choose between python- and python3- packages by this.
	g.Set("pythonversion", value.NewList(3, 11, 0, "final", 0))
	if domain := opts.Text("append_domain"); domain != "" {
		g.Set("append_domain", domain)
	}
	return g
}

func kernel(h hostFS) *value.Map {
	u := sys.Uname()
	return value.NewMap("kernel", u.Sysname, "nodename", u.Nodename, "localhost", u.Nodename,
		"kernelrelease", u.Release, "kernelversion", u.Version, "cpuarch", u.Machine,
		"kernelparams", kernelParams(h.read("proc/cmdline")))
}

// kernelParams gives a value only to a parameter with exactly one =, as Salt does.
func kernelParams(cmdline string) *value.List {
	quoted := false
	params := value.NewList()
	for _, word := range strings.FieldsFunc(cmdline, func(r rune) bool {
		quoted = quoted != (r == '"')
		return r == ' ' && !quoted
	}) {
		parts := strings.Split(strings.ReplaceAll(word, `"`, ""), "=")
		param := value.Tuple{parts[0], nil}
		if len(parts) == 2 {
			param[1] = parts[1]
		}
		params.Append(param)
	}
	return params
}

// process returns the grains that describe the daemon and not its host.
func process() *value.Map {
	path := strings.TrimSpace(os.Getenv("PATH"))
	cwd, _ := os.Getwd()
	uid, gid := os.Geteuid(), os.Getegid()
	g := value.NewMap("cwd", cwd, "path", path, "systempath", strings.Split(path, ":"),
		"shell", cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "pid", os.Getpid(), "uid", uid, "gid", gid,
		"locale_info", locale(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG"))))
	if u, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		g.Set("username", u.Username)
	}
	if group, err := user.LookupGroupId(strconv.Itoa(gid)); err == nil {
		g.Set("groupname", group.Name)
	}
	return g
}

// locale follows Python, which takes the C locale for en_US.UTF-8.
func locale(name string) *value.Map {
	name, _, _ = strings.Cut(name, "@")
	language, encoding, _ := strings.Cut(name, ".")
	if language == "" || language == "C" || language == "POSIX" {
		language = "en_US"
	}
	if encoding == "" || strings.EqualFold(encoding, "utf8") {
		encoding = "UTF-8"
	}
	zone, _ := time.Now().Zone()
	return value.NewMap("defaultlanguage", language, "defaultencoding", encoding,
		"detectedencoding", strings.ToLower(encoding), "timezone", zone)
}

func services(h hostFS) *value.Map {
	g := value.NewMap("init", initSystem(h), "ps", "ps -efHww", "transactional", installed("transactional-update"))
	if id, ok := h.lookup("etc/machine-id", "var/lib/dbus/machine-id"); ok {
		g.Set("machine_id", id)
	}
	if installed("selinuxenabled") {
		enforce, enabled := h.lookup("sys/fs/selinux/enforce")
		mode := map[string]string{"1": "Enforcing", "0": "Permissive"}[enforce]
		g.Set("selinux", value.NewMap("enabled", enabled, "enforced", cmp.Or(mode, "Disabled")))
	}
	return g
}

func installed(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

func initSystem(h hostFS) string {
	if h.exists("run/systemd/system") {
		return "systemd"
	}
	program, _, _ := strings.Cut(h.read("proc/1/cmdline"), "\x00")
	switch name := filepath.Base(program); name {
	case "supervisord", "dumb-init", "tini", "runit":
		return name
	case "my_init":
		return "runit"
	case "init":
		contents := strings.ToLower(h.read("sbin/init"))
		for _, kind := range []string{"upstart", "sysvinit", "systemd"} {
			if strings.Contains(contents, kind) {
				return kind
			}
		}
	}
	return "unknown"
}

// systemdVersion asks systemctl, since no file lists systemd's features.
func systemdVersion(ctx context.Context) *value.Map {
	if !installed("systemctl") || !installed("localectl") {
		return nil
	}
	info := value.NewMap("version", "UNDEFINED", "features", "")
	res, err := proc.Run(ctx, proc.Cmd{Args: []string{"systemctl", "--version"}, MaxOutput: 1 << 16})
	lines := strings.Split(string(res.Stdout), "\n")
	if first := strings.Fields(lines[0]); err == nil && len(lines) > 1 && len(first) > 1 && first[0] == "systemd" {
		info = value.NewMap("version", first[1], "features", lines[1])
	}
	return value.NewMap("systemd", info)
}
