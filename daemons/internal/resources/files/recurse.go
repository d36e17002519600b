package files

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type recurseArgs struct {
	Name string `salt:"name,required" doc:"The folder to fill."`
	listArgs
	ownerArgs
	writeArgs
	Clean          bool          `salt:"clean" default:"false" doc:"Remove all that neither the source has nor a required file state manages."`
	DirMode        hostfile.Mode `salt:"dir_mode" doc:"The permission bits of folders."`
	FileMode       fileMode      `salt:"file_mode" doc:"Those of files, or keep for each source's."`
	SymMode        hostfile.Mode `salt:"sym_mode" doc:"Those of folders that are made for links."`
	Mode           any           `salt:"mode" doc:"Is refused, as it could mean either."`
	Replace        bool          `salt:"replace" default:"true" doc:"False leaves the content of existing files."`
	KeepSource     bool          `salt:"keep_source" default:"true" doc:"False removes the cached copies."`
	ForceSymlinks  bool          `salt:"force_symlinks" default:"false" doc:"Let a link replace a file or folder."`
	FollowSymlinks bool          `salt:"follow_symlinks" default:"true" doc:"False replaces a link that stands where a file should."`
	windowsArgs
	templateArgs
}

// step is the plan for one path of a file.recurse.
type step struct {
	path string
	state.Plan
}

func planRecurse(ctx context.Context, c *state.Call, a recurseArgs) (_ state.Plan, err error) {
	if a.Mode != nil {
		return state.Plan{}, module.Failf("'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'.")
	}
	dirPerms, err := a.perms(c, a.DirMode)
	if err != nil {
		return state.Plan{}, err
	}
	if a.Name, err = destination("recurse", a.Name); err != nil {
		return state.Plan{}, err
	}
	if a.templateArgs, err = a.settle(); err != nil {
		return state.Plan{}, err
	}
	l, err := a.list(ctx, c, filepath.Clean(a.Name))
	if err != nil {
		return state.Plan{}, module.Failf("Recurse failed: %w", err)
	}
	top := stat(a.Name)
	if top.exists() && !top.isDir() {
		return state.Plan{}, module.Failf("The path %s exists and is not a directory", a.Name)
	}
	if err := hostfile.CheckLinks(a.Name); err != nil {
		return state.Plan{}, err
	}
	steps := a.steps(ctx, c, l, dirPerms)
	doomed, err := a.toClean(ctx, c, l)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return state.Plan{}, err
	}
	plan := state.Plan{Result: a.foresee(steps, doomed)}
	if top.exists() && len(doomed) == 0 && !slices.ContainsFunc(steps, func(s step) bool { return s.Apply != nil }) {
		return plan, nil
	}
	plan.Apply = func(ctx context.Context) (state.Result, error) {
		if !top.exists() {
			if err := hostfile.MakeDirs(ctx, a.Name, dirPerms.Attrs); err != nil {
				return state.Result{}, err
			}
			steps = slices.DeleteFunc(steps, func(s step) bool { return filepath.Clean(s.path) == l.top })
		}
		return a.apply(ctx, steps, doomed)
	}
	return plan, nil
}

func (a recurseArgs) toClean(ctx context.Context, c *state.Call, l *listing) ([]string, error) {
	if !a.Clean {
		return nil, nil
	}
	k, err := newCleaner(ctx, c, l.top, a.ExcludePat)
	if err != nil {
		return nil, err
	}
	k.keepListed(l)
	k.trees = slices.AppendSeq(k.trees, maps.Keys(l.links))
	for path := range l.files { // a folder in a file's place is that step's to remove
		if lstat(path).isDir() {
			k.trees = append(k.trees, path)
		}
	}
	return k.find(ctx, nil)
}

// steps returns the plans of the paths that are not as they should be.
func (a recurseArgs) steps(ctx context.Context, c *state.Call, l *listing, dirPerms perms) (steps []step) {
	each := func(group map[string]string, plan func(path, from string) (state.Plan, error)) {
		for _, path := range slices.Sorted(maps.Keys(group)) {
			if ctx.Err() != nil {
				return
			}
			p, err := plan(path, group[path])
			if err != nil {
				p = state.Plan{Result: state.Result{Outcome: state.Failed, Comment: err.Error()}}
			}
			if p.Apply != nil || p.Outcome != state.Succeeded {
				steps = append(steps, step{path, p})
			}
		}
	}
	each(l.dirs, func(path, _ string) (state.Plan, error) {
		f := folder{directoryArgs: directoryArgs{Name: path, MakeDirs: true, AllowSymlink: true}, perms: dirPerms}
		plan := func(ctx context.Context) (state.Plan, error) { return f.plan(ctx, c) }
		if err := hostfile.CheckLinks(filepath.Dir(path)); err != nil {
			return state.Plan{}, err
		}
		if n := stat(path); a.Clean && n.exists() && !n.isDir() {
			return replacing(path, fmt.Sprintf("Replacing %s with a directory", path), plan)
		}
		return plan(ctx)
	})
	each(l.files, func(path, url string) (state.Plan, error) {
		plan := func(ctx context.Context) (state.Plan, error) { return planManaged(ctx, c, a.managed(path, url)) }
		if a.Clean && a.Replace && stat(path).isDir() {
			return replacing(path, fmt.Sprintf("Replacing directory %s with a file", path), plan)
		}
		return plan(ctx)
	})
	each(l.links, func(path, target string) (state.Plan, error) {
		link := linkArgs{Name: path, Target: target, Force: a.ForceSymlinks, MakeDirs: true, ownerArgs: a.ownerArgs}
		return planSymlink(ctx, c, symlinkArgs{linkArgs: link, Mode: a.SymMode})
	})
	return steps
}

func (a recurseArgs) managed(path, url string) managedArgs {
	a.MakeDirs = true
	return managedArgs{
		Name: path, Source: url, KeepSource: a.KeepSource, Mode: a.FileMode, DirMode: a.DirMode, Replace: a.Replace,
		FollowSymlinks: a.FollowSymlinks, ownerArgs: a.ownerArgs, writeArgs: a.writeArgs, templateArgs: a.templateArgs,
	}
}

// replacing removes what is at path, and then carries out the plan for it.
func replacing(path, comment string, plan func(context.Context) (state.Plan, error)) (state.Plan, error) {
	return state.Change(comment, nil, func(ctx context.Context) (state.Result, error) {
		if err := hostfile.CheckLinks(filepath.Dir(path)); err != nil {
			return state.Result{}, err
		}
		if err := removeAll(path); err != nil {
			return state.Result{}, err
		}
		next, err := plan(ctx)
		if err != nil || next.Apply == nil {
			return next.Result, err
		}
		return next.Apply(ctx)
	})
}

func (a recurseArgs) foresee(steps []step, doomed []string) state.Result {
	if len(doomed) > 0 {
		paths := make([]string, len(doomed))
		for i, rel := range doomed {
			paths[i] = filepath.Join(a.Name, rel)
		}
		removal := state.Result{Outcome: state.Pending, Comment: strings.Join(paths, "\n")}
		steps = append(slices.Clone(steps), step{"removed", state.Plan{Result: removal}})
	}
	return a.sumUp(steps)
}

// apply goes on after a step that fails, so that the result tells of them all.
func (a recurseArgs) apply(ctx context.Context, steps []step, doomed []string) (state.Result, error) {
	for i, s := range steps {
		if err := ctx.Err(); err != nil {
			return a.sumUp(steps[:i]), err
		}
		if s.Apply == nil {
			continue
		}
		result, err := s.Apply(ctx)
		if err != nil {
			result.Outcome, result.Comment = state.Failed, err.Error()
		}
		steps[i].Result = result
	}
	result := a.sumUp(steps)
	removed, err := removeBelow(ctx, a.Name, doomed)
	if len(removed) > 0 {
		result.Changes.Set("removed", removed)
		if result.Outcome == state.Succeeded {
			result.Comment = "Recursively updated " + a.Name
		}
	}
	return result, err
}

func (a recurseArgs) sumUp(steps []step) state.Result {
	result := state.Result{Changes: value.NewMap()}
	var sections []string
	for _, s := range steps {
		if s.Outcome == state.Failed || result.Outcome == state.Succeeded {
			result.Outcome = s.Outcome
		}
		if s.Outcome != state.Succeeded {
			sections = append(sections, fmt.Sprintf("#### %s ####\n%s", s.path, s.Comment))
		}
		if s.Changes.Len() > 0 {
			result.Changes.Set(s.path, s.Changes)
		}
	}
	result.Comment = cmp.Or(strings.TrimSpace(strings.Join(sections, "\n\n")), "Recursively updated "+a.Name)
	if result.Outcome == state.Succeeded && result.Changes.Len() == 0 {
		result.Comment = fmt.Sprintf("The directory %s is in the correct state", a.Name)
	}
	return result
}
