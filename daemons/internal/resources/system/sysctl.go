package system

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

const sysctlDir = "/proc/sys/"

// swapSeparators turns a setting's name into its path, and back.
func swapSeparators(name string) string { return strings.NewReplacer(".", "/", "/", ".").Replace(name) }

type settingName struct {
	Name string `salt:"name,required" doc:"The setting, such as net.ipv4.ip_forward."`
}

func (s settingName) path() (string, error) {
	path := s.Name
	if i := strings.IndexAny(path, "./"); i >= 0 && path[i] == '.' {
		path = swapSeparators(path)
	}
	if !fs.ValidPath(path) || strings.ContainsAny(path, "=;") {
		return "", module.Invalidf("%s is not a valid sysctl", value.Repr(s.Name))
	}
	return sysctlDir + path, checkLine("sysctl", s.Name)
}

type setting struct {
	settingName
	Value any `salt:"value,required" doc:"Its value."`
}

func (s setting) text() string { return value.Str(s.Value) }

// is reports whether text is the value, however its parts are spaced.
func (s setting) is(text string) bool {
	return slices.Equal(strings.Fields(text), strings.Fields(s.text()))
}

func (s setting) check() (path string, err error) {
	if strings.ContainsAny(strings.TrimSpace(s.text()), "\r\n\x00") {
		return "", module.Invalidf("The value of %s must be one line", s.Name)
	}
	return s.path()
}

type lastingSetting struct {
	setting
	Config string `salt:"config" doc:"The file that sets it at boot; by default that of sysctl.default_config."`
}

func (h host) sysctlConfig() string {
	if h.booted() {
		return "/etc/sysctl.d/99-salt.conf"
	}
	return "/etc/sysctl.conf"
}

func parseSetting(line string) (name, text string, ok bool) {
	name, text, ok = strings.Cut(strings.TrimSpace(line), "=")
	return strings.TrimSpace(name), strings.TrimSpace(text), ok && !strings.HasPrefix(name, "#") && !strings.HasPrefix(name, ";")
}

// configured returns the settings in a file, where the last of a name wins.
func (h host) configured(config string) (*value.Map, error) {
	text, err := h.read(config)
	settings := value.NewMap()
	for line := range strings.Lines(text) {
		if name, v, ok := parseSetting(line); ok {
			settings.Set(name, v)
		}
	}
	return settings, err
}

func (h host) assign(s setting) error {
	path, err := s.check()
	if err != nil {
		return err
	}
	f, err := os.OpenFile(h.at(path), os.O_WRONLY|os.O_TRUNC, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return module.Failf("sysctl %s does not exist", s.Name)
	}
	if err != nil {
		return err
	}
	_, err = f.WriteString(strings.TrimSpace(s.text()) + "\n")
	return errors.Join(err, f.Close())
}

// settingState is how a setting stands.
type settingState struct {
	known, live   bool // the kernel has it, and with the value
	listed, saved bool // the file has it, and with the value
}

func (h host) inspect(s lastingSetting) (settingState, error) {
	path, err := s.check()
	if err != nil {
		return settingState{}, err
	}
	current, _ := h.read(path) // some can only be written
	settings, err := h.configured(cmp.Or(s.Config, h.sysctlConfig()))
	known, listed := current != "", settings.Has(s.Name)
	return settingState{known, known && s.is(current), listed, listed && s.is(settings.Text(s.Name))}, err
}

// persist writes the file first, so a setting whose module is not loaded yet holds after the next boot.
func (h host) persist(ctx context.Context, env *modules.Env, s lastingSetting, now settingState) error {
	if !now.saved {
		config := cmp.Or(s.Config, h.sysctlConfig())
		err := h.edit(ctx, env, config, func(text string) string {
			if !exists(h.at(config)) {
				text = "#\n# Kernel sysctl configuration\n#\n"
			}
			return putLine(text, s.Name+" = "+strings.TrimSpace(s.text()), func(line string) bool {
				name, _, ok := parseSetting(line)
				return ok && name == s.Name
			})
		})
		if err != nil {
			return err
		}
	}
	if now.live {
		return nil
	}
	return h.assign(s.setting)
}

func (h host) planSysctl(_ context.Context, c *state.Call, s lastingSetting) (state.Plan, error) {
	now, err := h.inspect(s)
	if err != nil {
		return state.Plan{}, err
	}
	var comment string
	switch {
	case now.live && now.saved:
		return state.Done(fmt.Sprintf("Sysctl value %s = %s is already set", s.Name, s.text()))
	case now.listed:
		comment = "Sysctl option %s would be changed to %s"
	case now.live:
		comment = "Sysctl value is currently set on the running system but not in a config file. Sysctl option %s set to be changed to %s in config file."
	default:
		comment = "Sysctl option %s set to be changed to %s"
	}
	return state.Change(fmt.Sprintf(comment, s.Name, s.text()), nil, func(ctx context.Context) (state.Result, error) {
		if err := h.persist(ctx, c.Env, s, now); err != nil {
			return state.Result{}, module.Failf("Failed to set %s to %s: %w", s.Name, s.text(), err)
		}
		return state.Result{Comment: fmt.Sprintf("Updated sysctl value %s = %s", s.Name, s.text()), Changes: value.NewMap(s.Name, s.Value)}, nil
	})
}

func (h host) sysctlModule() module.Module[*modules.Env] {
	return module.New("sysctl",
		module.Func("default_config", "Return the file in which settings are kept by default.",
			func(context.Context, *modules.Env, module.None) (string, error) { return h.sysctlConfig(), nil }),
		module.Func("get", "Return a setting's value.", func(_ context.Context, _ *modules.Env, s settingName) (string, error) {
			path, err := s.path()
			if err != nil {
				return "", err
			}
			if !exists(h.at(path)) { // not an error, since templates ask for settings that a kernel may lack
				return fmt.Sprintf("sysctl: cannot stat %s: No such file or directory", path), nil
			}
			text, err := h.read(path)
			return strings.TrimSpace(text), err
		}),
		module.Func("show", "Return all settings of the kernel, or of a file.", h.showSettings),
		module.Func("assign", "Change a setting until the next boot.", func(_ context.Context, _ *modules.Env, s setting) (*value.Map, error) {
			return value.NewMap(s.Name, s.text()), h.assign(s)
		}),
		module.Func("persist", "Change a setting, now and at boot.", func(ctx context.Context, env *modules.Env, s lastingSetting) (string, error) {
			now, err := h.inspect(s)
			if err != nil || now.live && now.saved {
				return "Already set", err
			}
			return "Updated", h.persist(ctx, env, s, now)
		}),
	)
}

func (h host) showSettings(ctx context.Context, _ *modules.Env, a struct {
	Config any `salt:"config_file" default:"false" doc:"A file to read instead."`
}) (*value.Map, error) {
	if value.Truthy(a.Config) {
		return h.configured(value.Str(a.Config))
	}
	settings := value.NewMap()
	err := filepath.WalkDir(h.at(sysctlDir), func(path string, entry fs.DirEntry, err error) error {
		// sysctl -a leaves these out too: reading the first does work, and the others are obsolete.
		if err == nil && !entry.IsDir() && !slices.Contains([]string{"stat_refresh", "base_reachable_time", "retrans_time"}, entry.Name()) {
			if text, err := os.ReadFile(path); err == nil && len(text) > 0 {
				lines := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
				settings.Set(swapSeparators(strings.TrimPrefix(path, h.at(sysctlDir))), lines[len(lines)-1])
			}
		}
		return ctx.Err()
	})
	return settings, err
}
