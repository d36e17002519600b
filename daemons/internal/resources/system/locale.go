package system

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// locale is a name of the form "language_TERRITORY.codeset@modifier charmap".
type locale struct{ base, codeset, modifier, charmap string }

func parseLocale(name string) (l locale) {
	name, l.charmap, _ = strings.Cut(strings.TrimSpace(name), " ")
	name, l.modifier, _ = strings.Cut(name, "@")
	l.base, l.codeset, _ = strings.Cut(name, ".")
	return l
}

// name leaves out the charmap.
func (l locale) name() string {
	return l.base + strings.TrimSuffix("."+l.codeset, ".") + strings.TrimSuffix("@"+l.modifier, "@")
}

// normal returns the name as "locale -a" spells it.
func (l locale) normal() string {
	if language, territory, ok := strings.Cut(l.base, "_"); ok {
		l.base = language + "_" + strings.ToUpper(territory)
	}
	l.codeset = strings.ReplaceAll(strings.ToLower(l.codeset), "-", "")
	return l.name()
}

// checkLocale matters because shells read the files that the name goes into.
func checkLocale(name string) error {
	if strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_.@- ") != "" {
		return module.Invalidf("%s is not a valid locale", value.Repr(name))
	}
	return checkLine("locale", name)
}

const (
	localeConf    = "/etc/locale.conf"
	defaultLocale = "/etc/default/locale"
)

// localeSetting returns the file and the variable that hold the system's locale.
func (h host) localeSetting(ctx context.Context, env *modules.Env) (path, variable string) {
	switch family := grain(ctx, env, "os_family"); {
	case exists(h.at(localeConf)) && (h.booted() || family != "Debian"):
	case family == "Debian":
		return defaultLocale, "LANG"
	case family == "Suse" && !h.booted():
		return "/etc/sysconfig/language", "RC_LANG"
	case family == "RedHat" && !h.booted():
		return "/etc/sysconfig/i18n", "LANG"
	}
	return localeConf, "LANG"
}

func (h host) variables(path string) (*value.Map, error) {
	text, err := h.read(path)
	vars := value.NewMap()
	for line := range strings.Lines(text) {
		if name, v, ok := parseSetting(line); ok {
			vars.Set(name, strings.Trim(v, `"'`))
		}
	}
	return vars, err
}

func (h host) systemLocale(ctx context.Context, env *modules.Env, _ module.None) (string, error) {
	path, variable := h.localeSetting(ctx, env)
	vars, err := h.variables(path)
	return vars.Text(variable), err
}

func (h host) setLocale(ctx context.Context, env *modules.Env, name string) error {
	path, variable := h.localeSetting(ctx, env)
	vars, err := h.variables(path)
	if err = errors.Join(err, checkLocale(name)); err != nil {
		return err
	}
	if h.booted() { // so that services started from now on get it
		argv := []string{"localectl", "set-locale", "LANG=" + name}
		for key, v := range vars.All() {
			if key == "LANGUAGE" || strings.HasPrefix(value.Str(key), "LC_") {
				argv = append(argv, fmt.Sprintf("%s=%s", key, v))
			}
		}
		if _, err = run(ctx, env, argv...); err == nil {
			return nil
		}
		env.Log.Debug("Setting the locale without systemd's help", "error", err)
	}
	return h.setVariable(ctx, env, path, variable, `"`+name+`"`)
}

func listLocales(ctx context.Context, env *modules.Env, _ module.None) ([]string, error) {
	out, err := run(ctx, env, "locale", "-a")
	return strings.Split(out, "\n"), err
}

func hasLocale(ctx context.Context, env *modules.Env, a localeArg) (bool, error) {
	names, err := listLocales(ctx, env, module.None{})
	want := parseLocale(a.Locale).normal()
	return slices.ContainsFunc(names, func(name string) bool { return parseLocale(name).normal() == want }), err
}

// supported returns the line of locale.gen for a locale, if the C library can make it.
func (h host) supported(l locale) (string, error) {
	const list = "/usr/share/i18n/SUPPORTED"
	text, err := h.read(list)
	for line := range strings.Lines(text) {
		if other := parseLocale(line); other.normal() == l.normal() && cmp.Or(l.charmap, other.charmap) == other.charmap {
			return strings.TrimSpace(line), nil
		}
	}
	if charmap := cmp.Or(l.charmap, l.codeset); text == "" && charmap != "" && exists(h.at("/usr/share/i18n/locales/"+l.base)) {
		return l.name() + " " + charmap, nil
	}
	return "", cmp.Or(err, error(refusal("it is not in "+list)))
}

func (h host) generateLocale(ctx context.Context, env *modules.Env, name string) error {
	if err := checkLocale(name); err != nil {
		return err
	}
	entry, err := h.supported(parseLocale(name))
	if err != nil {
		return err
	}
	if exists(h.at("/etc/locale.gen")) {
		if err := h.edit(ctx, env, "/etc/locale.gen", func(text string) string { return enableLocale(text, entry) }); err != nil {
			return err
		}
	}
	l := parseLocale(entry)
	argv := []string{"locale-gen"} // makes all that locale.gen lists
	if grain(ctx, env, "os") == "Ubuntu" {
		argv = append(argv, l.name())
	}
	if err := attempt(ctx, env, "", argv...); !errors.Is(err, exec.ErrNotFound) {
		return err
	}
	return attempt(ctx, env, "", "localedef", "--force", "--quiet", "-i", locale{base: l.base, modifier: l.modifier}.name(), "-f", l.charmap, l.name())
}

// enableLocale makes sure that the text of locale.gen lists entry.
func enableLocale(text, entry string) string {
	if slices.Contains(strings.Split(text, "\n"), entry) {
		return text
	}
	return putLine(text, entry, func(line string) bool { return strings.Trim(line, "# \t") == entry })
}

type localeArg struct {
	Locale string `salt:"locale,required" doc:"The locale, such as en_US.UTF-8."`
}

type localeName struct {
	Name string `salt:"name,required" doc:"The locale, such as en_US.UTF-8."`
}

func (h host) planSystemLocale(ctx context.Context, c *state.Call, a localeName) (state.Plan, error) {
	current, err := h.systemLocale(ctx, c.Env, module.None{})
	if err = errors.Join(err, checkLocale(a.Name)); err != nil {
		return state.Plan{}, err
	}
	if current == a.Name {
		return state.Done(fmt.Sprintf("System locale %s already set", a.Name))
	}
	return state.Change(fmt.Sprintf("System locale %s needs to be set", a.Name), nil, func(ctx context.Context) (state.Result, error) {
		if err := h.setLocale(ctx, c.Env, a.Name); err != nil {
			return state.Result{}, module.Failf("Failed to set system locale: %w", err)
		}
		return state.Result{Comment: "Set system locale " + a.Name, Changes: value.NewMap("locale", a.Name)}, nil
	})
}

func (h host) planLocale(ctx context.Context, c *state.Call, a localeName) (state.Plan, error) {
	present, err := hasLocale(ctx, c.Env, localeArg{a.Name})
	if err != nil {
		return state.Plan{}, err
	}
	if present {
		return state.Done(fmt.Sprintf("Locale %s is already present", a.Name))
	}
	return state.Change(fmt.Sprintf("Locale %s needs to be generated", a.Name), nil, func(ctx context.Context) (state.Result, error) {
		if err := h.generateLocale(ctx, c.Env, a.Name); err != nil {
			return state.Result{}, module.Failf("Failed to generate locale %s: %w", a.Name, err)
		}
		return state.Result{Comment: "Generated locale " + a.Name, Changes: value.NewMap("locale", a.Name)}, nil
	})
}

func (h host) localeModule() module.Module[*modules.Env] {
	return module.New("locale",
		module.Func("get_locale", "Return the system's locale.", h.systemLocale),
		module.Func("set_locale", "Set the system's locale.", func(ctx context.Context, env *modules.Env, a localeArg) (bool, error) {
			return true, h.setLocale(ctx, env, a.Locale)
		}),
		module.Func("list_avail", "Return the locales that have been generated.", listLocales),
		module.Func("avail", "Say whether a locale has been generated.", hasLocale),
		module.Func("gen_locale", "Generate a locale.", func(ctx context.Context, env *modules.Env, a struct {
			localeArg
			_ bool `salt:"verbose,unsupported" default:"false"`
		}) (bool, error) {
			err := h.generateLocale(ctx, env, a.Locale)
			if _, refused := errors.AsType[refusal](err); refused {
				env.Log.Error("Cannot generate a locale", "locale", a.Locale, "error", err)
				return false, nil
			}
			return true, err
		}),
	)
}
