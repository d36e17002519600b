package git

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/web"
)

// forecast returns the plan for a clone with a working tree. Only a change to
// the files makes a test run's outcome pending.
func (u *update) forecast() (state.Plan, error) {
	if !u.test {
		return u.plan("", u.apply)
	}
	if u.at.dirty && u.arrived() {
		u.changes.Set("forced update", true)
		return u.plan(u.dir+" is up-to-date, but with uncommitted changes. Since 'force_reset' is set to True, these local changes would be "+
			"reset. To only reset when there are changes in the remote repository, set 'force_reset' to 'remote-changes'.", u.apply)
	}
	u.foreseeRemote()
	if !u.fetched {
		u.say("Remote '%s' would be fetched", u.Remote)
	}
	u.foreseeMove()
	if action := u.retracking(u.base.upstream); action != "" {
		u.say("Tracking branch would be %s", action)
	}
	switch {
	case u.held():
		return state.Done(u.story())
	case u.arrived():
		return state.Done(u.upToDate())
	}
	u.changes.Set("revision", oldNew(orNone(u.at.commit), u.goal.commit))
	return u.plan(u.story(), u.apply)
}

func (u *update) foreseeRemote() {
	if u.oldURL != u.url {
		u.say("Remote '%s' would be changed from %s to %s", u.Remote, cmp.Or(web.RedactText(u.oldURL), "None"), u.url)
	}
}

func (u *update) foreseeMove() {
	switch from, to := short(u.at.commit), short(u.goal.commit); {
	case u.newBranch():
		u.say("New branch '%s' would be checked out, with %s as a starting point", u.Branch, u.goal.label)
		if u.goal.upstream != "" {
			u.say("Tracking branch would be set to %s", u.goal.upstream)
		}
	case u.switching():
		u.say("Branch '%s' would be checked out and %s to %s", u.Branch, u.move, to)
	case u.arrived():
	case u.held():
		u.say("Local HEAD (%s) does not match %s but update_head=False, HEAD would not be updated locally", from, u.goal.label)
	case u.fetched:
		u.say("Repository would be %s from %s to %s", u.move, from, to)
	default:
		u.say("Repository would be updated from %s to %s", from, to)
	}
}

func (u *update) planBare() (state.Plan, error) {
	if u.test {
		u.foreseeRemote()
		u.say("Bare repository at %s would be fetched", u.dir)
		if !u.Mirror || u.ours["HEAD"] == u.goal.commit {
			return state.Done(u.upToDate())
		}
		u.changes.Set("revision", oldNew(orNone(u.ours["HEAD"]), orNone(u.goal.commit)))
	}
	return u.plan(u.story(), func(ctx context.Context) (string, error) {
		if err := u.pointRemote(ctx); err != nil {
			return "", err
		}
		switch changed, err := u.fetchRemote(ctx); {
		case err != nil:
			return "", err
		case changed:
			u.say("Bare repository at %s was fetched, resulting in updated refs", u.dir)
		default:
			u.say("Bare repository at %s was fetched", u.dir)
		}
		return u.conclude(ctx)
	})
}

func (u *update) upToDate() string {
	comment := "Repository " + u.dir + " is up-to-date"
	switch {
	case u.steps == nil:
		return comment
	case u.test:
		return comment + "\n\nChanges that would be made: " + u.story()
	}
	return comment + "\n\nChanges made: " + u.story()
}

func (u *update) heldComment() string {
	label := u.goal.label
	if u.goal.kind == revHead {
		label = strings.Replace(label, "remote HEAD", "Remote head", 1)
	}
	return fmt.Sprintf("%s is already present and local HEAD (%s) does not match, but update_head=False. HEAD has not been updated locally.",
		label, short(u.at.commit))
}

// refusal says what an update would lose, and how to allow or avoid that.
func (u *update) refusal() string {
	span := "to " + short(u.goal.commit)
	if u.at.dirty && !u.goal.is(u.base.commit) {
		span = "from " + short(u.base.commit) + " " + span
	}
	if u.switching() {
		span += fmt.Sprintf(" (after checking out local branch '%s')", u.Branch)
	}
	problem := "this is not a fast-forward merge. Set 'force_reset' to True to force this update."
	if u.at.dirty {
		problem = "there are uncommitted changes. Set 'force_reset' to True (or 'remote-changes') to force this update and discard these changes."
	}
	return "Repository would be updated " + span + ", but " + problem + u.branchHint()
}

func (u *update) branchHint() string {
	switch {
	case u.Branch != "" || string(u.Rev) == u.at.branch:
		return ""
	case u.goal.kind != revHead:
		return fmt.Sprintf(" The desired rev (%[1]s) differs from the name of the local branch (%[2]s), if the desired rev is a branch name "+
			"then a forced update could possibly be avoided by setting the 'branch' argument to '%[1]s' instead.", u.Rev, u.at.branch)
	case u.goal.is(u.theirs[heads+u.at.branch]):
		return ""
	}
	for _, branch := range u.theirs.under(heads, nil) {
		if u.goal.is(u.theirs[heads+branch]) {
			return fmt.Sprintf(" The default remote branch (%[1]s) differs from the local branch (%[2]s). "+
				"Setting the 'branch' argument to '%[1]s' may avoid a forced update.", branch, u.at.branch)
		}
	}
	return ""
}
