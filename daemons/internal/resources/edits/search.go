package edits

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

type searchArgs struct {
	filePath
	patterned
	mayBeMissing
	Multiline bool `salt:"multiline" default:"false" doc:"Add MULTILINE to the flags."`
}

func fileSearch(_ context.Context, _ *modules.Env, a searchArgs) (bool, error) {
	d, err := a.read(a.Path)
	if err != nil || !d.exists {
		return false, err
	}
	if a.Multiline {
		a.Flags |= multiline
	}
	return a.Flags.search(a.Pattern, d.text)
}

func fileContains(_ context.Context, _ *modules.Env, a struct {
	filePath
	Text string `salt:"text,required" doc:"The text, less the white space around it."`
}) (bool, error) {
	d, err := read(a.Path)
	return err == nil && d.text != "" && strings.Contains(d.text, strings.TrimSpace(a.Text)), err
}

func fileContainsGlob(_ context.Context, _ *modules.Env, a struct {
	filePath
	Glob string `salt:"glob_expr,required" doc:"A glob for the whole of the text."`
}) (bool, error) {
	d, err := read(a.Path)
	return err == nil && d.text != "" && pyre.Glob(a.Glob, d.text), err
}

func fileContainsRegex(_ context.Context, _ *modules.Env, a struct {
	filePath
	Regex string `salt:"regex,required" doc:"A Python regular expression."`
	Lchar string `salt:"lchar" default:"" doc:"Characters to drop from the start of each line first."`
}) (bool, error) {
	d, err := read(a.Path)
	if err != nil {
		return false, err
	}
	lines := hostfile.Lines(d.text)
	for i, line := range lines {
		lines[i] = strings.TrimLeft(line, a.Lchar)
	}
	found, err := matching(lines, a.Regex, 0, false)
	return len(found) > 0, err
}

func fileGrep(ctx context.Context, env *modules.Env, a struct {
	Path    string `salt:"path,required" doc:"A path, or a glob of paths."`
	Pattern string `salt:"pattern,required" doc:"The pattern, as grep reads it."`
	Opts    []any  `salt:"opts,varargs"`
}) (any, error) {
	var options []string
	for _, opt := range a.Opts {
		words, err := modules.SplitWords(value.Str(opt))
		if err != nil {
			return nil, err
		}
		if len(words) > 1 {
			return nil, module.Invalidf("Passing multiple command line arguments in a single string is not supported, "+
				"please pass the following arguments separately: %s", opt)
		}
		options = append(options, words...)
	}
	path := hostfile.ExpandHome(a.Path)
	paths, err := filepath.Glob(path)
	if err != nil || paths == nil {
		paths = []string{path}
	}
	argv := slices.Concat([]string{"grep"}, options, []string{"-e", a.Pattern, "--"}, paths)
	return env.Funcs.Call(ctx, env, "cmd.run_all", []any{value.Of(argv)}, value.NewMap("python_shell", false))
}
