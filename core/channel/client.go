package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// A Requester sends one packed request to a master and returns its packed reply,
// which the caller may overwrite.
type Requester interface {
	Request(ctx context.Context, payload []byte) ([]byte, error)
}

// ErrRefused reports that the master would not take a request, even after a
// new sign-in.
var ErrRefused = errors.New("the master refused the request; its log says why")

// ErrFailed reports that the master took a request, but failed in the work.
var ErrFailed = errors.New("the master could not carry out")

// ClientConfig configures a [Client].
type ClientConfig struct {
	ID         string
	Key        *crypt.PrivateKey
	Trust      Trust
	Encryption crypt.Encryption
	Signing    crypt.Signing

	AutosignGrains  *value.Map // offered at sign-in, if not nil
	SignRequests    bool
	VerifyPublishes bool
}

// Client is a minion's end of the channel. It is safe for concurrent use.
type Client struct {
	cfg  ClientConfig
	conn Requester
	tok  []byte

	signingIn chan struct{}    // held for a whole sign-in
	pinned    *crypt.PublicKey // guarded by signingIn
	session   atomic.Pointer[session]
}

// session is what one sign-in yields.
type session struct {
	master      *crypt.PublicKey
	shared, own *crypt.Secret
	serial      *atomic.Int64 // the last one seen under shared
	publishPort int
}

// NewClient returns a client that has not signed in yet.
func NewClient(cfg ClientConfig, conn Requester) (*Client, error) {
	if err := errors.Join(CheckID(cfg.ID), cfg.Encryption.Check(), cfg.Signing.Check()); err != nil {
		return nil, err
	}
	cfg.Encryption, cfg.Signing = cmp.Or(cfg.Encryption, crypt.OAEPSHA1), cmp.Or(cfg.Signing, crypt.PKCS1SHA1)
	tok, err := cfg.Key.SignX931(tokMessage)
	if err != nil {
		return nil, err
	}
	return &Client{cfg: cfg, conn: conn, tok: tok, signingIn: make(chan struct{}, 1), pinned: cfg.Trust.Pinned}, nil
}

// Call sends an encrypted command and returns the master's reply. It signs in
// first if need be, and once more if its session has been replaced.
func (c *Client) Call(ctx context.Context, cmd string, fields *value.Map) (any, error) {
	return c.call(ctx, cmd, fields, func(s *session, nonce string, reply pack.Raw) (any, error) {
		sealed, _ := reply.Bytes()
		packed, err := unseal(decrypter(s.own, sealed), nonce, sealed)
		if err != nil {
			return nil, err
		}
		return pack.DecodeLoose(packed, pack.Limits{})
	})
}

// CallPrivate is [Client.Call] for a command on a Private [Route].
func (c *Client) CallPrivate(ctx context.Context, cmd string, fields *value.Map) (any, error) {
	return c.call(ctx, cmd, fields, c.openPrivate)
}

type opener func(s *session, nonce string, reply pack.Raw) (any, error)

func (c *Client) call(ctx context.Context, cmd string, fields *value.Map, open opener) (any, error) {
	var stale *session
	for range 2 {
		s, err := c.renew(ctx, stale)
		if err != nil {
			return nil, err
		}
		nonce := newNonce()
		payload, err := c.request(s, nonce, cmd, fields)
		if err != nil {
			return nil, err
		}
		reply, err := c.conn.Request(ctx, payload)
		if err != nil {
			return nil, err
		}
		if text, _ := pack.Raw(reply).Bytes(); string(text) == requestFailed {
			return nil, fmt.Errorf("%w %s; its log says why", ErrFailed, cmd)
		}
		result, err := open(s, nonce, reply)
		if !errors.Is(err, crypt.ErrAuthentication) {
			return result, err
		}
		stale = s
	}
	return nil, fmt.Errorf("%s: %w", cmd, ErrRefused)
}

func (c *Client) request(s *session, nonce, cmd string, fields *value.Map) ([]byte, error) {
	load := fields.Copy()
	load.Update(value.NewMap("cmd", cmd, "id", c.cfg.ID, "nonce", nonce, "ts", time.Now().Unix(), "tok", c.tok))
	if c.cfg.SignRequests {
		part, err := signedPart(load)
		if err != nil {
			return nil, err
		}
		sig, err := c.cfg.Key.Sign(c.cfg.Signing, part)
		if err != nil {
			return nil, err
		}
		load.Set("sig", sig)
	}
	sealed, err := seal(s.own, "", load)
	if err != nil {
		return nil, err
	}
	return pack.Encode(value.NewMap("enc", "aes", "load", sealed, "version", Version, "id", c.cfg.ID,
		"enc_algo", string(c.cfg.Encryption), "sig_algo", string(c.cfg.Signing)))
}

func (c *Client) openPrivate(s *session, nonce string, reply pack.Raw) (any, error) {
	wrapped, _ := reply.Field("key").Bytes()
	key, err := c.unwrap(wrapped)
	if err != nil {
		return nil, crypt.ErrAuthentication
	}
	sealed, _ := reply.Field("pillar").Bytes()
	signed, err := unsealMap(key, sealed)
	if err != nil {
		return nil, err
	}
	data := signed.Bytes("data")
	if err := s.master.Verify(c.cfg.Signing, data, signed.Bytes("sig")); err != nil {
		return nil, err
	}
	inner, err := decodeMap(data, pack.Limits{})
	if err != nil {
		return nil, err
	}
	if inner.Text("nonce") != nonce || string(inner.Bytes("key")) != string(wrapped) {
		return nil, errors.New("the master's signed reply does not answer this request")
	}
	return inner.Get("pillar"), nil
}

func (c *Client) unwrap(wrapped []byte) (*crypt.Secret, error) {
	text, err := c.cfg.Key.Decrypt(c.cfg.Encryption, wrapped)
	if err != nil {
		return nil, err
	}
	return crypt.ParseSecret(text)
}

// CallClear sends an unencrypted command, as the master's own tools do, and
// returns the reply. The load holds cmd and the caller's credentials.
func CallClear(ctx context.Context, conn Requester, load *value.Map) (any, error) {
	payload, err := pack.Encode(value.NewMap("enc", "clear", "load", load, "version", Version))
	if err != nil {
		return nil, err
	}
	reply, err := conn.Request(ctx, payload)
	if err != nil {
		return nil, err
	}
	result, err := pack.DecodeLoose(reply, pack.Limits{})
	if result == badLoad || result == requestFailed {
		return nil, fmt.Errorf("the master did not carry out %s (%q); its log says why", load.Text("cmd"), result)
	}
	return result, err
}
