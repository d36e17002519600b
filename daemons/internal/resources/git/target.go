package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// cloneArgs are the arguments of the states that clone.
type cloneArgs struct {
	Name   word   `salt:"name,required" doc:"The URL of the repository."`
	Target string `salt:"target,required" doc:"The absolute path of the clone."`
	account
	keys
	login
}

// updateArgs are the further arguments of the states that keep a clone up to date.
type updateArgs struct {
	Remote        word `salt:"remote" default:"origin" doc:"The remote's name."`
	ForceClone    bool `salt:"force_clone" default:"false" doc:"Empty a target that is not a repository."`
	ForceCheckout bool `salt:"force_checkout" default:"false" doc:"Discard the local changes that are in the way of a checkout."`
	Submodules    bool `salt:"submodules" default:"false" doc:"Also check out the submodules, recursively."`
}

// target is the folder that a state manages, and the remote that it comes from.
type target struct {
	repo
	report
	url string // without credentials
}

func (a cloneArgs) target(c *state.Call) (*target, error) {
	switch info, err := os.Stat(a.Target); {
	case a.Name == "":
		return nil, errors.New("'name' argument is required")
	case !filepath.IsAbs(a.Target):
		return nil, fmt.Errorf("target '%s' is not an absolute path", a.Target)
	case err == nil && !info.IsDir():
		return nil, module.Failf("Target '%s' exists and is a regular file, cannot proceed", a.Target)
	}
	// Git would pass over a damaged repository, and work on one that encloses it.
	r := a.open(c.Env, a.Target).with("GIT_CEILING_DIRECTORIES", filepath.Dir(filepath.Clean(hostfile.Resolve(a.Target))))
	r.access = access{identities: a.Identity, saltenv: c.Saltenv(), lookOnly: c.Test}
	address, err := r.logIn(string(a.Name), a.login)
	return &target{repo: r, report: report{changes: value.NewMap()}, url: address}, err
}

// holds reports whether the folder has an entry. Doubt counts as yes, so that
// git is asked and nothing is removed.
func (r repo) holds(name string) bool {
	_, err := os.Lstat(filepath.Join(r.dir, name))
	return !errors.Is(err, os.ErrNotExist)
}

// contents tells whether the folder exists, and whether anything is in it.
func (r repo) contents() (exists, occupied bool, err error) {
	entries, err := os.ReadDir(r.dir)
	if errors.Is(err, os.ErrNotExist) {
		return false, false, nil
	}
	return true, len(entries) > 0, err
}

// empty removes what is in the folder, as the user. Whoever owns the folder
// above may have made it a link to what is not theirs.
func (r repo) empty(ctx context.Context) error {
	dir, err := hostfile.Follow(r.dir)
	if err != nil {
		return err
	}
	if filepath.Clean(dir) == "/" {
		return module.Failf("The root folder is never emptied")
	}
	_, err = r.env.Output(ctx, modules.Program{Args: []string{"find", dir, "-xdev", "-mindepth", "1", "-delete"}, Runas: r.user})
	return explain("Unable to remove the contents of "+r.dir+": ", err)
}

// room checks that the target can be cloned into. It returns whether it is to
// be emptied first, and what a test run says.
func (t *target) room(force bool) (wipe bool, forecast string, err error) {
	switch exists, occupied, err := t.contents(); {
	case err != nil:
		return false, "", err
	case exists && force:
		return true, fmt.Sprintf("Target directory %[1]s exists. Since force_clone=True, the contents of %[1]s would be deleted, "+
			"and %[2]s would be cloned into this directory.", t.dir, t.url), nil
	case occupied:
		return false, "", module.Failf("Target '%s' exists, is non-empty and is not a git repository. Set the 'force_clone' option to True "+
			"to remove this directory's contents and proceed with cloning the remote repository", t.dir)
	}
	return false, fmt.Sprintf("Repository %s would be cloned to %s", t.url, t.dir), nil
}

func (t *target) clone(ctx context.Context, wipe bool, options ...string) error {
	if wipe {
		if err := t.empty(ctx); err != nil {
			return err
		}
		t.changes.Set("forced clone", true)
	}
	_, err := t.in("").reach(ctx, slices.Concat([]string{"clone"}, options, []string{"--", t.url, t.dir})...)
	return explain("Clone failed: ", err)
}

func (t *target) noteClone() { t.changes.Set("new", t.url+" => "+t.dir) }

// originOption names the remote of a new clone.
func (a updateArgs) originOption() []string {
	if a.Remote == "origin" {
		return nil
	}
	return []string{"--origin=" + string(a.Remote)}
}

// switchTo checks out a revision, and without force loses no file or commit of the user's.
func (r repo) switchTo(ctx context.Context, force bool, args ...string) error {
	care := "--no-overwrite-ignore"
	if force {
		care = "--force"
	} else if err := r.checkStrayCommits(ctx); err != nil {
		return err
	}
	_, err := r.run(ctx, slices.Concat([]string{"checkout", care}, args, []string{"--"})...)
	return err
}

// checkStrayCommits refuses to leave a commit that was made here and that no ref
// leads to. One that was only checked out is the remote's, whose tag may have moved.
func (r repo) checkStrayCommits(ctx context.Context) error {
	stray, err := r.run(ctx, "rev-list", "--max-count=1", "--ignore-missing", "HEAD", "--not", "--glob=refs/*", "--")
	if stray == "" || err != nil {
		return err
	}
	how, err := r.run(ctx, "log", "--walk-reflogs", "--max-count=1", "--no-show-signature", "--format=%gs", "HEAD", "--")
	if action, _, _ := strings.Cut(how, ":"); err != nil || slices.Contains([]string{"", "checkout", "clone", "reset"}, action) {
		return err
	}
	return module.Failf("Local commit %s is on no branch. Set 'force_checkout' to True to leave it behind.", short(stray))
}
