package channel

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/core/pool"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// A Registry decides which minions a [Server] knows.
type Registry interface {
	// Admit judges a sign-in and records whatever follows from it.
	Admit(ctx context.Context, a Applicant) (Verdict, error)
	// Accepted returns the key now accepted for id, or nil. It is asked on every
	// request, so a deleted key is refused at once.
	Accepted(id string) *crypt.PublicKey
}

// A Route says how a [Server] carries out one command.
type Route struct {
	// Pool runs Handle, so that slow work of one kind does not delay another.
	Pool *pool.Pool
	// Handle returns the reply. If it fails, the peer gets an answer that it
	// cannot take for an acknowledgement, and the cause is only logged.
	Handle func(ctx context.Context, req *Request) (any, error)
	// Private replies are encrypted to the minion's own RSA key and signed.
	Private bool
	// Unproven admits requests from before version 3 that prove no identity,
	// because the minions of that time sent none with this command.
	Unproven bool
}

// ServerConfig configures a [Server].
type ServerConfig struct {
	Key      *crypt.PrivateKey
	Registry Registry
	Log      *slog.Logger

	// Clear holds the commands that arrive unencrypted, whose handlers check
	// credentials themselves, and Sealed those of signed-in minions. No other
	// command is dispatched.
	Clear, Sealed map[string]Route
	SignInPool    *pool.Pool

	// SessionRoot is the key that each minion's session key is derived from.
	// While it stays the same, sessions outlive a restart.
	SessionRoot *crypt.Secret
	// SessionLife is how long one session key lasts; 0 means for ever.
	SessionLife time.Duration

	MinVersion     int           // requests of a lower protocol version are refused
	RequestTTL     time.Duration // older requests are refused; 0 turns the check off
	PublishPort    int           // told to minions when they sign in
	SignPublishes  bool
	PublishSigning crypt.Signing
	// Endorse, if set, returns a second key's signature of Key's public half.
	Endorse func(crypt.Signing) ([]byte, error)

	// SharedKey, if set, is asked at each sign-in for the key to hand out. It is for
	// servers that act as one, with [Server.Adopt] and [Server.Wrap].
	SharedKey func(context.Context) (*crypt.Secret, error)
	// Ready, if set, is called before each request of a minion, and may wait until
	// Registry can be asked. Its error fails the request, and costs no session.
	Ready func(context.Context) error
}

// Server is the master's end of the channel. It is safe for concurrent use.
type Server struct {
	cfg       ServerConfig
	publicPEM string
	now       func() time.Time
	shares    shares

	// publishing makes the order of serials the order on the wire. The shared key
	// is replaced only under it, with no publish on its way.
	publishing sync.Mutex
	serial     int64
	lastSent   chan struct{} // closed once the publish with that serial is sent or has failed
	shared     atomic.Pointer[sharedKey]
}

// NewServer returns a server with a fresh shared key.
func NewServer(cfg ServerConfig) (*Server, error) {
	if err := cfg.PublishSigning.Check(); err != nil {
		return nil, err
	}
	s := &Server{cfg: cfg, publicPEM: cfg.Key.Public().PEM(), now: time.Now, shares: shares{open: map[shareKey]*share{}}}
	s.lastSent = make(chan struct{})
	close(s.lastSent)
	return s, s.Rotate()
}

// Handle answers one packed request with a packed reply. from names the peer
// in the log. It may overwrite payload.
func (s *Server) Handle(ctx context.Context, payload []byte, from string) []byte {
	reply, err := s.dispatch(ctx, payload)
	if err == nil {
		if packed, ok := reply.(pack.Raw); ok {
			return packed
		}
		var packed []byte
		if packed, err = pack.Encode(reply); err == nil {
			return packed
		}
	}
	answer := requestFailed
	var r refusal
	switch {
	case errors.Is(err, crypt.ErrAuthentication):
		// This is how a minion learns that its keys were replaced.
		s.cfg.Log.Debug("Request under an old or unknown key", "from", from, "error", err)
		answer = badLoad
	case errors.As(err, &r):
		s.cfg.Log.Warn("Request refused", "from", from, "reason", r.error)
		answer = badLoad
	case ctx.Err() == nil:
		s.cfg.Log.Error("Request failed", "from", from, "error", err)
	}
	packed, _ := pack.Encode(answer) // text always packs
	return packed
}

// refusal is an error that is the peer's fault.
type refusal struct{ error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

func (s *Server) dispatch(ctx context.Context, payload []byte) (any, error) {
	env, err := parseEnvelope(payload)
	switch {
	case err != nil:
		return nil, refusal{err}
	case env.version < int64(s.cfg.MinVersion):
		return nil, refuse("protocol version %d is below minimum_auth_version %d", env.version, s.cfg.MinVersion)
	case env.enc == "aes":
		if err := s.ready(ctx); err != nil {
			return nil, err
		}
		return s.sealed(ctx, env)
	case env.enc != "clear":
		return nil, refuse("unknown enc %.40q", env.enc)
	}
	cmd := textField(env.load, "cmd")
	if cmd == signInCmd {
		if err := s.ready(ctx); err != nil {
			return nil, err
		}
		return pool.Do(ctx, s.cfg.SignInPool, func(ctx context.Context) (any, error) { return s.signIn(ctx, env) })
	}
	route, ok := s.cfg.Clear[cmd]
	if !ok {
		s.cfg.Log.Warn("Unknown clear command", "cmd", fmt.Sprintf("%.40s", cmd))
		return value.NewMap(), nil
	}
	// Decoding waits for a worker, which bounds what strangers can have decoded at once.
	return pool.Do(ctx, route.Pool, func(ctx context.Context) (any, error) {
		load, err := decodeMap(env.load, clearLimits)
		if err != nil {
			return nil, refusal{err}
		}
		return route.Handle(ctx, &Request{Load: load})
	})
}

func (s *Server) ready(ctx context.Context) error {
	if s.cfg.Ready == nil {
		return nil
	}
	return s.cfg.Ready(ctx)
}

// envelope is the unencrypted outside of a request.
type envelope struct {
	enc, id    string
	version    int64
	encryption crypt.Encryption
	signing    crypt.Signing
	load       pack.Raw
}

func parseEnvelope(payload pack.Raw) (envelope, error) {
	if err := pack.Check(payload, clearLimits); err != nil {
		return envelope{}, err
	}
	env := envelope{
		enc:        textField(payload, "enc"),
		id:         textField(payload, "id"),
		encryption: crypt.Encryption(textField(payload, "enc_algo")),
		signing:    crypt.Signing(textField(payload, "sig_algo")),
		load:       payload.Field("load"),
	}
	if env.load == nil {
		return env, errors.New("request is not a map with a load")
	}
	if v, err := pack.Decode(payload.Field("version"), pack.Limits{MaxBytes: 9}); err == nil {
		env.version, _ = v.(int64)
	}
	return env, nil
}

// textField returns a short text field of a packed map, or "".
func textField(m pack.Raw, key string) string {
	b, _ := m.Field(key).Bytes()
	return string(b[:min(len(b), maxIDBytes+1)])
}
