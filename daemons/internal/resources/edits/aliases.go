package edits

import (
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

func aliasFunctions() module.Module[*modules.Env] {
	return module.New("aliases",
		onAliases("list_aliases", "Return the target of each mail alias.", aliasesList),
		onAliases("get_target", "Return the target of an alias, or an empty string.", aliasesGet),
		onAliases("has_target", "Say whether an alias has this target.", aliasesHas),
		onAliases("set_target", "Set the target of an alias, and run newaliases if there is one.", aliasesSet),
		onAliases("rm_alias", "Remove an alias, and run newaliases if there is one.", aliasesRemove),
	)
}

func aliasStates() state.Module {
	return state.NewModule("alias",
		state.Func("present", "Ensure that a mail alias has this target.", planAliasPresent),
		state.Func("absent", "Ensure that there is no such mail alias.", planAliasAbsent),
	)
}

// An aliasEntry is an alias or, without a name, a line that is kept as it is.
type aliasEntry struct {
	name, target string
	comment      string   // with the space before it
	more         []string // the indented lines that continue the target
}

func parseAliases(text string) []aliasEntry {
	var entries []aliasEntry
	for _, line := range bareLines(text) {
		body, comment := cutAliasComment(line)
		name, target, ok := strings.Cut(body, ":")
		switch last := len(entries) - 1; {
		case indentOf(body) != "" && last >= 0 && entries[last].name != "":
			entries[last].more = append(entries[last].more, line)
		case ok && name != "" && indentOf(name) == "" && name[0] != '#':
			entries = append(entries, aliasEntry{name: strings.TrimSpace(name), target: strings.TrimSpace(target), comment: comment})
		default:
			entries = append(entries, aliasEntry{comment: line})
		}
	}
	return entries
}

// cutAliasComment cuts a line at the first # that follows white space outside quotes.
func cutAliasComment(line string) (body, comment string) {
	body, quoted := line, false
	for i := range len(line) {
		if line[i] == '"' {
			quoted = !quoted
		} else if line[i] == '#' && !quoted && i > 0 && (line[i-1] == ' ' || line[i-1] == '\t') {
			body = line[:i]
			break
		}
	}
	body = strings.TrimRight(body, space)
	return body, strings.TrimRight(line[len(body):], space)
}

func (e aliasEntry) fullTarget() string {
	target := e.target
	for _, line := range e.more {
		body, _ := cutAliasComment(line)
		target += " " + strings.TrimSpace(body)
	}
	return strings.TrimSpace(target)
}

// aliasFile is the file of mail aliases.
type aliasFile struct {
	*document
	env     *modules.Env
	entries []aliasEntry
}

func readAliases(ctx context.Context, env *modules.Env) (aliasFile, error) {
	d, err := readConfigured(ctx, env, "aliases.file")
	if err != nil {
		return aliasFile{}, err
	}
	if !d.exists {
		d.attrs.Mode = 0o644
	}
	return aliasFile{d, env, parseAliases(d.text)}, nil
}

func (f aliasFile) targets() *value.Map {
	all := value.NewMap()
	for _, e := range f.entries {
		if e.name != "" {
			all.Set(e.name, e.fullTarget())
		}
	}
	return all
}

// with returns the text in which an alias has one target, or, if that is empty, is gone.
func (f aliasFile) with(name, target string) string {
	var lines []string
	for _, e := range slices.Concat(f.entries, []aliasEntry{{name: name}}) {
		if e.name == name {
			if target == "" {
				continue
			}
			e.target, e.more, target = target, nil, ""
		}
		if e.name != "" {
			e.comment = e.name + ": " + e.target + e.comment
		}
		lines = append(append(lines, e.comment), e.more...)
	}
	return joinLines(lines)
}

// set saves a change and rebuilds the mail server's index. The file is right
// even if that fails, so such a failure is only a warning.
func (f aliasFile) set(ctx context.Context, name, target string) (warnings []string, err error) {
	if err := f.save(ctx, f.with(name, target), ""); err != nil {
		return nil, err
	}
	if _, err := f.env.Output(ctx, modules.Program{Args: []string{"newaliases"}}); err != nil && !errors.Is(err, exec.ErrNotFound) {
		f.env.Log.Warn("The mail aliases were not rebuilt", "error", err)
		warnings = []string{err.Error()}
	}
	return warnings, nil
}

func (f aliasFile) planSet(name, target, foreseen, done string) (state.Plan, error) {
	return state.Change(foreseen, nil, func(ctx context.Context) (state.Result, error) {
		warnings, err := f.set(ctx, name, target)
		if err != nil {
			return state.Result{}, err
		}
		return state.Result{Comment: done, Changes: value.NewMap("alias", name), Warnings: warnings}, nil
	})
}

type aliasName struct {
	Alias string `salt:"alias,required" doc:"The alias."`
}

type aliasTarget struct {
	Target []string `salt:"target,required" doc:"Where its mail goes, or a list of such places."`
}

// targetOf returns the target as it is written, if the entry would be read back as given.
func (a aliasTarget) targetOf(name string) (string, error) {
	target := strings.TrimSpace(strings.Join(a.Target, ", "))
	switch back := parseAliases(name + ": " + target); {
	case name == "":
		return "", module.Invalidf("alias can not be an empty string")
	case target == "":
		return "", module.Invalidf("target can not be an empty string")
	case back[0].name != name || back[0].target != target:
		return "", module.Invalidf("The alias %s cannot be written: a name holds no colon, and neither it nor a target a line break or a comment", value.Repr(name))
	}
	return target, nil
}

func onAliases[A, R any](name, doc string, fn func(context.Context, aliasFile, A) (R, error)) module.Function[*modules.Env] {
	return module.Func(name, doc, func(ctx context.Context, env *modules.Env, a A) (any, error) {
		f, err := readAliases(ctx, env)
		if err != nil {
			return nil, err
		}
		return fn(ctx, f, a)
	})
}

func aliasesList(_ context.Context, f aliasFile, _ module.None) (*value.Map, error) {
	return f.targets(), nil
}

func aliasesGet(_ context.Context, f aliasFile, a aliasName) (string, error) {
	return f.targets().Text(a.Alias), nil
}

type aliasPair struct {
	aliasName
	aliasTarget
}

func aliasesHas(_ context.Context, f aliasFile, a aliasPair) (bool, error) {
	target, err := a.targetOf(a.Alias)
	return f.targets().Text(a.Alias) == target, err
}

func aliasesSet(ctx context.Context, f aliasFile, a aliasPair) (bool, error) {
	target, err := a.targetOf(a.Alias)
	if err == nil && f.targets().Text(a.Alias) != target {
		_, err = f.set(ctx, a.Alias, target)
	}
	return true, err
}

func aliasesRemove(ctx context.Context, f aliasFile, a aliasName) (_ bool, err error) {
	if f.targets().Has(a.Alias) {
		_, err = f.set(ctx, a.Alias, "")
	}
	return true, err
}

func planAliasPresent(ctx context.Context, c *state.Call, a struct {
	Name string `salt:"name,required" doc:"The alias."`
	aliasTarget
}) (state.Plan, error) {
	target, err := a.targetOf(a.Name)
	if err != nil {
		return state.Plan{}, err
	}
	f, err := readAliases(ctx, c.Env)
	if err != nil {
		return state.Plan{}, err
	}
	if f.targets().Text(a.Name) == target {
		return state.Done(fmt.Sprintf("Alias %s already present", a.Name))
	}
	pair := a.Name + " -> " + target
	return f.planSet(a.Name, target, "Alias "+pair+" is set to be added", "Set email alias "+pair)
}

func planAliasAbsent(ctx context.Context, c *state.Call, a struct {
	Name string `salt:"name,required" doc:"The alias."`
}) (state.Plan, error) {
	f, err := readAliases(ctx, c.Env)
	if err != nil {
		return state.Plan{}, err
	}
	if !f.targets().Has(a.Name) {
		return state.Done(fmt.Sprintf("Alias %s already absent", a.Name))
	}
	return f.planSet(a.Name, "", "Alias "+a.Name+" is set to be removed", "Removed alias "+a.Name)
}
