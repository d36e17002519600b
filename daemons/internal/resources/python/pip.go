package python

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/web"
	"github.com/brine/brine/framing/value"
)

// place says which pip to run, and how.
type place struct {
	BinEnv string `salt:"bin_env" doc:"A virtual environment, or the path of a Python or a pip; by default python3 from PATH."`
	runner
}

type runner struct {
	User string `salt:"user" doc:"The user to run as."`
	Cwd  string `salt:"cwd" doc:"The folder to run in."`
}

type variables struct {
	EnvVars *value.Map `salt:"env_vars" doc:"Variables to add to pip's environment."`
}

type noTerminal struct {
	_ bool `salt:"use_vt,unsupported" default:"false"`
}

// pip runs the pip of one Python environment.
type pip struct {
	env     *modules.Env
	program modules.Program
}

func (p place) pip(env *modules.Env, envVars *value.Map) (pip, error) {
	vars := map[string]string{"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_NO_INPUT": "1"}
	args := []string{"python3", "-m", "pip"}
	switch info, err := os.Stat(p.BinEnv); {
	case p.BinEnv == "":
	case err != nil || !info.IsDir() && !executable(p.BinEnv):
		return pip{}, module.Failf("Access denied to %s, could not find a pip binary", p.BinEnv)
	case info.IsDir():
		versioned, _ := filepath.Glob(filepath.Join(p.BinEnv, "bin", "python[23].*[0-9]"))
		paths := append([]string{p.BinEnv + "/python", p.BinEnv + "/bin/python", p.BinEnv + "/bin/python3"}, versioned...)
		i := slices.IndexFunc(paths, executable)
		if i < 0 {
			return pip{}, module.Failf("Could not find a pip binary in virtualenv %s", p.BinEnv)
		}
		args[0], vars["VIRTUAL_ENV"] = filepath.Clean(paths[i]), p.BinEnv
	case strings.Contains(filepath.Base(p.BinEnv), "python"):
		args[0] = p.BinEnv
	default:
		args = []string{p.BinEnv}
	}
	for name, v := range envVars.All() {
		vars[value.Str(name)] = value.Str(v)
	}
	return pip{env, modules.Program{Args: args, Dir: p.Cwd, Runas: p.User, Env: vars}}, nil
}

func executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// command is a pip subcommand, with the variables that carry its secrets.
type command struct {
	args []string
	vars map[string]string
}

func newCommand(args ...string) *command { return &command{args, map[string]string{}} }

// exec runs pip. An exit status other than zero is not an error.
func (p pip) exec(ctx context.Context, c *command) (modules.Output, error) {
	program := p.program
	program.Args, program.Env = slices.Concat(program.Args, c.args), maps.Clone(program.Env)
	maps.Copy(program.Env, c.vars)
	out, err := p.env.Exec(ctx, program)
	out.Stdout, out.Stderr = web.RedactText(out.Stdout), web.RedactText(out.Stderr)
	return out, err
}

// output returns what a subcommand that must succeed prints.
func (p pip) output(ctx context.Context, args ...string) (string, error) {
	out, err := p.exec(ctx, newCommand(args...))
	if err == nil && out.Code != 0 {
		err = module.Failf("%s", cmp.Or(out.Stderr, out.Stdout, fmt.Sprintf("pip exited with %d", out.Code)))
	}
	return out.Stdout, err
}

// change runs a subcommand that may add or remove packages.
func (p pip) change(ctx context.Context, c *command) (modules.Output, error) {
	out, err := p.exec(ctx, c)
	if !idle(out) {
		cache := modules.Shared[listings](p.env)
		cache.mu.Lock()
		defer cache.mu.Unlock()
		clear(cache.byPip) // environments may share packages
	}
	return out, err
}

// idle reports whether pip install said that it had nothing to do.
func idle(out modules.Output) bool {
	return out.Code == 0 && strings.Contains(out.Stdout, "Requirement already") && !strings.Contains(out.Stdout, "Installing collected")
}

// entry is a package in the output of pip list.
type entry struct {
	Name, Version, Location string
	Latest                  string `json:"latest_version"`
	Filetype                string `json:"latest_filetype"`
}

func (p pip) entries(ctx context.Context, option string) ([]entry, error) {
	text, err := p.output(ctx, "list", "--format=json", option)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(text) { // a site's start-up code may print too
		var entries []entry
		if json.Unmarshal([]byte(line), &entries) == nil {
			return entries, nil
		}
	}
	return nil, module.Failf("pip list printed no JSON")
}

// listings holds what each pip of a state run has listed.
type listings struct {
	mu    sync.Mutex
	byPip map[string]listing
}

type listing struct {
	versions map[string]string
	folders  map[string]int64 // their times tell of what another state has installed
}

func modified(path string) int64 {
	if info, err := os.Stat(path); err == nil {
		return info.ModTime().UnixNano()
	}
	return 0
}

func (l listing) current() bool {
	for folder, at := range l.folders {
		if modified(folder) != at {
			return false
		}
	}
	return l.versions != nil
}

// installed returns the packages' versions by normalized name. The caller must not change them.
func (p pip) installed(ctx context.Context) (map[string]string, error) {
	cache, key := modules.Shared[listings](p.env), fmt.Sprintf("%q", p.program)
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if l := cache.byPip[key]; l.current() {
		return l.versions, nil
	}
	entries, err := p.entries(ctx, "--verbose")
	if err != nil {
		return nil, err
	}
	l := listing{map[string]string{}, map[string]int64{}}
	for _, e := range entries {
		l.versions[normalize(e.Name)], l.folders[e.Location] = e.Version, modified(e.Location)
	}
	if cache.byPip == nil {
		cache.byPip = map[string]listing{}
	}
	cache.byPip[key] = l
	return l.versions, nil
}

func (p pip) freeze(ctx context.Context) ([]string, error) {
	text, err := p.output(ctx, "freeze", "--all")
	return strings.FieldsFunc(text, func(c rune) bool { return c == '\n' }), err
}
