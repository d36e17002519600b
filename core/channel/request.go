package channel

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/core/scratch"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// Request is one command, as a [Route] receives it.
type Request struct {
	// ID is the minion that proved it sent the request. It is empty for clear
	// commands. On an Unproven route it may be only a claim, or empty.
	ID string
	// Load is the command's fields, less the nonce and the proof of identity.
	Load *value.Map

	key     *crypt.PublicKey
	nonce   string
	signing crypt.Signing
	loan    scratch.Loan
	bulk    int // bytes taken from loan
}

// Buffer returns size bytes for the bulk of the reply. They are not zeroed, and
// go to another request once the reply has been sealed.
func (r *Request) Buffer(size int) []byte {
	r.bulk += size
	return r.loan.Take(size)
}

// VerifySignature checks the signature that a minion with minion_sign_messages
// adds to its load.
func (r *Request) VerifySignature() error {
	if r.key == nil || !r.Load.Has("sig") {
		return errors.New("request is not signed")
	}
	part, err := signedPart(r.Load)
	if err != nil {
		return err
	}
	return r.key.Verify(r.signing, part, r.Load.Bytes("sig"))
}

// sealed carries out an encrypted request.
func (s *Server) sealed(ctx context.Context, env envelope) (any, error) {
	key, packed, err := s.decrypt(env)
	if err != nil {
		return nil, err
	}
	cmd := textField(packed, "cmd")
	route, ok := s.cfg.Sealed[cmd]
	if !ok {
		route = Route{Pool: s.cfg.SignInPool, Handle: func(_ context.Context, req *Request) (any, error) {
			s.cfg.Log.Warn("Unknown command", "cmd", cmd, "id", req.ID)
			return value.NewMap(), nil
		}}
	}
	work := func(ctx context.Context) (any, error) {
		req, err := s.authenticate(env, packed, route.Unproven)
		if err != nil {
			return nil, err
		}
		defer req.loan.End()
		reply, err := route.Handle(ctx, req)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s from %q: %w", cmd, req.ID, err)
		case route.Private:
			return s.sealPrivate(env, req, reply)
		case req.bulk > 0:
			return sealInto(scratch.From(ctx).Take(req.bulk+replyFields), key, req.nonce, reply)
		}
		return seal(key, req.nonce, reply)
	}
	if env.version < 3 { // the shared key does not say whose share to charge
		return s.shares.rooms.do(ctx, route.Pool, len(packed), work)
	}
	return s.shares.do(ctx, shareKey{env.id, route.Pool}, len(packed), work)
}

// decrypt returns the key that opens the request, and its packed load.
func (s *Server) decrypt(env envelope) (*crypt.Secret, pack.Raw, error) {
	sealed, _ := env.load.Bytes()
	if env.version < 3 {
		key := s.shared.Load().secret
		packed, err := unseal(decrypter(key, sealed), "", sealed)
		return key, packed, err
	}
	pub, err := s.accepted(env.id)
	if err != nil {
		return nil, nil, err
	}
	now := s.now()
	key := s.sessionKey(env.id, pub, now)
	packed, err := unseal(decrypter(key, sealed), "", sealed)
	if errors.Is(err, crypt.ErrAuthentication) {
		key = s.sessionKey(env.id, pub, now.Add(-s.sessionGrace()))
		packed, err = unseal(decrypter(key, sealed), "", sealed)
	}
	return key, packed, err
}

// decrypter spares a large message a second copy.
func decrypter(key *crypt.Secret, sealed []byte) func([]byte) ([]byte, error) {
	if len(sealed) > largeLoad {
		return key.OpenInPlace
	}
	return key.Open
}

func (s *Server) accepted(id string) (*crypt.PublicKey, error) {
	if err := CheckID(id); err != nil {
		return nil, refusal{err}
	}
	pub := s.cfg.Registry.Accepted(id)
	if pub == nil {
		return nil, refuse("minion %q has no accepted key", id)
	}
	return pub, nil
}

// authenticate decodes a load and checks who sent it, and when.
func (s *Server) authenticate(env envelope, packed pack.Raw, unproven bool) (*Request, error) {
	load, err := decodeMap(packed, pack.Limits{})
	if err != nil {
		return nil, refusal{err}
	}
	req := &Request{ID: load.Text("id"), Load: load, signing: env.signing}
	tok := load.Bytes("tok")
	if env.version >= 2 {
		if req.nonce = load.Text("nonce"); len(req.nonce) != nonceSize {
			return nil, refuse("request from %q has no valid nonce", env.id)
		}
	}
	load.Delete("nonce")
	load.Delete("tok")
	if env.version >= 3 {
		if req.ID != env.id {
			return nil, refuse("minion %q sent a request in the name of %.255q", env.id, req.ID)
		}
		if age := s.now().Sub(time.Unix(load.Int("ts"), 0)); s.cfg.RequestTTL > 0 && age > s.cfg.RequestTTL {
			return nil, refuse("request from %q is %s old, beyond request_server_ttl; compare the two hosts' clocks", req.ID, age.Round(time.Second))
		}
	}
	excused := env.version < 3 && unproven && tok == nil
	if excused && req.ID == "" {
		return req, nil
	}
	if req.key, err = s.accepted(req.ID); err != nil {
		return nil, err
	}
	if !excused && req.key.VerifyX931(tokMessage, tok) != nil {
		return nil, refuse("request from %q does not prove that it has that minion's key", req.ID)
	}
	return req, nil
}

// sealPrivate encrypts a reply under a fresh key that only the minion can
// unwrap, and signs it together with that key and the request's nonce.
func (s *Server) sealPrivate(env envelope, req *Request, reply any) (any, error) {
	key := crypt.NewSecret()
	wrapped, err := req.key.Encrypt(env.encryption, key.Text())
	if err != nil {
		return nil, err
	}
	if env.version >= 2 {
		data, sig, err := s.sign(env.signing, value.NewMap("key", wrapped, "pillar", reply, "nonce", req.nonce))
		if err != nil {
			return nil, err
		}
		reply = value.NewMap("data", data, "sig", sig)
	}
	sealed, err := seal(key, "", reply)
	return value.NewMap("key", wrapped, "pillar", sealed), err
}

// sign packs m and signs the packed bytes.
func (s *Server) sign(scheme crypt.Signing, m *value.Map) (data, sig []byte, err error) {
	if data, err = pack.Encode(m); err != nil {
		return nil, nil, err
	}
	sig, err = s.cfg.Key.Sign(scheme, data)
	return data, sig, err
}
