package netapi

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/brine/brine/framing/value"
)

const (
	tokenHeader   = "X-Auth-Token"
	sessionCookie = "session_id"
)

// presented returns the session id that a request shows. The header wins over the cookie.
func (r *request) presented() string {
	cookie, _ := r.Cookie(sessionCookie) // empty if there is none
	return cmp.Or(r.GetHeader(tokenHeader), cookie)
}

// foreign reports whether a browser sent a POST for a page that may not use the
// cookie. SameSite does not stop a page on another port or a sibling host, and
// stops none once a trusted origin has logged in.
func (s *Server) foreign(r *request) bool {
	return !s.trusts(r.GetHeader("Origin")) && http.NewCrossOriginProtection().Check(r.Request) != nil
}

func (s *Server) needSession(h handler) handler {
	return func(r *request) error {
		var ok bool
		if r.session, ok = s.sessions.open(r.presented()); !ok {
			return errNoSession
		}
		if r.GetHeader(tokenHeader) == "" && s.foreign(r) {
			return &Error{http.StatusForbidden, "A page from another origin must send X-Auth-Token, or be listed in cors_origin."}
		}
		r.Header("Cache-Control", "private")
		return h(r)
	}
}

// needLiveToken guards a route on which the master would not otherwise see the token.
func (s *Server) needLiveToken(h handler) handler {
	return func(r *request) error {
		if _, err := s.backend.Lookup(r.Request.Context(), r.session.token); err != nil {
			return err
		}
		return h(r)
	}
}

// checkUser holds credentials that name a user to AllowUser.
func (s *Server) checkUser(r *request, credentials *value.Map) error {
	user := value.Str(credentials.Get("username"))
	if binary, ok := credentials.Get("username").([]byte); ok { // which a master may read as text
		user = string(binary)
	}
	if s.cfg.AllowUser != nil && !s.cfg.AllowUser(user, r.from()) {
		s.cfg.Log.Warn("Refused a user whom api_acl does not allow from there", "user", user[:min(len(user), 64)], "address", r.from())
		return errNoSession
	}
	return nil
}

func (s *Server) login(r *request, credentials *value.Map) (Token, error) {
	if err := s.checkUser(r, credentials); err != nil {
		return Token{}, err
	}
	r.Header("Cache-Control", "no-store")
	return s.backend.Login(r.Request.Context(), credentials)
}

func getLogin(r *request) error {
	r.Header("WWW-Authenticate", "Session")
	return r.reply(http.StatusOK, value.NewMap("status", nil, "return", "Please log in"))
}

func (s *Server) postLogin(r *request) error {
	credentials, err := r.body.firstChunk()
	if err != nil {
		return err
	}
	t, err := s.login(r, credentials)
	if err != nil {
		return err
	}
	id := s.sessions.issue(t)
	r.Header(tokenHeader, id)
	s.setCookie(r, id, int(time.Until(t.expiry()).Seconds())+1)
	var perms any = value.NewMap() // Salt's way to say none
	if len(t.Perms) > 0 {
		perms = value.NewList(t.Perms...)
	}
	return r.reply(http.StatusOK, returned(value.NewMap("token", id, "expire", t.Data.Get("expire"), "start", t.Data.Get("start"),
		"user", t.Data.Get("name"), "eauth", t.Data.Get("eauth"), "perms", perms)))
}

func (s *Server) setCookie(r *request, id string, maxAge int) {
	if s.foreign(r) { // or any page could put the browser in a session of its choosing
		return
	}
	cookie := &http.Cookie{Name: sessionCookie, Value: id, Path: "/", MaxAge: maxAge, HttpOnly: true, Secure: s.cfg.TLS != nil, SameSite: http.SameSiteLaxMode}
	if cookie.Secure && s.trusts(r.GetHeader("Origin")) {
		cookie.SameSite = http.SameSiteNoneMode // or the browser would keep it from the page that logged in
	}
	http.SetCookie(r.Writer, cookie)
}

// postLogout ends the session whatever becomes of its token.
func (s *Server) postLogout(r *request) error {
	ctx, token := r.Request.Context(), r.session.token
	s.sessions.end(r.session)
	s.streams.endAll(token)
	if err := s.backend.Revoke(ctx, token); err != nil {
		s.cfg.Log.Warn("A session has ended, but its token could not be revoked", "error", err)
	} else if _, err := s.backend.Lookup(ctx, token); statusOf(err) == http.StatusUnauthorized {
		s.sessions.forget(r.session)
	}
	s.setCookie(r, "", -1)
	return r.reply(http.StatusOK, value.NewMap("return", "Your token has been cleared"))
}

// postToken gives the master's own tokens, for /run and /events.
func (s *Server) postToken(r *request) error {
	chunks, err := r.body.chunks()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(chunks, func(c *value.Map) bool { return !c.Has("username") || !c.Has("password") || !c.Has("eauth") }) {
		return badRequest(`Require "username", "password", and "eauth" params`)
	}
	tokens := value.NewList()
	for _, credentials := range chunks {
		t, err := s.login(r, credentials)
		if err != nil {
			return err
		}
		tokens.Append(t.Data)
	}
	return r.reply(http.StatusOK, tokens)
}

// isToken reports whether v has the form of a master's token, which may name a file there.
func isToken(v any) bool {
	text, _ := v.(string)
	return text != "" && len(text) <= 256 && strings.Trim(text, "0123456789abcdefABCDEF") == ""
}
