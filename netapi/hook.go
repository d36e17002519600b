package netapi

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/brine/brine/framing/value"
)

const maxHookTag = 1024

// postHook fires what was posted as an event.
func (s *Server) postHook(r *request) error {
	tag := "salt/netapi/hook" + r.Param("tag")
	// A blank line would end the tag on the bus, and let the caller write the event's data.
	if len(tag) > maxHookTag || !utf8.ValidString(tag) || strings.ContainsFunc(tag, unicode.IsControl) {
		return badRequest("A hook's tag must be text of at most %d bytes, without control characters.", maxHookTag)
	}
	post := r.body.data
	if !value.Truthy(post) {
		post = value.NewMap()
	}
	data := value.NewMap("body", string(r.body.raw), "post", post, "headers", hookHeaders(r))
	if err := s.backend.Fire(r.Request.Context(), tag, data); err != nil {
		return err
	}
	return r.reply(http.StatusOK, value.NewMap("success", true))
}

// hookHeaders leaves out the headers that carry a session, which any reader of the bus could take over.
func hookHeaders(r *request) *value.Map {
	headers := value.NewMap("Host", strings.ToValidUTF8(r.Request.Host, "\uFFFD"))
	for _, name := range slices.Sorted(maps.Keys(r.Request.Header)) {
		if name != tokenHeader && name != "Cookie" {
			headers.Set(name, strings.ToValidUTF8(strings.Join(r.Request.Header[name], ", "), "\uFFFD"))
		}
	}
	headers.Set("Remote-Addr", r.from().String())
	return headers
}
