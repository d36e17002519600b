// Package system manages kernel settings and modules, mounts, the time zone and locales.
package system

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// Functions returns the execution modules.
func Functions() []module.Module[*modules.Env] { return host("").functions() }

// States returns the state modules.
func States() []state.Module { return host("").states() }

// host is the folder that holds the system's /etc, /proc and the rest. It is
// empty except in tests, which must leave the real kernel alone.
type host string

func (h host) functions() []module.Module[*modules.Env] {
	return []module.Module[*modules.Env]{h.sysctlModule(), h.kmodModule(), h.mountModule(), h.timezoneModule(), h.localeModule()}
}

func (h host) states() []state.Module {
	return []state.Module{
		state.NewModule("sysctl",
			state.Func("present", "Ensure that a kernel setting has a value, now and at boot.", h.planSysctl)),
		state.NewModule("kmod",
			state.Func("present", "Ensure that kernel modules are loaded.", h.planKmod),
			state.Func("absent", "Ensure that kernel modules are not loaded.", h.planNoKmod)),
		state.NewModule("mount",
			state.Func("mounted", "Ensure that a file system is mounted.", h.planMounted),
			state.Func("unmounted", "Ensure that nothing is mounted on a folder.", h.planUnmounted),
			state.Func("swap", "Ensure that a device or file is in use as swap.", h.planSwap),
			state.Func("fstab_present", "Ensure that the fstab has an entry.", h.planEntry),
			state.Func("fstab_absent", "Ensure that the fstab lacks an entry.", h.planNoEntry),
			state.Func("mod_watch", "Remount a file system.", h.planRemount)),
		state.NewModule("timezone",
			state.Func("system", "Ensure that the system has a time zone.", h.planZone)),
		state.NewModule("locale",
			state.Func("system", "Ensure that the system has a locale.", h.planSystemLocale),
			state.Func("present", "Ensure that a locale has been generated.", h.planLocale)),
	}
}

func (h host) at(path string) string { return string(h) + path }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// booted reports whether systemd is running, and with it timedatectl and its kin work.
func (h host) booted() bool { return exists(h.at("/run/systemd/system")) }

// read returns the text of a file, and nothing for one that is missing.
func (h host) read(path string) (string, error) {
	text, err := hostfile.Read(h.at(path), hostfile.MaxText)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return string(text), err
}

// editLock keeps the parallel states of a run from losing each other's lines.
type editLock struct{ sync.Mutex }

// edit replaces a file, or makes it, if change alters its text.
func (h host) edit(ctx context.Context, env *modules.Env, path string, change func(string) string) error {
	lock := modules.Shared[editLock](env)
	lock.Lock()
	defer lock.Unlock()
	before, err := h.read(path)
	if err != nil {
		return err
	}
	after := change(before)
	if after == before {
		return nil
	}
	if err := hostfile.MakeDirs(ctx, filepath.Dir(h.at(path)), hostfile.Same); err != nil {
		return err
	}
	return hostfile.Write(ctx, h.at(path), hostfile.Same, []byte(after))
}

// replaceLines gives each line, without its end, to change, which returns what
// takes its place, with its end, or false to keep it.
func replaceLines(text string, change func(line string) (string, bool)) (_ string, found bool) {
	var b strings.Builder
	for line := range strings.Lines(text) {
		if other, ok := change(strings.TrimSuffix(line, "\n")); ok {
			line, found = other, true
		}
		b.WriteString(line)
	}
	return b.String(), found
}

// putLine puts a line in the place of each that matches, or else at the end.
func putLine(text, line string, matches func(string) bool) string {
	text, found := replaceLines(text, func(old string) (string, bool) { return line + "\n", matches(old) })
	if found {
		return text
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text + line + "\n"
}

// setVariable sets a variable in a file that a shell reads. text must be quoted already.
func (h host) setVariable(ctx context.Context, env *modules.Env, path, name, text string) error {
	return h.edit(ctx, env, path, func(old string) string {
		return putLine(old, name+"="+text, func(line string) bool { return strings.HasPrefix(line, name+"=") })
	})
}

// checkLine refuses what a program would take for an option, or a file for several lines.
func checkLine(what, text string) error {
	if strings.TrimSpace(text) == "" || strings.ContainsAny(text[:1], "-#") || strings.ContainsAny(text, "\r\n\x00") {
		return module.Invalidf("%s is not a valid %s", value.Repr(text), what)
	}
	return nil
}

func grain(ctx context.Context, env *modules.Env, name string) any {
	return env.Grains.Having(ctx, name).Get(name)
}

func run(ctx context.Context, env *modules.Env, argv ...string) (string, error) {
	return env.Output(ctx, modules.Program{Args: argv})
}

// refusal is what a program said when it failed.
type refusal string

func (r refusal) Error() string { return string(r) }

// attempt runs a program as a user, if one is given. Its failure is a refusal.
func attempt(ctx context.Context, env *modules.Env, user string, argv ...string) error {
	out, err := env.Exec(ctx, modules.Program{Args: argv, Runas: user})
	if err != nil || out.Code == 0 {
		return err
	}
	if out.Stderr == "" {
		return refusal(argv[0] + " exited with " + value.Str(int64(out.Code)))
	}
	return refusal(out.Stderr)
}

// orRefusal gives a refusal as the result, as many of Salt's functions do.
func orRefusal(result any, err error) (any, error) {
	if _, ok := errors.AsType[refusal](err); ok {
		return err.Error(), nil
	}
	return result, err
}
