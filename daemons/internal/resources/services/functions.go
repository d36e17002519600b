package services

import (
	"context"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

type function = module.Function[*modules.Env]

func (h host) functions() []module.Module[*modules.Env] {
	return []module.Module[*modules.Env]{module.New("service",
		h.action("start", "start", "Start a service."),
		h.action("stop", "stop", "Stop a service."),
		h.action("restart", "restart", "Restart a service."),
		h.action("reload", "reload", "Have a service read its configuration again."),
		h.action("force_reload", "force-reload", "Reload a service, or restart it if it cannot reload."),
		h.action("enable", "enable", "Have a service start at boot."),
		h.action("disable", "disable", "Keep a service from starting at boot."),
		module.Func("status", "Say whether a service runs, or for a glob which services do.", h.status),
		h.question("available", "Say whether a service exists.", isAvailable, true),
		h.question("missing", "Say whether a service does not exist.", isAvailable, false),
		h.question("enabled", "Say whether a service starts at boot.", isEnabled, true),
		h.question("disabled", "Say whether a service does not start at boot.", isEnabled, false),
		h.list("get_all", "List all services.", manager.all),
		h.list("get_running", "List the services that run.", manager.running),
		h.list("get_enabled", "List the services that start at boot.", func(m manager, ctx context.Context) ([]string, error) {
			return m.atBoot(ctx, true)
		}),
		h.list("get_disabled", "List the services that could start at boot and do not.", func(m manager, ctx context.Context) ([]string, error) {
			return m.atBoot(ctx, false)
		}),
		h.masking("mask", "Keep a systemd unit from being started at all.", func(ctx context.Context, m systemd, a maskArgs) (bool, error) {
			return true, m.setMask(ctx, a.Name, a.Runtime, true)
		}),
		h.masking("unmask", "Let a masked systemd unit be started.", func(ctx context.Context, m systemd, a maskArgs) (bool, error) {
			return true, m.setMask(ctx, a.Name, a.Runtime, false)
		}),
		h.masking("masked", "Say whether a systemd unit is masked.", func(_ context.Context, m systemd, a maskArgs) (bool, error) {
			return m.masked(a.Name, a.Runtime), nil
		}),
		module.Func("show", "Return the properties of a systemd unit.", h.show),
		module.Func("systemctl_reload", "Have systemd read its unit files again.", func(ctx context.Context, env *modules.Env, _ module.None) (bool, error) {
			return true, systemd{h, env}.reread(ctx)
		}),
		module.Func("offline", "Say whether systemd is installed but not running.", func(context.Context, *modules.Env, module.None) (bool, error) {
			return h.offline(), nil
		}),
	)}
}

type named struct {
	Name string `salt:"name,required" doc:"The service, or a systemd unit with its suffix."`
}

type listArgs struct {
	_ any `salt:"root,unsupported"`
}

type nameArgs struct {
	named
	_ any `salt:"root,unsupported"`
}

// systemdOptions have no effect on init scripts.
type systemdOptions struct {
	NoBlock       module.Opt[bool] `salt:"no_block" doc:"Only queue the systemd job. The default for force_reload, and for stopping or restarting salt-minion."`
	Unmask        bool             `salt:"unmask" default:"false" doc:"Unmask the unit first."`
	UnmaskRuntime bool             `salt:"unmask_runtime" default:"false" doc:"Remove the unit's runtime mask first."`
}

// do acts on the service, after lifting the masks that o names.
func (s service) do(ctx context.Context, verb string, o systemdOptions) (bool, error) {
	if m, ok := s.manager.(systemd); ok && verb != "stop" && verb != "disable" {
		for i, lift := range []bool{o.Unmask, o.UnmaskRuntime} {
			if !lift {
				continue
			}
			if err := m.setMask(ctx, s.name, i == 1, false); err != nil {
				return false, err
			}
		}
	}
	return s.act(ctx, verb, s.name, o.NoBlock)
}

type actionArgs struct {
	named
	systemdOptions
	_ any `salt:"root,unsupported"`
}

func (h host) action(name, verb, doc string) function {
	return module.Func(name, doc, func(ctx context.Context, env *modules.Env, a actionArgs) (bool, error) {
		s, err := h.service(ctx, env, a.Name)
		if err != nil {
			return false, err
		}
		if m, ok := s.manager.(systemd); ok && m.booted() {
			if _, err := s.current(ctx, ""); err != nil {
				return false, err
			}
		}
		return s.do(ctx, verb, a.systemdOptions)
	})
}

func isAvailable(ctx context.Context, s service) (bool, error) {
	st, err := s.look(ctx, s.name, "")
	return st.available, err
}

func isEnabled(ctx context.Context, s service) (bool, error) { return s.enabled(ctx, s.name) }

func (h host) question(name, doc string, ask func(context.Context, service) (bool, error), want bool) function {
	return module.Func(name, doc, func(ctx context.Context, env *modules.Env, a nameArgs) (bool, error) {
		s, err := h.service(ctx, env, a.Name)
		if err != nil {
			return false, err
		}
		answer, err := ask(ctx, s)
		return answer == want, err
	})
}

func (h host) list(name, doc string, get func(manager, context.Context) ([]string, error)) function {
	return module.Func(name, doc, func(ctx context.Context, env *modules.Env, _ listArgs) ([]string, error) {
		return get(h.manager(ctx, env), ctx)
	})
}

type statusArgs struct {
	named
	Sig string `salt:"sig" doc:"Without systemd, a regular expression for the service's command line, used in place of its script."`
}

func (h host) status(ctx context.Context, env *modules.Env, a statusArgs) (any, error) {
	s, err := h.service(ctx, env, a.Name)
	if err != nil {
		return nil, err
	}
	if !isPattern(a.Name) {
		st, err := s.look(ctx, a.Name, a.Sig)
		return st.running, err
	}
	names, err := s.all(ctx)
	found := value.NewMap()
	for _, name := range names {
		if pyre.Glob(a.Name, name) && name[0] != '-' {
			st, err := s.look(ctx, name, a.Sig)
			if err != nil {
				return nil, err
			}
			found.Set(name, st.running)
		}
	}
	return found, err
}

type maskArgs struct {
	named
	Runtime bool `salt:"runtime" default:"false" doc:"The mask that lasts until the next boot."`
	_       any  `salt:"root,unsupported"`
}

func (h host) masking(name, doc string, do func(context.Context, systemd, maskArgs) (bool, error)) function {
	return module.Func(name, doc, func(ctx context.Context, env *modules.Env, a maskArgs) (bool, error) {
		m, err := h.masker(ctx, env, a.Name)
		if err != nil {
			return false, err
		}
		return do(ctx, m, a)
	})
}

func (h host) masker(ctx context.Context, env *modules.Env, name string) (systemd, error) {
	s, err := h.service(ctx, env, name)
	if err == nil && !installed("systemctl") {
		err = module.Failf("Service masking not available on this minion")
	}
	return s.units, err
}

func (h host) show(ctx context.Context, env *modules.Env, a nameArgs) (*value.Map, error) {
	if _, err := h.service(ctx, env, a.Name); err != nil {
		return nil, err
	}
	return systemd{h, env}.properties(ctx, a.Name)
}
