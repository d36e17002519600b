package netapi

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gin-gonic/gin"
)

// A handler answers a request, unless it returns an error to be answered with.
type handler func(*request) error

// A request is one call in progress.
type request struct {
	*gin.Context
	session session // set by needSession
	held    int     // bytes taken from Server.heldBytes
	format  format  // set by negotiated
	body    body    // set by withBody
}

func (s *Server) newRoutes() *gin.Engine {
	gin.SetMode(gin.ReleaseMode)
	e := gin.New()
	e.RedirectTrailingSlash, e.HandleMethodNotAllowed = false, true
	e.Use(s.record, s.adapt(s.screen))
	e.NoRoute(s.adapt(func(r *request) error { return errNoPath(r) }))
	e.NoMethod(s.adapt(func(*request) error { return errMethod }))
	get := func(h handler, paths ...string) {
		for _, path := range paths {
			e.Match([]string{http.MethodGet, http.MethodHead}, path, s.adapt(h))
		}
	}
	post := func(h handler, paths ...string) {
		for _, path := range paths {
			e.POST(path, s.adapt(h))
		}
	}
	asUser := func(h handler) handler { return s.needSession(s.negotiated(s.withBody(s.asJob(&s.userJobs, h)))) }
	asGuest := func(h handler) handler { return s.negotiated(s.withBody(s.asJob(&s.guestJobs, h))) }
	unlessOpen := func(open bool, h handler) handler {
		if open {
			return h
		}
		return s.needSession(s.needLiveToken(h))
	}

	get(s.negotiated(welcome), "/")
	post(asUser(s.postLowstate), "/")
	post(asGuest(s.postLowstate), "/run")
	post(asGuest(s.postToken), "/token")
	get(s.negotiated(welcome), "/run", "/token")
	get(asUser(s.getKeys), "/keys", "/keys/:id")
	post(s.withBody(s.asJob(&s.guestJobs, s.postKeys)), "/keys")
	if !s.cfg.NoSessions {
		get(s.negotiated(getLogin), "/login")
		post(asGuest(s.postLogin), "/login")
		post(s.needSession(s.negotiated(s.postLogout)), "/logout")
		get(asUser(s.getMinions), "/minions", "/minions/:id")
		post(asUser(s.postMinions), "/minions")
		get(asUser(s.getJobs), "/jobs", "/jobs/:id")
		post(asUser(s.postLowstate), "/jobs")
	}
	post(unlessOpen(s.cfg.OpenHook, s.negotiated(s.withBody(s.postHook))), s.cfg.HookPath, s.cfg.HookPath+"/*tag")
	get(unlessOpen(s.cfg.OpenStats, s.negotiated(s.getStats)), "/stats")
	get(s.getEvents, "/events")
	get(s.getWebSocket, "/ws", "/ws/:token")
	if s.cfg.App != "" && s.cfg.AppPath != "/" {
		get(s.getApp, s.cfg.AppPath, s.cfg.AppPath+"/*rest")
	}
	return e
}

var fixedRoutes = []string{"events", "jobs", "keys", "login", "logout", "minions", "run", "stats", "token", "ws"}

// cleanPaths refuses paths that the router would read as patterns, or that would hide a route.
func (c *Config) cleanPaths() error {
	c.HookPath, c.AppPath, c.StaticPath = cmp.Or(c.HookPath, "hook"), cmp.Or(c.AppPath, "app"), cmp.Or(c.StaticPath, "static")
	plain := regexp.MustCompile(`^(/|(/[\w~-][\w.~-]*)+)$`)
	for _, path := range []*string{&c.Prefix, &c.HookPath, &c.AppPath, &c.StaticPath} {
		if *path = tidy(*path); !plain.MatchString(*path) {
			return fmt.Errorf("the path %q may hold only letters, digits and - _ . ~ /", *path)
		}
	}
	taken := slices.Clone(fixedRoutes)
	for _, path := range []string{c.HookPath, c.AppPath} {
		first, _, _ := strings.Cut(path[1:], "/")
		if slices.Contains(taken, first) || c.HookPath == "/" {
			return fmt.Errorf("the path %q belongs to another route", path)
		}
		taken = append(taken, first)
	}
	return nil
}

// tidy drops empty segments, which Salt's routes take no notice of.
func tidy(path string) string {
	return "/" + strings.Join(strings.FieldsFunc(path, func(r rune) bool { return r == '/' }), "/")
}

// below returns the rest of a tidy path, if it is dir or lies within it.
func below(path, dir string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, strings.TrimSuffix(dir, "/"))
	return cmp.Or(rest, "/"), ok && (rest == "" || rest[0] == '/')
}

// ServeHTTP answers one request. The limits on connections and on stalled
// callers hold only under [Server.Serve].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if c := connOf(r.Context()); c != nil {
		s.conns.setBusy(c, true)
		if r.ContentLength != 0 {
			s.conns.setResting(c, true) // until withBody has it all
			// The HTTP server lifts this at the body's end. Failing means that c is closed.
			_ = c.SetReadDeadline(time.Now().Add(s.cfg.Bus.WriteTimeout))
		}
		if c.spare {
			w.Header().Set("Connection", "close")
			writeError(w, busy("max_connections", s.cfg.MaxConnections, "connections are in use"))
			s.cfg.OnAnswer("", http.StatusServiceUnavailable)
			return
		}
	}
	path, ok := below(tidy(r.URL.Path), s.cfg.Prefix)
	if !ok {
		writeError(w, &Error{http.StatusNotFound, "The API is under " + s.cfg.Prefix + "."})
		s.cfg.OnAnswer("", http.StatusNotFound)
		return
	}
	routed, url := *r, *r.URL
	routed.URL, url.Path, url.RawPath = &url, path, ""
	s.routes.ServeHTTP(w, &routed)
}

func (s *Server) adapt(h handler) gin.HandlerFunc {
	return func(c *gin.Context) {
		r := &request{Context: c}
		defer func() { s.heldBytes.give(r.held) }()
		if err := h(r); err != nil {
			c.Abort()
			s.fail(r, err)
		}
	}
}

// screen does what comes before every route, and aborts a request that it has answered.
func (s *Server) screen(r *request) error {
	s.allowOrigin(r)
	switch method := r.Request.Method; {
	case s.cfg.Allow != nil && !s.cfg.Allow(r.from()):
		s.cfg.Log.Warn("Refused an address that is not in authorized_ips", "address", r.from())
		return &Error{http.StatusForbidden, "Bad IP"}
	case method == http.MethodOptions:
		preflight(r)
		r.Abort()
	case method != http.MethodGet && method != http.MethodHead:
	case r.Request.ContentLength != 0:
		return &Error{http.StatusBadRequest, "A " + method + " request takes no body."}
	case s.servePage(r):
		r.Abort()
	}
	return nil
}

// from returns the peer's address. No header is believed about it.
func (r *request) from() netip.Addr {
	peer, _ := netip.ParseAddrPort(r.Request.RemoteAddr) // the zero address is in no list
	return peer.Addr().Unmap().WithZone("")
}

func (s *Server) allowOrigin(r *request) {
	r.Header("Access-Control-Allow-Origin", "*")
	r.Header("Access-Control-Expose-Headers", "GET, POST")
	if len(s.cfg.Origins) > 0 {
		r.Header("Vary", "Origin")
	}
	if origin := r.GetHeader("Origin"); s.trusts(origin) {
		r.Header("Access-Control-Allow-Origin", origin)
		r.Header("Access-Control-Allow-Credentials", "true")
	}
}

// trusts reports whether pages from origin may use the cookie. A wildcard gives that to none.
func (s *Server) trusts(origin string) bool {
	return origin != "" && slices.Contains(s.cfg.Origins, origin) && !slices.Contains(s.cfg.Origins, "*")
}

func preflight(r *request) {
	if method := r.GetHeader("Access-Control-Request-Method"); method == http.MethodGet || method == http.MethodPost {
		r.Header("Access-Control-Allow-Methods", "GET, POST")
		r.Header("Access-Control-Allow-Headers", "Content-Type, X-Auth-Token, X-Requested-With")
		r.Header("Access-Control-Max-Age", "1400")
	}
	r.Data(http.StatusOK, htmlType, nil)
}

// asJob counts a request against jobs for as long as it is at work.
func (s *Server) asJob(jobs *allowance, h handler) handler {
	return func(r *request) error {
		if !jobs.take(1) {
			return busy("max_concurrent_jobs", s.cfg.MaxJobs, "requests are at work")
		}
		defer jobs.give(1)
		return h(r)
	}
}
