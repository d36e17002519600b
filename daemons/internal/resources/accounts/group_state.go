package accounts

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/resources/accounts/passwd"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type wantedGroup struct {
	groupArg
	GID       number               `salt:"gid" doc:"The group's ID."`
	System    bool                 `salt:"system" default:"false" doc:"Make a new group a system group."`
	Addusers  []string             `salt:"addusers" doc:"Users who must be members."`
	Delusers  []string             `salt:"delusers" doc:"Users who must not be members."`
	Members   module.Opt[[]string] `salt:"members" doc:"All the members."`
	NonUnique bool                 `salt:"non_unique" default:"false" doc:"Allow an ID that another group has."`
	Local     bool                 `salt:"local" default:"false" doc:"Ignore the name service, and add with lgroupadd."`
}

func (w wantedGroup) check() error {
	if w.Members.Set && (w.Addusers != nil || w.Delusers != nil) {
		return module.Failf(`Error: Conflicting options "members" with "addusers" and/or "delusers" can not be used together. `)
	}
	if len(among(w.Addusers, w.Delusers, true)) > 0 {
		return module.Failf("Error. Same user(s) can not be added and deleted simultaneously")
	}
	return checkNames(slices.Concat([]string{w.Name}, w.Addusers, w.Members.Value)...)
}

// among returns the names that are in set, or with in false those that are not.
func among(names, set []string, in bool) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(set, name) != in })
}

// drift returns how g must change, by the name of the argument.
func (w wantedGroup) drift(g *passwd.Group) *value.Map {
	drift := value.NewMap()
	if w.GID.set && w.GID.n != g.GID {
		drift.Set("gid", w.GID.n)
	}
	leaving := among(w.Delusers, g.Members, true)
	if w.Members.Set && len(w.Members.Value) == 0 {
		leaving = g.Members
	} else if w.Members.Set && !slices.Equal(sortedSet(w.Members.Value), sortedSet(g.Members)) {
		drift.Set("members", w.Members.Value)
	}
	if joining := among(w.Addusers, g.Members, false); len(joining) > 0 {
		drift.Set("addusers", joining)
	}
	if len(leaving) > 0 {
		drift.Set("delusers", leaving)
	}
	return drift
}

func planGroup(_ context.Context, c *state.Call, w wantedGroup) (state.Plan, error) {
	if err := w.check(); err != nil {
		return state.Plan{}, err
	}
	t := localTools(c.Env, w.Local)
	g, err := t.root.Group(w.Name)
	if err != nil {
		return state.Plan{}, err
	}
	if g == nil {
		return state.Change(fmt.Sprintf("Group %s set to be added", w.Name), nil, func(ctx context.Context) (state.Result, error) {
			return w.create(ctx, t)
		})
	}
	drift := w.drift(g)
	if drift.Len() == 0 {
		return state.Done(fmt.Sprintf("Group %s is present and up to date", w.Name))
	}
	comment := listChanges("group", drift)
	return state.Change(comment, nil, func(ctx context.Context) (state.Result, error) {
		refused := w.update(ctx, t, drift)
		if _, result, err := w.verify(t, comment+"Some changes could not be applied", refused); err != nil {
			return result, err
		}
		return state.Result{Comment: comment, Changes: value.NewMap("Final", "All changes applied successfully")}, nil
	})
}

// update goes on past a refusal, so that one unknown user keeps no other in or out.
func (w wantedGroup) update(ctx context.Context, t tools, drift *value.Map) (err error) {
	if drift.Has("gid") {
		err = t.setGID(ctx, w.Name, w.GID, w.NonUnique)
	}
	if drift.Has("members") {
		err = errors.Join(err, t.setMembers(ctx, w.Name, w.Members.Value))
	}
	for _, user := range drift.Strings("addusers") {
		err = errors.Join(err, t.addMember(ctx, w.Name, user))
	}
	for _, user := range drift.Strings("delusers") {
		err = errors.Join(err, t.deleteMember(ctx, w.Name, user))
	}
	return err
}

func (w wantedGroup) create(ctx context.Context, t tools) (state.Result, error) {
	if w.GID.set && !w.NonUnique {
		if other := passwd.GroupName(w.GID.n); other != "" && other != w.Name {
			return state.Result{}, module.Failf("Group %s is not present but gid %s is already taken by group %s", w.Name, w.GID, other)
		}
	}
	err := t.addGroup(ctx, addGroupArgs{groupArg: w.groupArg, GID: w.GID, System: w.System, NonUnique: w.NonUnique, Local: w.Local})
	if err != nil {
		return state.Result{}, module.Failf("Failed to create new group %s: %w", w.Name, err)
	}
	if members := slices.Concat(w.Members.Value, w.Addusers); len(members) > 0 {
		err = t.setMembers(ctx, w.Name, members)
	}
	g, result, err := w.verify(t, fmt.Sprintf("Group %s has been created but, some changes could not be applied", w.Name), err)
	if err != nil {
		return result, err
	}
	return state.Result{Comment: fmt.Sprintf("New group %s created", w.Name), Changes: describeGroup(g)}, nil
}

// verify reads the group back, and fails with the comment and its cause unless it is as wanted.
func (w wantedGroup) verify(t tools, comment string, cause error) (*passwd.Group, state.Result, error) {
	g, err := t.root.Group(w.Name)
	if g == nil {
		return nil, state.Result{}, errors.Join(module.Failf("Group %s cannot be found after the change", w.Name), err)
	}
	if left := w.drift(g); left.Len() > 0 {
		return g, state.Result{Changes: value.NewMap("Failed", left)}, errors.Join(errors.New(comment), cause)
	}
	return g, state.Result{}, nil
}

func planNoGroup(_ context.Context, c *state.Call, a struct {
	groupArg
	Local bool `salt:"local" default:"false" doc:"Ignore the name service, and remove with lgroupdel."`
}) (state.Plan, error) {
	t := localTools(c.Env, a.Local)
	g, err := t.root.Group(a.Name)
	if err != nil {
		return state.Plan{}, err
	}
	if g == nil {
		return state.Done("Group not present")
	}
	return state.Change(fmt.Sprintf("Group %s is set for removal", a.Name), nil, func(ctx context.Context) (state.Result, error) {
		if err := t.deleteGroup(ctx, a.Name, a.Local); err != nil {
			return state.Result{}, module.Failf("Failed to remove group %s: %w", a.Name, err)
		}
		return state.Result{Comment: "Removed group " + a.Name, Changes: value.NewMap(a.Name, "")}, nil
	})
}
