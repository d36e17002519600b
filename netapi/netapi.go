// Package netapi is Salt's REST API, as its rest_cherrypy module has it, over
// a [Backend] that speaks to a master.
//
// The server decides nothing about what a user may run: it hands each call to
// the backend with the caller's own credentials. It keeps nothing for a request
// that has ended, and nothing for a session that has begun.
package netapi

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net/netip"
	"time"

	"github.com/brine/brine/core/bus"
	"github.com/brine/brine/framing/value"
)

// A Backend carries out requests. Its methods are called concurrently, and must
// return when their context ends. An [*Error] is shown to the caller; any other
// error is logged, and answered with 500.
type Backend interface {
	// Login exchanges credentials for a token.
	Login(ctx context.Context, credentials *value.Map) (Token, error)
	// Lookup returns the token with the given id, or an Error with status 401.
	Lookup(ctx context.Context, id string) (Token, error)
	// Revoke ends a token, if the master can.
	Revoke(ctx context.Context, id string) error
	// Run carries out one chunk of lowstate, which it may change, with the
	// credentials in it. A batch has a result for each minion; the rest have one.
	Run(ctx context.Context, low *value.Map) ([]any, error)
	// Fire puts an event on the master's bus.
	Fire(ctx context.Context, tag string, data *value.Map) error
}

// A Token is a master's proof of a login.
type Token struct {
	// Data has Salt's fields: token, name, eauth, start and expire.
	Data *value.Map
	// Perms are the grants to show to the user.
	Perms []any
	// Events says whether the user may read the event bus.
	Events bool
}

func (t Token) id() string { return t.Data.Text("token") }

func (t Token) expiry() time.Time {
	seconds, ok := t.Data.Get("expire").(float64)
	if !ok {
		seconds = float64(t.Data.Int("expire"))
	}
	const farFuture = 1 << 37
	return time.UnixMilli(int64(min(seconds, farFuture) * 1000))
}

// An Error is a refusal with an HTTP status.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return e.Message }

// A Codec reads and writes one format, in the model of package value.
type Codec struct {
	Decode func([]byte) (any, error)
	Encode func(any) ([]byte, error)
}

// Config configures a [Server]. JSON, YAML, ParseArg and Log must be set.
type Config struct {
	// JSON must write a value on one line.
	JSON, YAML Codec
	// ParseArg returns the value that a form's arg or kwarg field spells.
	ParseArg func(string) any
	Log      *slog.Logger
	// AccessLog, if set, gets one Write for each request, from many goroutines.
	AccessLog io.Writer
	// OnAnswer, if set, is told of each request that has ended, from many
	// goroutines. route is the pattern that it matched, such as /jobs/:id, or empty.
	OnAnswer func(route string, status int)
	// TLS is nil for plain HTTP.
	TLS *tls.Config

	// Prefix comes before every path. The three after it default to /hook, /app and /static.
	Prefix, HookPath, AppPath, StaticPath string
	// App and Favicon are files to serve, and Static a folder. Each may be empty.
	App, Favicon, Static string

	// NoSessions removes /login, /logout, /minions and /jobs.
	NoSessions bool
	// OpenHook and OpenStats let anybody use those routes.
	OpenHook, OpenStats bool
	// Origins are the web origins that may send the session cookie.
	Origins []string
	// Allow, if set, says which addresses are served.
	Allow func(netip.Addr) bool
	// AllowUser, if set, says from where a user may give a password.
	AllowUser func(user string, from netip.Addr) bool

	Limits
	// Bus bounds what waits for streams. Its WriteTimeout also bounds a pause in
	// taking any other response, and the time to send a body.
	Bus bus.Config
}

// Limits bounds what a server holds. One that is not positive takes its default.
type Limits struct {
	MaxBodyBytes   int           // of one request; 1 MiB
	MaxHeldBytes   int           // of all bodies together; 32 MiB, and at least one body
	MaxConnections int           // 4,096
	MaxJobs        int           // requests at work with a session, and again without; 512
	MaxStreams     int           // on /events and /ws together; 1,024
	HeaderTimeout  time.Duration // 10 s
	IdleTimeout    time.Duration // between requests; 60 s
	TokenInterval  time.Duration // between checks that a stream's token still stands; 10 s
}

func (c *Config) setDefaults() {
	if c.OnAnswer == nil {
		c.OnAnswer = func(string, int) {}
	}
	orDefault(&c.MaxBodyBytes, 1<<20)
	orDefault(&c.MaxHeldBytes, 32<<20)
	c.MaxHeldBytes = max(c.MaxHeldBytes, c.MaxBodyBytes)
	orDefault(&c.MaxConnections, 4096)
	orDefault(&c.MaxJobs, 512)
	orDefault(&c.MaxStreams, 1024)
	orDefault(&c.HeaderTimeout, 10*time.Second)
	orDefault(&c.IdleTimeout, time.Minute)
	orDefault(&c.TokenInterval, 10*time.Second)
	orDefault(&c.Bus.WriteTimeout, bus.DefaultWriteTimeout)
}

func orDefault[T int | time.Duration](limit *T, def T) {
	if *limit <= 0 {
		*limit = def
	}
}
