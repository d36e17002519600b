package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type clonedArgs struct {
	cloneArgs
	Branch word `salt:"branch" doc:"The branch to have checked out."`
}

func planCloned(ctx context.Context, c *state.Call, a clonedArgs) (state.Plan, error) {
	plan, err := a.look(ctx, c)
	return withoutSecrets(a.Name, plan, err)
}

func (a clonedArgs) look(ctx context.Context, c *state.Call) (state.Plan, error) {
	t, err := a.target(c)
	if err != nil {
		return state.Plan{}, err
	}
	branch := string(a.Branch)
	if _, occupied, err := t.contents(); err != nil {
		return state.Plan{}, err
	} else if !occupied {
		return t.planFirstClone(branch)
	}
	at, err := t.position(ctx)
	switch {
	case err != nil:
		return state.Plan{}, err
	case branch == "":
		return state.Done("Repository already exists at " + t.dir)
	case branch == at.branch:
		return state.Done(fmt.Sprintf("Repository already exists at %s and is checked out to branch '%s'", t.dir, branch))
	}
	change := oldNew(at.branch, branch)
	t.changes.Set("branch", change)
	return t.plan("Branch would be changed to '"+branch+"'", func(ctx context.Context) (string, error) {
		args := []string{branch}
		if commit, err := t.commit(ctx, branch); err != nil {
			return "", err
		} else if commit == "" {
			args = []string{"-b", branch, "origin/" + branch}
		}
		if err := t.switchTo(ctx, false, args...); err != nil {
			return "", explain("Failed to change branch to '"+branch+"': ", err)
		}
		t.changes.Set("branch", change)
		return "Branch changed to '" + branch + "'", nil
	})
}

func (t *target) planFirstClone(branch string) (state.Plan, error) {
	var options []string
	where := " cloned to " + t.dir
	if branch != "" {
		options, where = []string{"--branch=" + branch}, where+" with branch '"+branch+"'"
	}
	t.noteClone()
	return t.plan(t.url+" would be"+where, func(ctx context.Context) (string, error) {
		if err := t.clone(ctx, false, options...); err != nil {
			return "", err
		}
		t.noteClone()
		return t.url + where, nil
	})
}

// sharing is the value of --shared. YAML makes a number of a mode such as 0660.
type sharing string

func (s *sharing) Coerce(v any) error {
	switch v := v.(type) {
	case nil:
	case int64:
		*s = sharing(fmt.Sprintf("0%d", v))
	case bool, string:
		*s = sharing(fmt.Sprint(v))
	default:
		return errors.New("must be a boolean, a word or a mode")
	}
	return nil
}

type initOptions struct {
	Template       string  `salt:"template" doc:"A folder whose files the repository starts with."`
	SeparateGitDir string  `salt:"separate_git_dir" doc:"Where to keep the repository, apart from its working tree."`
	Shared         sharing `salt:"shared" doc:"Who may write to it, as for git init --shared."`
}

func (o initOptions) init(ctx context.Context, r repo, bare bool, more ...string) (string, error) {
	args := []string{"init"}
	if bare {
		args = append(args, "--bare")
	}
	for _, option := range [][2]string{{"template", o.Template}, {"separate-git-dir", o.SeparateGitDir}, {"shared", string(o.Shared)}} {
		if option[1] != "" {
			args = append(args, "--"+option[0]+"="+option[1])
		}
	}
	return r.in("").run(ctx, append(append(args, more...), "--", r.dir)...)
}

// vacate is empty, except that of a link it removes only the link, as Salt's git.present does.
func (r repo) vacate(ctx context.Context) error {
	link := filepath.Clean(r.dir)
	if info, err := os.Lstat(link); err != nil || info.Mode()&os.ModeSymlink == 0 {
		return r.empty(ctx)
	}
	_, err := r.env.Output(ctx, modules.Program{Args: []string{"rm", "-f", "--", link}, Runas: r.user})
	return explain("Unable to remove "+link+": ", err)
}

func planPresent(_ context.Context, c *state.Call, a struct {
	Name  string `salt:"name,required" doc:"The absolute path of the repository."`
	Force bool   `salt:"force" default:"false" doc:"Empty a folder that is not such a repository."`
	Bare  bool   `salt:"bare" default:"true" doc:"Make it without a working tree."`
	initOptions
	account
}) (state.Plan, error) {
	if !filepath.IsAbs(a.Name) {
		return state.Plan{}, fmt.Errorf("'%s' is not an absolute path", a.Name)
	}
	t := target{repo: a.open(c.Env, a.Name), report: report{changes: value.NewMap("new", a.Name)}}
	kind, mark := "repository", ".git"
	if a.Bare {
		kind, mark = "bare repository", "HEAD"
	}
	exists, occupied, err := t.contents()
	wipe, forecast := exists && a.Force, "New "+kind+" would be created"
	switch {
	case err != nil:
		return state.Plan{}, err
	case t.holds(mark):
		return state.Done("")
	case wipe:
		t.changes.Set("forced init", true)
		forecast = fmt.Sprintf("Target directory %[1]s exists. Since force=True, the contents of %[1]s would be deleted, "+
			"and a %[2]s would be initialized in its place.", a.Name, kind)
	case occupied:
		return state.Plan{}, module.Failf("Target '%s' exists, is non-empty, and is not a git repository. Set the 'force' option to True "+
			"to remove this directory's contents and proceed with initializing a repository", a.Name)
	}
	return t.plan(forecast, func(ctx context.Context) (string, error) {
		if wipe {
			if err := t.vacate(ctx); err != nil {
				return "", err
			}
			t.changes.Set("forced init", true)
		}
		if _, err := a.init(ctx, t.repo, a.Bare); err != nil {
			return "", err
		}
		t.changes.Set("new", a.Name)
		t.say("Initialized %s in %s", kind, a.Name)
		if a.Template != "" {
			t.say("Template directory set to %s", a.Template)
		}
		if a.SeparateGitDir != "" {
			t.say("Gitdir set to %s", a.SeparateGitDir)
		}
		return t.story(), nil
	})
}
