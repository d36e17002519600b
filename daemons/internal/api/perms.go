package api

import (
	"cmp"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/acl"
	"github.com/brine/brine/framing/value"
	"github.com/brine/brine/netapi"
)

// describe adds what external_auth grants to a token from the master.
func (b *backend) describe(data *value.Map) netapi.Token {
	table := b.cfg.Opts.Map("external_auth").Map(data.Text("eauth"))
	named, groups := value.NewMap(), []any(nil)
	for who, grants := range table.All() {
		if group, ok := strings.CutSuffix(value.Str(who), "%"); !ok && who != "*" {
			named.Set(who, grants)
		} else if ok && slices.Contains(data.Strings("groups"), group) {
			groups = append(groups, listOf(grants)...)
		}
	}
	grants := []any(acl.ForUser(named, data.Text("name")))
	if len(grants) == 0 || b.cfg.Opts.Bool("permissive_acl") {
		grants = slices.Concat(grants, table.List("*"))
	}
	grants = slices.Concat(grants, groups)
	if data.Get("auth_list") != nil {
		grants = slices.Clone(data.List("auth_list"))
	}
	slices.SortFunc(grants, func(a, b any) int { return cmp.Compare(value.Repr(a), value.Repr(b)) })
	grants = slices.CompactFunc(grants, value.Equal)
	events := slices.ContainsFunc(grants, func(grant any) bool {
		m, _ := grant.(*value.Map)
		return value.Equal(grant, "@events") || m.Len() == 1 && m.Has("@events")
	})
	return netapi.Token{Data: data, Perms: grants, Events: events || b.cfg.EventsInsecureAuth}
}
