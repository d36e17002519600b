package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/web"
)

type detachedArgs struct {
	cloneArgs
	Rev word `salt:"rev,required" doc:"The remote's branch, tag or commit."`
	updateArgs
	FetchRemote bool `salt:"fetch_remote" default:"true" doc:"Fetch first, unless rev is a commit that is already here."`
	HardReset   bool `salt:"hard_reset" default:"false" doc:"Discard uncommitted changes."`
}

// detached is one run of git.detached.
type detached struct {
	detachedArgs
	*target
	head string // before the run; empty for a new clone
}

func planDetached(ctx context.Context, c *state.Call, a detachedArgs) (state.Plan, error) {
	d := &detached{detachedArgs: a}
	plan, err := d.look(ctx, c)
	return withoutSecrets(a.Name, plan, err)
}

func (d *detached) look(ctx context.Context, c *state.Call) (_ state.Plan, err error) {
	if d.Rev == "" || d.Remote == "" {
		return state.Plan{}, errors.New("'rev' and 'remote' must not be empty")
	}
	if d.target, err = d.cloneArgs.target(c); err != nil {
		return state.Plan{}, err
	}
	if !d.holds(".git") {
		return d.planClone()
	}
	if d.head, err = d.commit(ctx, "HEAD"); err != nil {
		return state.Plan{}, err
	}
	want, err := d.resolve(ctx)
	if err != nil {
		return state.Plan{}, err
	}
	if want == "" || !strings.HasPrefix(want, strings.ToLower(string(d.Rev))) {
		oldURL, err := d.remoteURL(ctx, string(d.Remote))
		if err != nil {
			return state.Plan{}, err
		}
		if oldURL != d.url || d.FetchRemote {
			return d.planFetch(oldURL)
		}
	}
	switch {
	case want == "":
		return state.Plan{}, d.missing()
	case d.HardReset:
		return d.plan("Hard reset to HEAD would be performed on "+d.dir, d.checkOut)
	case want != d.head:
		d.changes.Set("HEAD", oldNew(orNone(d.head), want))
		return d.plan(fmt.Sprintf("Commit ID %s would be checked out at %s", want, d.dir), d.checkOut)
	case d.Submodules && !c.Test:
		return d.plan("", d.checkOut)
	}
	return state.Done(alreadyThere)
}

const alreadyThere = "Already checked out at correct revision"

func (d *detached) missing() error { return module.Failf("Revision '%s' does not exist", d.Rev) }

// resolve returns the commit that rev names among what has been fetched, if any.
func (d *detached) resolve(ctx context.Context) (string, error) {
	ours, err := d.refs(ctx)
	rev := string(d.Rev)
	commit := cmp.Or(ours["refs/remotes/"+string(d.Remote)+"/"+rev], ours[tags+rev])
	if err != nil || commit != "" || !isHash(rev) {
		return commit, err
	}
	return d.commit(ctx, rev)
}

func (d *detached) planClone() (state.Plan, error) {
	wipe, forecast, err := d.room(d.ForceClone)
	if err != nil {
		return state.Plan{}, err
	}
	return d.plan(forecast, func(ctx context.Context) (string, error) {
		if err := d.clone(ctx, wipe, d.originOption()...); err != nil {
			return "", err
		}
		d.say("%s cloned to %s", d.url, d.dir)
		return d.checkOut(ctx)
	})
}

func (d *detached) planFetch(oldURL string) (state.Plan, error) {
	remote := string(d.Remote)
	forecast := "Repository remote " + remote + " would be fetched"
	if oldURL != d.url {
		forecast = "Remote " + remote + " would be set to " + d.url
	}
	return d.plan(forecast, func(ctx context.Context) (string, error) {
		if oldURL != d.url {
			if err := d.setRemote(ctx, remote, oldURL, d.url); err != nil {
				return "", err
			}
			d.say("Remote %s updated from '%s' to '%s'", remote, cmp.Or(web.RedactText(oldURL), "None"), d.url)
		}
		if d.FetchRemote {
			changes, err := d.fetch(ctx, true, "--", remote, "refs/heads/*:refs/remotes/"+remote+"/*", "+refs/tags/*:refs/tags/*")
			if err != nil {
				return "", explain("Fetch failed:\n\n", err)
			}
			if changes.Len() > 0 {
				d.say("Remote %s was fetched, resulting in updated refs", remote)
			}
		}
		return d.checkOut(ctx)
	})
}

func (d *detached) checkOut(ctx context.Context) (string, error) {
	want, err := d.resolve(ctx)
	if want == "" {
		return "", cmp.Or(err, d.missing())
	}
	if d.HardReset {
		if _, err := d.run(ctx, "reset", "--hard", "HEAD"); err != nil {
			return "", err
		}
		d.say("Repository was reset to HEAD before checking out revision")
	}
	if want != d.head {
		if err := d.switchTo(ctx, d.ForceCheckout, "--detach", want); err != nil {
			return "", err
		}
		d.say("Commit ID %s was checked out at %s", want, d.dir)
		d.changes.Set("HEAD", oldNew(orNone(d.head), want))
	}
	if d.Submodules {
		if err := d.updateSubmodules(ctx); err != nil {
			return "", err
		}
		d.say("Submodules were updated")
	}
	if want == d.head {
		d.say(alreadyThere)
	}
	return d.story(), nil
}
