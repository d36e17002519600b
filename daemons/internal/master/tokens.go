package master

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/daemons/internal/eauth"
	"github.com/brine/brine/framing/value"
)

type tokenState struct {
	logins *eauth.Logins
	tokens eauth.Tokens
}

// passwordCheck follows one request, which its command sees twice if it has a
// password. The first time, the command only notes the credentials here.
type passwordCheck struct {
	wanted *eauth.Credentials
	login  *value.Map
	err    error
}

type passwordCheckKey struct{}

var errUnchecked = errors.New("the password has not been checked")

func (m *master) startTokens(context.Context) (err error) {
	if m.logins, err = eauth.NewLogins(m.cfg, m.newPool); err != nil {
		return err
	}
	m.tokens = eauth.Tokens{Config: m.cfg, Store: m.store}
	writers := m.newPool("logins", storeWorkers)
	m.clear["mk_token"] = channel.Route{Pool: writers, Handle: m.makeToken}
	m.clear["rm_token"] = channel.Route{Pool: writers, Handle: m.removeToken}
	m.clear["get_token"] = channel.Route{Pool: m.newPool("tokens", m.cfg.WorkerThreads), Handle: m.getToken}
	m.everyOnOne("token expiry", m.cfg.LoopInterval, func(ctx context.Context) error {
		_, err := m.store.ExpireTokens(ctx, time.Now())
		return err
	})
	return nil
}

// handle answers a request. A password is checked between two passes, so that
// while a backend is slow no command's worker is held, and no decoded request.
func (m *master) handle(ctx context.Context, payload []byte, from string) []byte {
	check := new(passwordCheck)
	ctx = context.WithValue(ctx, passwordCheckKey{}, check)
	reply := m.channel.Handle(ctx, payload, from)
	if check.wanted == nil {
		return reply
	}
	c := *check.wanted
	if check.login, check.err = m.logins.Check(ctx, c); check.err != nil {
		m.log.Warn("Refused a login", "eauth", fmt.Sprintf("%.64s", c.Backend), "user", fmt.Sprintf("%.64s", c.User), "from", from, "reason", check.err)
	}
	return m.channel.Handle(ctx, payload, from)
}

// login returns the login that the password in fields proves. On the first pass
// it fails, and the command must then do nothing.
func login(ctx context.Context, fields *value.Map) (*value.Map, error) {
	check, ok := ctx.Value(passwordCheckKey{}).(*passwordCheck)
	switch {
	case !ok:
		return nil, errUnchecked
	case check.wanted == nil:
		check.wanted = new(eauth.CredentialsIn(fields))
		return nil, errUnchecked
	}
	return check.login, check.err
}

// makeToken answers with a token or, as Salt does, with empty text.
func (m *master) makeToken(ctx context.Context, req *channel.Request) (any, error) {
	who, err := login(ctx, req.Load)
	switch {
	case errors.Is(err, eauth.ErrBusy):
		return tooManyLogins(), nil
	case err != nil:
		return "", nil //nolint:nilerr // the refusal is the answer
	}
	token, err := m.tokens.Make(ctx, who, req.Load.Get("token_expire"))
	if errors.Is(err, eauth.ErrLifetime) {
		return refusal("SaltInvocationError", err.Error()), nil
	}
	return token, err
}

func (m *master) getToken(ctx context.Context, req *channel.Request) (any, error) {
	if !req.Load.Has("token") {
		return false, nil
	}
	token, err := m.tokens.Get(ctx, req.Load.Text("token"))
	if errors.Is(err, eauth.ErrToken) {
		return value.NewMap(), nil
	}
	return token, err
}

// removeToken answers rm_token, a clear command of Brine's own.
func (m *master) removeToken(ctx context.Context, req *channel.Request) (any, error) {
	return value.NewMap(), m.tokens.Remove(ctx, req.Load.Text("token"))
}

func tooManyLogins() *value.Map {
	return refusal("SaltMasterError", "Too many logins are waiting for this backend of external_auth.")
}
