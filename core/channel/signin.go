package channel

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// The ways in which a master turns a minion away.
var (
	ErrPending  = errors.New("the master has not accepted this minion's key yet")
	ErrRejected = errors.New("the master has rejected this minion's key, or knows its id under another key")
	ErrFull     = errors.New("the master takes no more minions")
)

// SignIn gets fresh keys from the master, and returns the port it publishes on.
func (c *Client) SignIn(ctx context.Context) (publishPort int, err error) {
	s, err := c.renew(ctx, c.session.Load())
	if err != nil {
		return 0, err
	}
	return s.publishPort, nil
}

// renew returns a session other than stale. Callers that find the same session
// stale share one sign-in.
func (c *Client) renew(ctx context.Context, stale *session) (*session, error) {
	if s := c.session.Load(); s != stale {
		return s, nil
	}
	select {
	case c.signingIn <- struct{}{}:
		defer func() { <-c.signingIn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if s := c.session.Load(); s != stale {
		return s, nil
	}
	s, err := c.signIn(ctx)
	if err != nil {
		return nil, err
	}
	if stale != nil && stale.shared.Equal(s.shared) {
		s.serial = stale.serial // or a forced sign-in would let old jobs be replayed
	}
	c.session.Store(s)
	return s, nil
}

// signIn sends no token. The master's signature over the reply and its nonce
// proves the same thing, and spares the master a private-key operation.
func (c *Client) signIn(ctx context.Context) (*session, error) {
	nonce := newNonce()
	load := value.NewMap("cmd", signInCmd, "id", c.cfg.ID, "nonce", nonce,
		"enc_algo", string(c.cfg.Encryption), "sig_algo", string(c.cfg.Signing), "pub", c.cfg.Key.Public().PEM())
	if c.cfg.AutosignGrains != nil {
		load.Set("autosign_grains", c.cfg.AutosignGrains)
	}
	result, err := CallClear(ctx, c.conn, load)
	if err != nil {
		return nil, err
	}
	reply, _ := result.(*value.Map)
	if ret := reply.Map("load").Text("ret"); ret != "" {
		return nil, fmt.Errorf("the master answered %.40q: check encryption_algorithm and signing_algorithm", ret)
	}
	data := reply.Bytes("load")
	answer, err := decodeMap(data, signInLimits)
	if err != nil {
		return nil, fmt.Errorf("the master's sign-in reply is unreadable: %w", err)
	}
	if answer.Text("nonce") != nonce {
		return nil, errors.New("the master's sign-in reply does not answer this request")
	}
	master := c.pinned
	if !answer.Has("ret") {
		if master, err = c.cfg.Trust.check(c.pinned, answer, c.cfg.Signing); err != nil {
			return nil, err
		}
	}
	if master != nil && master.Verify(c.cfg.Signing, data, reply.Bytes("sig")) != nil {
		return nil, fmt.Errorf("%w: it did not sign the sign-in reply", ErrMasterKey)
	}
	switch ret, refused := answer.Lookup("ret"); {
	case ret == "full":
		return nil, ErrFull
	case value.Truthy(ret):
		return nil, ErrPending
	case refused:
		return nil, ErrRejected
	}
	return c.enter(master, answer)
}

// enter takes the keys from a verified answer, and pins the master's.
func (c *Client) enter(master *crypt.PublicKey, answer *value.Map) (*session, error) {
	s := &session{master: master, serial: new(atomic.Int64), publishPort: int(answer.Int("publish_port"))}
	var err error
	if s.shared, err = c.unwrap(answer.Bytes("aes")); err != nil {
		return nil, fmt.Errorf("cannot read the shared key: %w", err)
	}
	if s.own, err = c.unwrap(answer.Bytes("session")); err != nil {
		return nil, fmt.Errorf("cannot read the session key; the master may predate protocol version 3: %w", err)
	}
	if master.VerifyX931(keyDigest(s.shared), answer.Bytes("sig")) != nil {
		return nil, fmt.Errorf("%w: it did not sign the shared key", ErrMasterKey)
	}
	if !master.Equal(c.pinned) && c.cfg.Trust.Pin != nil {
		if err := c.cfg.Trust.Pin(master); err != nil {
			return nil, fmt.Errorf("cannot save the master's key: %w", err)
		}
	}
	c.pinned = master
	return s, nil
}

// Hello returns the message with which a TCP subscriber says who it is.
func (c *Client) Hello(ctx context.Context) ([]byte, error) {
	s, err := c.renew(ctx, nil)
	if err != nil {
		return nil, err
	}
	sealed, err := seal(s.shared, "", value.NewMap("id", c.cfg.ID, "tok", c.tok))
	if err != nil {
		return nil, err
	}
	return pack.Encode(value.NewMap("enc", "aes", "load", sealed, "version", Version))
}
