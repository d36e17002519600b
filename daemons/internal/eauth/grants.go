package eauth

import (
	"cmp"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/acl"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/framing/value"
)

// Grants returns what a login or a token allows under the present configuration.
func Grants(cfg *config.Master, login *value.Map) acl.Grants {
	// Only keep_acl_in_token lets a token, which has an expiry, bring its own.
	if own := login.List("auth_list"); len(own) > 0 && (cfg.KeepACLInToken || !login.Has("expire")) {
		return own
	}
	return acl.ForLogin(cfg.ExternalAuth.Map(login.Text("eauth")), login.Text("name"), login.Strings("groups"), cfg.PermissiveACL)
}

// Perms returns what the API's /login shows for a token, as Salt does: the
// entries for its exact name, for * and for its groups, sorted and each once.
// They are for display. What is allowed is for [Grants] to say.
func Perms(cfg *config.Master, token *value.Map) []any {
	if token.Text("eauth") == "rest" && token.Has("auth_list") {
		return slices.Clone(token.List("auth_list"))
	}
	table := cfg.ExternalAuth.Map(token.Text("eauth"))
	perms := slices.Concat(ownEntry(table, token.Text("name")), table.List("*"))
	for _, group := range token.Strings("groups") {
		perms = append(perms, table.List(group+"%")...)
	}
	order := func(grant any) string {
		if text, ok := grant.(string); ok {
			return "0" + text
		}
		return "1" + value.Repr(grant)
	}
	slices.SortFunc(perms, func(a, b any) int { return cmp.Compare(order(a), order(b)) })
	return slices.CompactFunc(perms, value.Equal)
}

// ownEntry returns the grants under a user's exact name, unless that name is
// how the table spells a group.
func ownEntry(table *value.Map, user string) []any {
	if strings.HasSuffix(user, "%") {
		return nil
	}
	return table.List(user)
}
