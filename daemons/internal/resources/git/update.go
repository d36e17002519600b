package git

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/web"
)

// move is how a branch gets to the goal.
type move string

const (
	unknownMove move = "updated" // the goal has yet to be fetched
	fastForward move = "fast-forwarded"
	hardReset   move = "hard-reset"
)

// update is git.latest at work on a clone that exists.
type update struct {
	*latest
	test    bool
	ours    refs
	oldURL  string
	at      position
	base    position // of the branch that is to move
	fetched bool     // the goal is here already
	move    move
}

func (u *update) look(ctx context.Context) (_ state.Plan, err error) {
	if u.ours, err = u.refs(ctx); err != nil {
		return state.Plan{}, err
	}
	if u.oldURL, err = u.remoteURL(ctx, string(u.Remote)); err != nil {
		return state.Plan{}, err
	}
	if u.Bare {
		return u.planBare()
	}
	if u.at, err = u.position(ctx); err != nil {
		return state.Plan{}, err
	}
	switch {
	case u.goal.commit == "" && u.at.commit != "":
		return state.Plan{}, module.Failf("Remote repository is empty, cannot update from a non-empty to an empty repository")
	case u.goal.commit == "":
		return state.Done(u.upToDate())
	case u.at.dirty && u.arrived() && u.ForceReset != resetAlways:
		return state.Done(u.upToDate() + ", but with uncommitted changes. Set 'force_reset' to True to purge uncommitted changes.")
	}
	if err := errors.Join(u.findBase(ctx), u.findGoal(ctx)); err != nil {
		return state.Plan{}, err
	}
	if u.fetched && u.held() {
		return state.Done(u.heldComment())
	}
	if u.move = unknownMove; u.at.dirty && u.ForceReset != resetOnRemoteChanges {
		u.move = hardReset
	} else if u.fetched {
		if u.move, err = u.findMove(ctx); err != nil {
			return state.Plan{}, err
		}
	}
	if err := u.checkLoss(); err != nil {
		return state.Plan{}, err
	}
	return u.forecast()
}

func (u *update) arrived() bool { return u.goal.is(u.at.commit) }

func (u *update) switching() bool { return u.Branch != "" && string(u.Branch) != u.at.branch }

func (u *update) newBranch() bool { return u.switching() && u.ours[heads+string(u.Branch)] == "" }

// held reports whether update_head keeps the clone from the goal.
func (u *update) held() bool { return !u.UpdateHead && !u.arrived() && !u.switching() }

func (u *update) findBase(ctx context.Context) (err error) {
	switch ref := heads + string(u.Branch); {
	case !u.switching():
		u.base = u.at
	case u.newBranch():
		u.base = position{commit: u.goal.commit, upstream: u.goal.upstream}
	default:
		u.base.commit = u.ours[ref]
		u.base.upstream, err = u.run(ctx, "for-each-ref", "--format=%(upstream:short)", ref)
	}
	return err
}

// findGoal learns whether the goal needs no fetch.
func (u *update) findGoal(ctx context.Context) error {
	tag := u.ours[tags+string(u.Rev)]
	switch {
	case u.goal.kind == revBranch:
		u.fetched = u.goal.is(u.ours["refs/remotes/"+u.goal.upstream])
	case u.goal.kind == revTag && (tag == "" || u.goal.is(tag)):
		u.fetched = tag != ""
	case u.goal.kind == revTag && u.ForceReset == resetNever:
		if commit, err := u.commit(ctx, u.goal.commit); commit == "" {
			return err
		}
		return module.Failf("'%s' is a tag, but the remote SHA1 for this tag (%s) doesn't match the local SHA1 (%s). "+
			"Set 'force_reset' to True to force this update.", u.Rev, short(u.goal.commit), short(tag))
	case u.goal.kind == revTag:
	case u.arrived():
		u.fetched = true
	default:
		commit, err := u.commit(ctx, u.goal.commit)
		u.fetched = commit != ""
		return err
	}
	return nil
}

func (u *update) findMove(ctx context.Context) (move, error) {
	if u.base.commit == "" || u.goal.is(u.base.commit) {
		return fastForward, nil
	}
	if _, ancestor, err := u.ask(ctx, "merge-base", "--is-ancestor", u.base.commit, u.goal.commit); !ancestor {
		return hardReset, err
	}
	return fastForward, nil
}

// checkLoss refuses a move that would discard what no argument gave up.
func (u *update) checkLoss() error {
	switch {
	case u.ForceReset == resetNever && (u.move == hardReset || u.at.dirty):
		return errors.New(u.refusal())
	case u.switching() && u.at.dirty && !u.ForceCheckout:
		return module.Failf("Local branch '%s' has uncommitted changes. Set 'force_checkout' to True to discard them and proceed.", u.at.branch)
	}
	return nil
}

func (u *update) apply(ctx context.Context) (string, error) {
	if err := u.pointRemote(ctx); err != nil {
		return "", err
	}
	if err := u.dropTags(ctx); err != nil {
		return "", err
	}
	if !u.fetched || u.theirs.under(tags, u.ours) != nil {
		if err := u.fetchGoal(ctx); err != nil {
			return "", err
		}
		if u.held() {
			return u.heldComment(), nil
		}
		if err := u.checkLoss(); err != nil {
			return "", err
		}
	}
	if err := u.switchBranch(ctx); err != nil {
		return "", err
	}
	if err := u.moveBranch(ctx); err != nil {
		return "", err
	}
	comment, err := u.conclude(ctx)
	if err == nil && u.Submodules {
		err = u.updateSubmodules(ctx)
	}
	return comment, err
}

func (u *update) pointRemote(ctx context.Context) error {
	if u.oldURL == u.url {
		return nil
	}
	if err := u.setRemote(ctx, string(u.Remote), u.oldURL, u.url); err != nil {
		return err
	}
	if u.oldURL == "" {
		u.say("Remote '%s' set to %s", u.Remote, u.url)
		u.changes.Set("new", u.url+" => "+string(u.Remote))
	} else {
		u.say("Remote '%s' changed from %s to %s", u.Remote, web.RedactText(u.oldURL), u.url)
	}
	return nil
}

func (u *update) dropTags(ctx context.Context) error {
	gone := u.ours.under(tags, u.theirs)
	if !u.SyncTags || gone == nil {
		return nil
	}
	if _, err := u.run(ctx, append([]string{"tag", "--delete", "--"}, gone...)...); err != nil {
		return err
	}
	u.changes.Set("deleted_tags", gone)
	u.say("The following tags were removed from the local checkout: %s", strings.Join(gone, ", "))
	return nil
}

func (u *update) fetchRemote(ctx context.Context) (changed bool, err error) {
	args := []string{"--", string(u.Remote)}
	if u.FetchTags {
		args = append(args, fmt.Sprintf("refs/heads/%[1]s:refs/remotes/%[2]s/%[1]s", u.RefspecBranch, u.Remote),
			fmt.Sprintf("+refs/tags/%[1]s:refs/tags/%[1]s", u.RefspecTag))
	}
	// What was fetched from another URL says nothing of this one's history.
	changes, err := u.fetch(ctx, u.ForceFetch || u.oldURL != u.url, args...)
	return changes.Len() > 0, explain("Fetch failed. Set 'force_fetch' to True to force the fetch if the failure was due to "+
		"not being able to fast-forward. Output of the fetch command follows:\n\n", err)
}

// fetchGoal fetches, and learns how the branch must move.
func (u *update) fetchGoal(ctx context.Context) error {
	changed, err := u.fetchRemote(ctx)
	if err != nil {
		return err
	}
	if changed {
		u.say("%s was fetched, resulting in updated refs", u.url)
	}
	now, err := u.refs(ctx)
	if err != nil {
		return err
	}
	if added := now.under(tags, u.ours); added != nil {
		u.changes.Set("new_tags", added)
	}
	if commit, err := u.commit(ctx, u.goal.commit); commit == "" {
		return errors.Join(module.Failf("Fetch did not successfully retrieve rev '%s' from %s", u.Rev, u.url), err)
	}
	u.move, err = u.findMove(ctx)
	return err
}

func (u *update) switchBranch(ctx context.Context) error {
	if u.newBranch() {
		if err := u.startBranch(ctx); err != nil {
			return err
		}
		u.say("New branch '%s' was checked out, with %s as a starting point", u.Branch, u.goal.label)
	} else if u.switching() {
		if err := u.switchTo(ctx, u.ForceCheckout, string(u.Branch)); err != nil {
			return err
		}
		u.say("'%s' was checked out", u.Branch)
	}
	return nil
}

func (u *update) moveBranch(ctx context.Context) error {
	if u.move == hardReset || u.at.dirty {
		rev := u.goal.commit
		if u.move != hardReset {
			rev = "HEAD"
		}
		if _, err := u.reach(ctx, "reset", "--hard", rev); err != nil {
			return err
		}
		if u.at.dirty {
			u.say("Uncommitted changes were discarded")
		}
	}
	if u.move == hardReset {
		u.changes.Set("forced update", true)
		u.say("Repository was hard-reset to %s", u.goal.label)
	}
	if u.base.commit == "" { // a branch can track nothing until it has a commit
		if err := u.advance(ctx); err != nil {
			return err
		}
		return u.track(ctx, u.base.upstream)
	}
	if err := u.track(ctx, u.base.upstream); err != nil {
		return err
	}
	return u.advance(ctx)
}

// advance fast-forwards the branch, if that is its move.
func (u *update) advance(ctx context.Context) error {
	if u.move != fastForward || u.goal.is(u.base.commit) {
		return nil
	}
	pinned := u.goal.kind == revTag || u.goal.kind == revHash
	if !pinned && u.base.branch == "HEAD" {
		return module.Failf("Unable to fast-forward, HEAD is detached")
	}
	// Unlike a reset, a merge stops at an untracked file that is in its way.
	args := []string{"merge", "--ff-only", "--no-overwrite-ignore", u.goal.commit}
	if u.ForceReset != resetNever {
		args = []string{"merge", "--ff-only", u.goal.commit}
		if pinned {
			args = []string{"reset", "--hard", u.goal.commit}
		}
	}
	if _, err := u.reach(ctx, args...); err != nil { // large files may be fetched now
		return err
	}
	if pinned {
		u.say("Repository was reset to %s (fast-forward)", u.Rev)
	} else {
		u.say("Repository was fast-forwarded to %s", u.goal.label)
	}
	return nil
}

// conclude checks where the clone has come to, and returns the comment.
func (u *update) conclude(ctx context.Context) (string, error) {
	if !u.Bare && u.steps == nil && u.arrived() {
		return u.upToDate(), nil
	}
	switch head, err := u.commit(ctx, "HEAD"); {
	case err != nil:
		return "", err
	case !u.Bare && !u.goal.is(head):
		return "", module.Failf("Failed to update repository")
	case head != u.ours["HEAD"]:
		u.changes.Set("revision", oldNew(orNone(u.ours["HEAD"]), head))
		return u.story(), nil
	}
	return u.upToDate(), nil
}
