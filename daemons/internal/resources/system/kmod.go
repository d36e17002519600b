package system

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/framing/value"
)

// kmodName returns the name that the kernel uses for a module, which may be followed by options.
func kmodName(mod string) string {
	if words := strings.Fields(mod); len(words) > 0 {
		return strings.ReplaceAll(words[0], "-", "_")
	}
	return ""
}

// kmodNames returns the modules that begin the lines of a file, in order.
func (h host) kmodNames(path string) ([]string, error) {
	text, err := h.read(path)
	var names []string
	for line := range strings.Lines(text) {
		if name := kmodName(line); name != "" && name[0] != '#' && name[0] != ';' {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

func (h host) loadedKmods() ([]string, error) { return h.kmodNames("/proc/modules") }

// kmodConfig returns the file of the modules to load at boot.
func kmodConfig(ctx context.Context, env *modules.Env) string {
	if grain(ctx, env, "systemd") != nil {
		return "/etc/modules-load.d/salt_managed.conf"
	}
	return "/etc/modules"
}

func (h host) kmodDir() string {
	release, _ := h.read("/proc/sys/kernel/osrelease") // without it, the modules of any release count
	return "/lib/modules/" + strings.TrimSpace(release) + "/"
}

func (h host) builtinKmods() ([]string, error) {
	names, err := h.kmodNames(h.kmodDir() + "modules.builtin")
	for i, path := range names {
		names[i] = strings.TrimSuffix(filepath.Base(path), ".ko")
	}
	return names, err
}

func (h host) availableKmods(ctx context.Context) ([]string, error) {
	names, err := h.builtinKmods()
	if err != nil {
		return nil, err
	}
	err = filepath.WalkDir(h.at(h.kmodDir()), func(path string, _ fs.DirEntry, _ error) error {
		if name, _, ok := strings.Cut(filepath.Base(path), ".ko"); ok {
			names = append(names, kmodName(name))
		}
		return ctx.Err()
	})
	slices.Sort(names)
	return names, err
}

func without(names, drop []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(drop, name) })
}

type kmodArg struct {
	Mod string `salt:"mod,required" doc:"The module's name."`
}

type kmodPersist struct {
	Persist bool `salt:"persist" default:"false" doc:"Also change which modules are loaded at boot."`
}

type kmodComment struct {
	Comment bool `salt:"comment" default:"true" doc:"With persist, comment the line out instead of removing it."`
}

// loadKmod returns the modules that were loaded or newly listed for the boot.
func (h host) loadKmod(ctx context.Context, env *modules.Env, mod string, persist bool) ([]string, error) {
	before, err := h.loadedKmods()
	if err = errors.Join(err, checkLine("kernel module", mod)); err != nil {
		return nil, err
	}
	if err := attempt(ctx, env, "", append([]string{"modprobe", "--"}, strings.Fields(mod)...)...); err != nil {
		return nil, module.Failf("Error loading module %s: %w", mod, err)
	}
	after, err := h.loadedKmods()
	changed := without(after, before)
	if err != nil || !persist {
		return changed, err
	}
	config, name := kmodConfig(ctx, env), kmodName(mod)
	if listed, err := h.kmodNames(config); err != nil || slices.Contains(listed, name) {
		return changed, err
	}
	return append(without(changed, []string{name}), name), h.edit(ctx, env, config, func(text string) string {
		return putLine(text, mod, func(line string) bool { return strings.Trim(line, "# \t") == mod })
	})
}

// removeKmod returns the modules that were unloaded or are no longer listed for the boot.
func (h host) removeKmod(ctx context.Context, env *modules.Env, mod string, persist, comment bool) ([]string, error) {
	loaded, err := h.loadedKmods()
	if err = errors.Join(err, checkLine("kernel module", mod)); err != nil {
		return nil, err
	}
	name := kmodName(mod)
	var changed []string
	if slices.Contains(loaded, name) || !persist {
		if err := attempt(ctx, env, "", "rmmod", "--", name); err != nil {
			return nil, module.Failf("Error removing module %s: %w", mod, err)
		}
		changed = []string{name}
	}
	if persist {
		err = h.edit(ctx, env, kmodConfig(ctx, env), func(text string) string {
			text, found := replaceLines(text, func(line string) (string, bool) {
				if comment {
					return "#" + line + "\n", kmodName(line) == name
				}
				return "", kmodName(line) == name
			})
			if found {
				changed = []string{name}
			}
			return text
		})
	}
	return changed, err
}

func (h host) kmodModule() module.Module[*modules.Env] {
	return module.New("kmod",
		module.Func("available", "Return the modules that this kernel has.", func(ctx context.Context, _ *modules.Env, _ module.None) ([]string, error) {
			return h.availableKmods(ctx)
		}),
		module.Func("check_available", "Say whether this kernel has a module.", func(ctx context.Context, _ *modules.Env, a kmodArg) (bool, error) {
			names, err := h.availableKmods(ctx)
			return slices.Contains(names, kmodName(a.Mod)), err
		}),
		module.Func("lsmod", "Describe the loaded modules.", h.lsmod),
		module.Func("mod_list", "Return the names of the loaded modules.", func(ctx context.Context, env *modules.Env, a struct {
			OnlyPersist bool `salt:"only_persist" default:"false" doc:"Return those listed for the boot instead."`
		}) ([]string, error) {
			if a.OnlyPersist {
				return h.kmodNames(kmodConfig(ctx, env))
			}
			return h.loadedKmods()
		}),
		module.Func("is_loaded", "Say whether a module is loaded.", func(_ context.Context, _ *modules.Env, a kmodArg) (bool, error) {
			names, err := h.loadedKmods()
			return slices.Contains(names, kmodName(a.Mod)), err
		}),
		module.Func("load", "Load a module, and return those that came with it.", func(ctx context.Context, env *modules.Env, a struct {
			kmodArg
			kmodPersist
		}) (any, error) {
			names, err := h.loadKmod(ctx, env, a.Mod, a.Persist)
			slices.Sort(names)
			return orRefusal(names, err)
		}),
		module.Func("remove", "Unload a module.", func(ctx context.Context, env *modules.Env, a struct {
			kmodArg
			kmodPersist
			kmodComment
		}) (any, error) {
			return orRefusal(h.removeKmod(ctx, env, a.Mod, a.Persist, a.Comment))
		}),
	)
}

func (h host) lsmod(context.Context, *modules.Env, module.None) (*value.List, error) {
	text, err := h.read("/proc/modules")
	list := value.NewList()
	for line := range strings.Lines(text) {
		if f := strings.Fields(line); len(f) > 3 {
			users := without(strings.Split(f[3], ","), []string{"", "-", "[permanent]"})
			list.Append(value.NewMap("size", f[1], "module", f[0], "depcount", f[2], "deps", users))
		}
	}
	return list, err
}
