package git

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
)

// resetPolicy says when local commits and changes may be discarded.
type resetPolicy int

const (
	resetNever resetPolicy = iota
	resetAlways
	resetOnRemoteChanges
)

func (p *resetPolicy) Coerce(v any) error {
	switch v {
	case nil, false, int64(0):
		*p = resetNever
	case true, int64(1):
		*p = resetAlways
	case "remote-changes":
		*p = resetOnRemoteChanges
	default:
		return errors.New("must be one of True, False, or 'remote-changes'")
	}
	return nil
}

type latestArgs struct {
	cloneArgs
	updateArgs
	Rev           word        `salt:"rev" default:"HEAD" doc:"The remote's branch, tag or commit."`
	Branch        word        `salt:"branch" doc:"The local branch; by default, whichever is checked out."`
	UpdateHead    bool        `salt:"update_head" default:"true" doc:"If false, fetch but leave the working tree where it is."`
	ForceFetch    bool        `salt:"force_fetch" default:"false" doc:"Accept remote branches whose history was rewritten."`
	ForceReset    resetPolicy `salt:"force_reset" default:"false" doc:"Discard local commits and changes; with remote-changes, only when the revision differs."`
	Bare          bool        `salt:"bare" default:"false" doc:"Clone without a working tree."`
	Mirror        bool        `salt:"mirror" default:"false" doc:"Make a bare clone of every ref."`
	FetchTags     bool        `salt:"fetch_tags" default:"true" doc:"Fetch all tags, not only those on the branches."`
	SyncTags      bool        `salt:"sync_tags" default:"true" doc:"Delete the tags that the remote lacks."`
	Depth         int         `salt:"depth" doc:"Clone only this many commits; rev must be a branch or tag."`
	RefspecBranch word        `salt:"refspec_branch" default:"*" doc:"A pattern for the branches to fetch."`
	RefspecTag    word        `salt:"refspec_tag" default:"*" doc:"A pattern for the tags to fetch."`
}

type revKind int

const (
	revHead revKind = iota
	revBranch
	revTag
	revHash
)

// goal is the revision that a clone should be at.
type goal struct {
	kind     revKind
	commit   string // abbreviated if rev is; empty if the remote is empty
	upstream string // the branch to track, such as origin/main
	label    string
}

func (g goal) is(commit string) bool { return g.commit != "" && strings.HasPrefix(commit, g.commit) }

// latest is one run of git.latest.
type latest struct {
	latestArgs
	*target
	theirs refs
	goal   goal
}

func planLatest(ctx context.Context, c *state.Call, a latestArgs) (state.Plan, error) {
	l := &latest{latestArgs: a}
	plan, err := l.look(ctx, c)
	return withoutSecrets(a.Name, plan, err)
}

func (l *latest) look(ctx context.Context, c *state.Call) (_ state.Plan, err error) {
	switch l.Bare = l.Bare || l.Mirror; {
	case l.Remote == "":
		return state.Plan{}, errors.New("'remote' argument is required")
	case l.Rev == "":
		return state.Plan{}, errors.New("'' is not a valid value for the 'rev' argument")
	case l.Bare && l.Rev != "HEAD":
		return state.Plan{}, errors.New("'rev' is not compatible with the 'mirror' and 'bare' arguments")
	}
	if l.target, err = l.cloneArgs.target(c); err != nil {
		return state.Plan{}, err
	}
	listing, err := l.in("").reach(ctx, "ls-remote", "--", l.url)
	if err != nil {
		return state.Plan{}, explain("Failed to check remote refs: ", err)
	}
	l.theirs = parseRefs(listing.Stdout)
	if l.goal, err = l.resolve(); err != nil {
		return state.Plan{}, err
	}
	if l.Bare && !l.holds("refs") || !l.Bare && !l.holds(".git") {
		return l.planClone()
	}
	u := &update{latest: l, test: c.Test}
	return u.look(ctx)
}

func (l *latest) resolve() (g goal, err error) {
	switch rev := string(l.Rev); {
	case rev == "HEAD":
		g = goal{kind: revHead, commit: l.theirs[rev], label: "remote HEAD"}
	case l.theirs[heads+rev] != "":
		upstream := string(l.Remote) + "/" + rev
		g = goal{kind: revBranch, commit: l.theirs[heads+rev], upstream: upstream, label: upstream}
	case l.theirs[tags+rev] != "":
		g = goal{kind: revTag, commit: l.theirs[tags+rev], label: rev}
	case isHash(rev):
		g = goal{kind: revHash, commit: strings.ToLower(rev), label: short(strings.ToLower(rev))}
	default:
		err = module.Failf("No revision matching '%s' exists in the remote repository", rev)
	}
	if l.Depth != 0 && g.kind != revBranch && g.kind != revTag {
		return g, module.Failf("When 'depth' is used, 'rev' must be set to the name of a branch or tag on the remote repository")
	}
	if g.kind != revHash {
		g.label += " (" + short(g.commit) + ")"
	}
	return g, err
}

func (l *latest) planClone() (state.Plan, error) {
	wipe, forecast, err := l.room(l.ForceClone)
	if err != nil {
		return state.Plan{}, err
	}
	if wipe {
		l.changes.Set("forced clone", true)
	}
	l.noteClone()
	options, as := l.originOption(), ""
	if l.Mirror {
		options, as = append(options, "--mirror"), " as mirror"
	} else if l.Bare {
		options, as = append(options, "--bare"), " as bare repository"
	}
	if l.Depth != 0 {
		options = append(options, "--depth="+strconv.Itoa(l.Depth), "--branch="+string(l.Rev))
	}
	return l.plan(forecast, func(ctx context.Context) (string, error) {
		if err := l.clone(ctx, wipe, options...); err != nil {
			return "", err
		}
		l.noteClone()
		l.say("%s cloned to %s%s", l.url, l.dir, as)
		if !l.Bare && l.goal.commit != "" {
			if err := l.settleClone(ctx); err != nil {
				return "", err
			}
		}
		head, err := l.commit(ctx, "HEAD")
		if head != "" {
			l.changes.Set("revision", oldNew(nil, head))
		}
		return l.story(), err
	})
}

// settleClone brings a new clone from the remote's default branch to the goal.
func (l *latest) settleClone(ctx context.Context) error {
	at, err := l.position(ctx)
	if err != nil {
		return err
	}
	switch branch := string(l.Branch); {
	case branch != "" && (branch != at.branch || at.commit == ""):
		if err := l.startBranch(ctx); err != nil {
			return err
		}
		l.say("Branch '%s' checked out, with %s as a starting point", branch, l.goal.label)
		at = position{commit: l.goal.commit, upstream: l.goal.upstream}
	case at.commit == "":
		return module.Failf("Remote HEAD refers to a ref that does not exist. Set the 'branch' argument to name the local branch.")
	}
	if !l.goal.is(at.commit) {
		if _, err := l.run(ctx, "reset", "--hard", l.goal.commit); err != nil {
			return err
		}
		l.say("Repository was reset to %s", l.goal.label)
	}
	if err := l.track(ctx, at.upstream); err != nil || !l.Submodules {
		return err
	}
	return l.updateSubmodules(ctx)
}

// startBranch makes the local branch at the goal, and checks it out.
func (l *latest) startBranch(ctx context.Context) error {
	if err := l.switchTo(ctx, l.ForceCheckout, "-b", string(l.Branch), l.goal.commit); err != nil || l.goal.kind != revBranch {
		return err
	}
	return l.setUpstream(ctx)
}

// retracking says what is to become of a branch's upstream, if anything.
func (l *latest) retracking(upstream string) string {
	switch {
	case l.goal.kind == revHead, upstream == l.goal.upstream:
		return ""
	case upstream == "":
		return "set to " + l.goal.upstream
	case l.goal.upstream == "":
		return "unset"
	}
	return "updated to " + l.goal.upstream
}

// track gives the current branch the goal's upstream in place of the one it has.
func (l *latest) track(ctx context.Context, upstream string) error {
	action := l.retracking(upstream)
	if action == "" {
		return nil
	}
	if err := l.setUpstream(ctx); err != nil {
		return err
	}
	l.say("Tracking branch was %s", action)
	return nil
}

func (l *latest) setUpstream(ctx context.Context) error {
	if l.goal.upstream == "" {
		_, err := l.run(ctx, "branch", "--unset-upstream")
		return err
	}
	option := "--set-upstream-to=refs/remotes/" + l.goal.upstream
	if _, err := l.run(ctx, "branch", option); err == nil || l.Depth == 0 {
		return err
	}
	// A shallow clone follows only the branch that it began with.
	if _, err := l.run(ctx, "remote", "set-branches", "--add", "--", string(l.Remote), string(l.Rev)); err != nil {
		return err
	}
	_, err := l.run(ctx, "branch", option)
	return err
}
