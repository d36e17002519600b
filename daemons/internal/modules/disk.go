package modules

import (
	"context"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/framing/value"
)

func diskModule() module.Module[*Env] {
	return module.New("disk",
		module.Func("usage", "Return the use of each file system's space, by mount point.", func(ctx context.Context, env *Env, a dfFlags) (*value.Map, error) {
			return a.df(ctx, env, "-P", "1K-blocks used available capacity")
		}),
		module.Func("inodeusage", "Return the use of each file system's inodes, by mount point.", func(ctx context.Context, env *Env, a dfFlags) (*value.Map, error) {
			return a.df(ctx, env, "-iP", "inodes used free use")
		}),
		module.Func("percent", "Return how full each file system is, by mount point.", diskPercent),
	)
}

type dfFlags struct {
	Flags string `salt:"args" doc:"Letters of further options for df, among a, h, H, k and l."`
}

// df runs the program, and not statfs, as a child can be killed when a mount hangs.
func (d dfFlags) df(ctx context.Context, env *Env, options, columns string) (*value.Map, error) {
	if strings.Trim(d.Flags, "ahHklPv") != "" {
		return nil, module.Failf("Invalid flag passed to df: %s", d.Flags)
	}
	out, err := env.Exec(ctx, Program{Args: []string{"df", options + d.Flags}})
	if err != nil {
		return nil, err
	} else if out.Stdout == "" { // one mount that cannot be read does not spoil the rest
		return nil, module.Failf("df failed: %s", out.Stderr)
	}
	mounts := value.NewMap()
	for line := range strings.Lines(out.Stdout) {
		f := strings.Fields(line)
		// Both the device and the mount point may hold spaces.
		at := slices.IndexFunc(f[min(5, len(f)):], func(word string) bool { return word[0] == '/' }) + 5
		if at < 5 {
			continue
		}
		entry := value.NewMap("filesystem", strings.Join(f[:at-4], " "))
		for i, name := range strings.Fields(columns) {
			entry.Set(name, f[at-4+i])
		}
		mounts.Set(strings.Join(f[at:], " "), entry)
	}
	return mounts, nil
}

func diskPercent(ctx context.Context, env *Env, a struct {
	Mount string `salt:"args" doc:"One mount point, for its figure alone."`
}) (any, error) {
	mounts, err := dfFlags{}.df(ctx, env, "-P", "blocks used available capacity")
	full := value.NewMap()
	for mount := range mounts.All() {
		full.Set(mount, mounts.Map(value.Str(mount)).Get("capacity"))
	}
	if a.Mount == "" || err != nil {
		return full, err
	}
	if !full.Has(a.Mount) {
		env.Log.Error("Nothing is mounted there", "path", a.Mount)
		return value.NewMap(), nil
	}
	return full.Get(a.Mount), nil
}

func statusDiskusage(_ context.Context, _ *Env, a struct {
	Which []any `salt:"args,varargs"`
}) (*value.Map, error) {
	which := texts(a.Which)
	paths := slices.DeleteFunc(slices.Clone(which), func(word string) bool { return !strings.HasPrefix(word, "/") })
	mounts, err := procRows("/proc/mounts", 3)
	for _, f := range mounts {
		if len(which) == 0 || slices.ContainsFunc(which, func(glob string) bool { return pyre.Glob(glob, f[2]) }) {
			paths = append(paths, strings.ReplaceAll(f[1], `\040`, " "))
		}
	}
	usage := value.NewMap()
	for _, path := range paths {
		var st sys.Statfs_t
		if err := sys.Statfs(path, &st); err == nil {
			usage.Set(path, value.NewMap("available", int64(st.Bavail)*int64(st.Bsize), "total", int64(st.Blocks)*int64(st.Bsize))) //nolint:unconvert // it is 32 bits on some platforms
		} else if ignoreMissing(err) != nil {
			usage.Set(path, value.NewMap("available", nil, "total", nil))
		}
	}
	return usage, err
}
