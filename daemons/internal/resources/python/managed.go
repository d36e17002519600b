package python

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type managedArgs struct {
	Name string `salt:"name,required" doc:"The environment's absolute path."`
	venvOptions
	runner
	installOptions
	PipPkgs            commaList `salt:"pip_pkgs" doc:"Packages to install in it."`
	PipUpgrade         bool      `salt:"pip_upgrade" default:"false" doc:"Install the newest versions that are allowed."`
	PipIgnoreInstalled bool      `salt:"pip_ignore_installed" default:"false" doc:"Install over what is there."`
	PipExistsAction    string    `salt:"pip_exists_action" doc:"What pip does if a path exists: s(witch), i(gnore), w(ipe) or b(ackup)."`
	PipNoCacheDir      bool      `salt:"pip_no_cache_dir" default:"false" doc:"Use no cache."`
	PipCacheDir        string    `salt:"pip_cache_dir" doc:"The folder of pip's cache."`
	PipDownloadCache   string    `salt:"pip_download_cache" doc:"An older name for pip_cache_dir."`
	_                  any       `salt:"pip_download,unsupported"`
	state.Lenient
}

func (a managedArgs) options() pipOptions {
	return pipOptions{
		installOptions: a.installOptions, Upgrade: a.PipUpgrade, IgnoreInstalled: a.PipIgnoreInstalled, ExistsAction: a.PipExistsAction,
		NoCacheDir: a.PipNoCacheDir, CacheDir: a.PipCacheDir, DownloadCache: a.PipDownloadCache,
	}
}

func (a managedArgs) python() string { return filepath.Join(a.Name, "bin", "python") }

func (a managedArgs) pip(env *modules.Env) (pip, error) {
	return place{a.Name, a.runner}.pip(env, a.EnvVars)
}

func planManaged(ctx context.Context, c *state.Call, a managedArgs) (state.Plan, error) {
	_, _, _, err := request{packages: a.PipPkgs, files: a.Requirements, saltenv: c.Saltenv()}.gather(ctx, c.Env)
	if err = cmp.Or(checkVenvPath(a.Name), err); err != nil {
		return state.Plan{}, err
	}
	exists := executable(a.python())
	changes, forecast := value.NewMap(), "Virtualenv "+a.Name+" is set to be created"
	switch {
	case exists && a.Clear:
		forecast = "Virtualenv " + a.Name + " is set to be cleared"
		if err := a.noteCleared(ctx, c.Env, changes); err != nil {
			return state.Plan{}, err
		}
	case exists && c.Test: // only pip install can tell what it would do
		return state.Done("Virtualenv " + a.Name + " is already created")
	}
	return state.Change(forecast, changes, func(ctx context.Context) (state.Result, error) {
		result := state.Result{Comment: "virtualenv exists", Changes: changes}
		if !exists || a.Clear {
			if out, err := a.create(ctx, c.Env, a.Name, a.User); err != nil {
				return result, module.Failf("Failed to create virtualenv: %w", err)
			} else if out.Code != 0 {
				return result, errors.New(out.Stdout + out.Stderr)
			}
			if result.Comment = "Created new virtualenv"; a.Clear {
				result.Comment = "Cleared existing virtualenv"
			}
			if err := a.noteVersion(ctx, c.Env, changes, "new"); err != nil {
				return result, err
			}
		}
		if err := a.fill(ctx, c, changes); err != nil {
			return result, fmt.Errorf("%s\n%w", result.Comment, err)
		}
		return result, nil
	})
}

func (a managedArgs) noteCleared(ctx context.Context, env *modules.Env, changes *value.Map) error {
	p, err := a.pip(env)
	if err != nil {
		return err
	}
	packages, _ := p.freeze(ctx) // a broken pip is a reason to clear it
	changes.Set("cleared_packages", packages)
	return a.noteVersion(ctx, env, changes, "old")
}

// noteVersion reports, as Salt does, what python -V writes to standard error: since Python 3.4, nothing.
func (a managedArgs) noteVersion(ctx context.Context, env *modules.Env, changes *value.Map, key string) error {
	out, err := env.Exec(ctx, modules.Program{Args: []string{a.python(), "-V"}, Runas: a.User})
	changes.Set(key, out.Stderr)
	return err
}

// fill installs the packages, and notes those that came and went.
func (a managedArgs) fill(ctx context.Context, c *state.Call, changes *value.Map) error {
	if a.PipPkgs == nil && a.Requirements == nil && a.Editable == nil {
		return nil
	}
	p, err := a.pip(c.Env)
	if err != nil {
		return err
	}
	before, err := p.freeze(ctx)
	if err != nil {
		return err
	}
	out, err := p.install(ctx, a.options(), a.PipPkgs, c.Saltenv())
	if err != nil || idle(out) {
		return err
	}
	after, err := p.freeze(ctx)
	if err == nil && !slices.Equal(before, after) {
		changes.Set("packages", value.NewMap("new", without(after, before), "old", without(before, after)))
	}
	if out.Code != 0 {
		return errors.New(out.Stdout + "\n" + out.Stderr)
	}
	return err
}

// without returns the lines that others lacks, or an empty text for none.
func without(lines, others []string) any {
	rest := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
	if len(rest) == 0 {
		return ""
	}
	return rest
}
