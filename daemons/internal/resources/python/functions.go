package python

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/framing/value"
)

type packageArgs struct {
	Pkgs commaList `salt:"pkgs" doc:"The packages, as a list or with commas between them."`
	place
	Saltenv string `salt:"saltenv" default:"base" doc:"The environment of salt:// files."`
}

// outcome returns what became of a program, whose exit status becomes the job's.
func outcome(ctx context.Context, out modules.Output, err error) (*value.Map, error) {
	if out.Code != 0 {
		module.SetRetcode(ctx, out.Code)
	}
	return value.NewMap("retcode", out.Code, "stdout", out.Stdout, "stderr", out.Stderr), err
}

func install(ctx context.Context, env *modules.Env, a struct {
	packageArgs
	pipOptions
	DisableVersionCheck bool `salt:"disable_version_check" default:"false" doc:"Has no effect: pip never looks for a newer pip."`
}) (*value.Map, error) {
	p, err := a.pip(env, a.EnvVars)
	if err != nil {
		return nil, err
	}
	if a.Pkgs == nil && a.Requirements == nil && a.Editable == nil {
		return value.NewMap("retcode", 0, "stdout", "No packages to install."), nil
	}
	out, err := p.install(ctx, a.pipOptions, a.Pkgs, a.Saltenv)
	return outcome(ctx, out, err)
}

func uninstall(ctx context.Context, env *modules.Env, a struct {
	packageArgs
	Requirements commaList `salt:"requirements" doc:"Files that list the packages: paths or salt:// URLs."`
	generalOptions
	noTerminal
	ExtraArgs extraArgs `salt:"extra_args" doc:"Further arguments for pip."`
}) (*value.Map, error) {
	p, err := a.pip(env, nil)
	if err != nil {
		return nil, err
	}
	out, err := p.uninstall(ctx, a.generalOptions, request{packages: a.Pkgs, files: a.Requirements, saltenv: a.Saltenv}, a.ExtraArgs...)
	return outcome(ctx, out, err)
}

func (p place) installed(ctx context.Context, env *modules.Env, envVars *value.Map) (map[string]string, error) {
	tool, err := p.pip(env, envVars)
	if err != nil {
		return nil, err
	}
	return tool.installed(ctx)
}

func list(ctx context.Context, env *modules.Env, a struct {
	Prefix string `salt:"prefix" doc:"Only the packages whose names begin so."`
	place
	variables
}) (*value.Map, error) {
	versions, err := a.installed(ctx, env, a.EnvVars)
	found := value.NewMap()
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		if strings.HasPrefix(name, normalize(a.Prefix)) {
			found.Set(name, versions[name])
		}
	}
	return found, err
}

func isInstalled(ctx context.Context, env *modules.Env, a struct {
	Pkgname string `salt:"pkgname,required" doc:"The package's name."`
	place
}) (bool, error) {
	versions, err := a.installed(ctx, env, nil)
	return versions[normalize(a.Pkgname)] != "", err
}

func freeze(ctx context.Context, env *modules.Env, a struct {
	place
	noTerminal
	variables
}) ([]string, error) {
	p, err := a.pip(env, a.EnvVars)
	if err != nil {
		return nil, err
	}
	return p.freeze(ctx)
}

func listUpgrades(ctx context.Context, env *modules.Env, a place) (*value.Map, error) {
	p, err := a.pip(env, nil)
	if err != nil {
		return nil, err
	}
	behind, err := p.entries(ctx, "--outdated")
	found := value.NewMap()
	for _, e := range behind {
		found.Set(e.Name, e.Latest+" ["+e.Filetype+"]")
	}
	return found, err
}

func pipVersion(ctx context.Context, env *modules.Env, a place) (string, error) {
	p, err := a.pip(env, nil)
	if err != nil {
		return "", err
	}
	line, err := p.output(ctx, "--version")
	text, _, _ := strings.Cut(strings.TrimPrefix(line, "pip "), " ")
	return text, err
}
