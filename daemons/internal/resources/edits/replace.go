package edits

import (
	"context"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/daemons/internal/state"
)

type patterned struct {
	Pattern string     `salt:"pattern,required" doc:"A Python regular expression."`
	Flags   regexFlags `salt:"flags" default:"8" doc:"Flags of Python's re, by name or number; MULTILINE by default."`
	Bufsize any        `salt:"bufsize" default:"1" doc:"Has no bearing on the result: the whole file is read."`
}

// replacement is what file.replace does to a text.
type replacement struct {
	patterned
	Repl  string `salt:"repl,required" doc:"The new text, in which \\1 or \\g<name> stands for a group."`
	Count int    `salt:"count" default:"0" doc:"How many matches to replace; 0 for all."`
	placed
	NotFoundContent  module.Opt[string] `salt:"not_found_content" doc:"The line to add if nothing matches; repl by default."`
	BackslashLiteral bool               `salt:"backslash_literal" default:"false" doc:"Take backslashes in repl as they are."`
	backedUp
	shown
	mayBeMissing
	encoded
}

func (r replacement) apply(text string) (string, error) {
	if r.Append && r.Prepend {
		return "", module.Invalidf("Only one of append and prepend_if_not_found is permitted")
	}
	re, err := r.Flags.compile(r.Pattern)
	if err != nil {
		return "", err
	}
	template := r.Repl
	if r.BackslashLiteral {
		template = strings.ReplaceAll(template, `\`, `\\`)
	}
	edited, n, err := re.Sub(template, text, r.Count)
	if err != nil || n > 0 || !r.Append && !r.Prepend {
		return edited, err
	}
	// The pattern need not match what an earlier run added.
	line := r.NotFoundContent.Or(r.Repl)
	if added, err := (r.Flags | multiline).search("^"+pyre.Escape(line)+`(?=\r\n|$)`, text); added || err != nil {
		return text, err
	}
	if r.Prepend {
		return line + "\n" + text, nil
	}
	return terminated(text, "\n") + line + "\n", nil
}

func planReplace(_ context.Context, _ *state.Call, a struct {
	fileName
	replacement
}) (state.Plan, error) {
	d, err := readNamed(a.Name, a.IgnoreIfMissing)
	if err != nil {
		return state.Plan{}, err
	}
	if !d.exists {
		return state.Done(noChanges)
	}
	text, err := a.apply(d.text)
	if err != nil {
		return state.Plan{}, err
	}
	return d.planDiff(text, a.Backup, a.ShowChanges, "Changes would have been made")
}

func fileReplace(ctx context.Context, env *modules.Env, a struct {
	filePath
	replacement
	dryRun
	SearchOnly    bool `salt:"search_only" default:"false" doc:"Only say whether the pattern matches."`
	PreserveInode bool `salt:"preserve_inode" doc:"Only False: the file is always replaced by a new one."`
}) (any, error) {
	switch {
	case a.PreserveInode:
		return nil, module.Invalidf("preserve_inode is not supported by Brine, which replaces files atomically")
	case a.SearchOnly && (a.Append || a.Prepend):
		return nil, module.Invalidf("search_only cannot be used with append/prepend_if_not_found")
	case a.SearchOnly:
		return fileSearch(ctx, env, searchArgs{filePath: a.filePath, patterned: a.patterned, mayBeMissing: a.mayBeMissing})
	}
	d, err := a.read(a.Path)
	if err != nil || !d.exists {
		return false, err
	}
	text, err := a.apply(d.text)
	if err != nil {
		return nil, err
	}
	return d.finish(ctx, text, a.Backup, a.ShowChanges, a.DryRun)
}

func (m mayBeMissing) read(path string) (*document, error) {
	if m.IgnoreIfMissing {
		return readText(path)
	}
	return readExisting(path)
}
