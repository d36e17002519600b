package callcmd

import (
	"errors"
	"io"
	"path/filepath"

	"github.com/brine/brine/daemons/internal/cli"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/framing/value"
)

type options struct {
	flags     *daemon.Flags
	output    *cli.OutputFlags
	arguments *cli.ArgFlags

	local, grains, doc                       bool
	passRetcode, showMetadata, noReturnEvent bool
	master, id, cacheDir, setMetadata        string
	returners, user                          string
	fileRoots, pillarRoots                   []string
	statesDirs, moduleDirs                   []string
	timeout                                  float64
}

func newOptions() *options {
	o := &options{flags: daemon.NewFlags("salt-call", "[options] FUNCTION [ARGUMENT...]")}
	fs := o.flags.FlagSet
	o.output, o.arguments = cli.AddOutputFlags(fs), cli.AddArgFlags(fs)
	fs.BoolVar(&o.local, "local", false, "run without a master")
	fs.BoolVarP(&o.grains, "grains", "g", false, "print the grains")
	fs.BoolVarP(&o.doc, "doc", "d", false, "print the documentation of a module or function, or of all")
	cli.Alias(fs, "doc", "documentation")
	fs.BoolVar(&o.passRetcode, "retcode-passthrough", false, "exit with the function's own return code")
	fs.BoolVar(&o.showMetadata, "metadata", false, "print the whole return, not only its value")
	fs.StringVar(&o.setMetadata, "set-metadata", "", "attach this `YAML` to the return")
	fs.BoolVar(&o.noReturnEvent, "no-return-event", false, "do not send the return to the master")
	fs.StringVar(&o.returners, "return", "", "also give the return to these `RETURNERS`, apart by commas")
	fs.StringVar(&o.master, "master", "", "use this `HOST` as the master")
	fs.StringVar(&o.id, "id", "", "use this minion `ID`")
	fs.StringVar(&o.user, "priv", "", "run as this `USER`, and not as the minion's")
	fs.StringVar(&o.cacheDir, "cachedir", "", "use this `DIR` as the cache")
	fs.StringArrayVar(&o.fileRoots, "file-root", nil, "with --local, read states and files from this `DIR`")
	fs.StringArrayVar(&o.pillarRoots, "pillar-root", nil, "with --local, read the pillar from this `DIR`")
	fs.Float64VarP(&o.timeout, "timeout", "t", 0, "`SECONDS` to wait for a sign-in at first")
	fs.Bool("skip-grains", false, "accepted for Salt's sake: grains are only collected when used")
	fs.Bool("refresh-grains-cache", false, "accepted for Salt's sake: grains are never cached on disk")
	fs.StringArrayVar(&o.statesDirs, "states-dir", nil, "also load Python state modules from this `DIR`")
	fs.StringSliceVarP(&o.moduleDirs, "module-dirs", "m", nil, "also load Python modules from these `DIRS`, apart by commas")
	cli.Unsupported(fs, "module-executors", "", true, "Brine's minion has no executors")
	return o
}

// words returns the function and its arguments.
func (o *options) words(stdin io.Reader) ([]string, error) {
	words, err := o.arguments.Words(stdin)
	switch {
	case err != nil:
		return nil, err
	case o.grains && len(words) > 0:
		return nil, errors.New("--grains takes no function")
	case o.grains:
		return []string{"grains.items"}, nil
	case o.doc:
		return append([]string{"sys.doc"}, words...), nil
	case len(words) == 0:
		return nil, errors.New("name a function to run, such as test.ping")
	}
	return words, nil
}

func (o *options) overrides() *value.Map {
	settings := o.flags.Overrides()
	if o.local || o.grains || o.doc {
		settings.Set("file_client", "local")
	}
	if o.master != "" {
		settings.Set("master", o.master)
	}
	if o.returners != "" {
		settings.Set("return", o.returners)
	}
	if o.id != "" {
		settings.Set("id", o.id)
	}
	if o.user != "" {
		settings.Set("user", o.user)
	}
	if o.cacheDir != "" {
		settings.Set("cachedir", absolute(o.cacheDir))
	}
	if len(o.fileRoots) > 0 {
		settings.Set("file_roots", baseRoots(o.fileRoots))
	}
	if len(o.pillarRoots) > 0 {
		settings.Set("pillar_roots", baseRoots(o.pillarRoots))
	}
	if len(o.statesDirs) > 0 {
		settings.Set("states_dirs", allAbsolute(o.statesDirs))
	}
	if len(o.moduleDirs) > 0 {
		settings.Set("module_dirs", allAbsolute(o.moduleDirs))
	}
	if o.timeout > 0 {
		settings.Set("auth_timeout", o.timeout)
	}
	return settings
}

func baseRoots(dirs []string) *value.Map { return value.NewMap("base", allAbsolute(dirs)) }

func allAbsolute(dirs []string) *value.List {
	list := value.NewList()
	for _, dir := range dirs {
		list.Append(absolute(dir))
	}
	return list
}

// checkRoots refuses roots that would go unread, since the master's would be applied instead.
func (o *options) checkRoots(fileClient string) error {
	switch {
	case fileClient == "local":
	case len(o.fileRoots) > 0:
		return errors.New("--file-root needs --local")
	case len(o.pillarRoots) > 0:
		return errors.New("--pillar-root needs --local")
	}
	return nil
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}
