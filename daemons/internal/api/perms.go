package api

import (
	"slices"

	"github.com/brine/brine/daemons/internal/eauth"
	"github.com/brine/brine/framing/value"
	"github.com/brine/brine/netapi"
)

// describe adds what external_auth grants to a token from the master. Reading
// events is the one right that is decided here, since no command is sent for it.
func (b *backend) describe(data *value.Map) netapi.Token {
	events := b.cfg.EventsInsecureAuth || slices.ContainsFunc(eauth.Grants(b.cfg.Master, data), func(grant any) bool {
		m, _ := grant.(*value.Map)
		return value.Equal(grant, "@events") || m.Len() == 1 && m.Has("@events")
	})
	return netapi.Token{Data: data, Perms: eauth.Perms(b.cfg.Master, data), Events: events}
}
