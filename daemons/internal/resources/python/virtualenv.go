package python

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/framing/value"
)

type venvOptions struct {
	VenvBin            string           `salt:"venv_bin" doc:"A virtualenv program, a Python, or venv for python3 -m venv; by default virtualenv if it is installed."`
	SystemSitePackages bool             `salt:"system_site_packages" default:"false" doc:"Let it see the system's packages."`
	Clear              bool             `salt:"clear" default:"false" doc:"Empty it and start afresh."`
	Python             string           `salt:"python" doc:"The interpreter that it is for."`
	ExtraSearchDir     commaList        `salt:"extra_search_dir" doc:"Folders in which virtualenv looks for pip's wheel."`
	NeverDownload      module.Opt[bool] `salt:"never_download" doc:"Whether virtualenv keeps to the pip that it carries."`
	Prompt             string           `salt:"prompt" doc:"The shell prompt's prefix."`
	Distribute         bool             `salt:"distribute" default:"false" doc:"Has no effect, as since virtualenv 1.10."`
}

// maker returns the program that makes environments, and whether it is Python's own venv.
func (o venvOptions) maker(env *modules.Env) (args []string, builtIn bool, err error) {
	program := o.VenvBin
	if program == "" && env.Pillar != nil {
		program = env.Pillar().Text("venv_bin")
	}
	if program = cmp.Or(program, env.Opts.Text("venv_bin")); program == "" {
		program = "venv"
		onPath := func(dir string) bool { return executable(filepath.Join(dir, "virtualenv")) }
		if slices.ContainsFunc(filepath.SplitList(env.Environ()["PATH"]), onPath) {
			program = "virtualenv"
		}
	}
	switch name := filepath.Base(program); {
	case program == "venv":
		return []string{cmp.Or(o.Python, "python3"), "-m", "venv"}, true, nil
	case !slices.Contains([]string{"python", "pypy"}, strings.TrimRight(name, "0123456789.")):
		return []string{program}, strings.Contains(name, "venv"), nil
	case o.Python != "":
		return nil, false, module.Failf("Pass the target interpreter either as `venv_bin` or as `python`, not both.")
	}
	return []string{program, "-m", "venv"}, true, nil
}

func (o venvOptions) command(env *modules.Env, venvOnly []string) ([]string, error) {
	args, builtIn, err := o.maker(env)
	if err != nil {
		return nil, err
	}
	c := newCommand(args...)
	if len(args) == 1 {
		c.option("python", o.Python)
	}
	c.option("extra-search-dir", o.ExtraSearchDir...)
	c.flag("never-download", o.NeverDownload.Value)
	c.flag("download", !o.NeverDownload.Or(true))
	misplaced := venvOnly
	if builtIn {
		misplaced = c.args[len(args):]
	}
	if len(misplaced) > 0 {
		return nil, module.Failf("The option %s is not supported by '%s'", misplaced[0], strings.Join(args, " "))
	}
	c.option("prompt", o.Prompt)
	c.flag("clear", o.Clear)
	c.flag("system-site-packages", o.SystemSitePackages)
	return append(c.args, venvOnly...), nil
}

func checkVenvPath(path string) error {
	if !filepath.IsAbs(path) || filepath.Clean(path) == "/" {
		return module.Invalidf("A virtualenv needs an absolute path other than /, not '%s'", path)
	}
	return nil
}

// create makes an environment. It removes one that it began and could not
// finish, which a later run would take for whole.
func (o venvOptions) create(ctx context.Context, env *modules.Env, path, user string, venvOnly ...string) (modules.Output, error) {
	args, err := o.command(env, venvOnly)
	if err = cmp.Or(checkVenvPath(path), err); err != nil {
		return modules.Output{}, err
	}
	_, absent := os.Lstat(path)
	out, err := env.Exec(ctx, modules.Program{Args: append(args, path), Runas: user})
	if _, stillAbsent := os.Lstat(path); (err != nil || out.Code != 0) && errors.Is(absent, os.ErrNotExist) && stillAbsent == nil {
		if _, problem := env.Output(context.WithoutCancel(ctx), modules.Program{Args: []string{"rm", "-rf", "--", path}, Runas: user}); problem != nil {
			err = errors.Join(err, fmt.Errorf("removing the unfinished virtualenv: %w", problem))
		}
	}
	return out, err
}

func create(ctx context.Context, env *modules.Env, a struct {
	Path string `salt:"path,required" doc:"The environment's absolute path."`
	venvOptions
	noTerminal
	Pip      bool   `salt:"pip" default:"false" doc:"Has no effect: both tools install pip."`
	Symlinks bool   `salt:"symlinks" doc:"With venv, link to the interpreter."`
	Upgrade  bool   `salt:"upgrade" doc:"With venv, move the environment to this Python."`
	User     string `salt:"user" doc:"The user to run as."`
	Saltenv  string `salt:"saltenv" default:"base" doc:"Has no effect."`
}) (*value.Map, error) {
	venvOnly := newCommand()
	venvOnly.flag("symlinks", a.Symlinks)
	venvOnly.flag("upgrade", a.Upgrade)
	out, err := a.create(ctx, env, a.Path, a.User, venvOnly.args...)
	return outcome(ctx, out, err)
}
