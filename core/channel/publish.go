package channel

import (
	"cmp"
	"context"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// sharedKey is the key that every accepted minion holds, with the master's
// signature of it, which is the same for every sign-in.
type sharedKey struct {
	secret *crypt.Secret
	sig    []byte
}

// Rotate replaces the shared key. Nothing announces it: a minion signs in again
// when a publish does not open.
func (s *Server) Rotate() error { return s.Adopt(crypt.NewSecret()) }

// Adopt is Rotate to a given key.
func (s *Server) Adopt(secret *crypt.Secret) error {
	sig, err := s.cfg.Key.SignX931(keyDigest(secret))
	if err != nil {
		return err
	}
	s.publishing.Lock()
	defer s.publishing.Unlock()
	<-s.lastSent
	s.shared.Store(&sharedKey{secret, sig})
	return nil
}

// Publish gives a job the next serial, encrypts and signs it, and passes the
// payload to send. Calls of send never overlap and come in serial order, since
// minions drop a serial that does not rise; send must not block.
// Signing, which is most of the work, is done side by side.
func (s *Server) Publish(job *value.Map, send func(payload []byte) error) error {
	job = job.Copy()
	sent := make(chan struct{})
	s.publishing.Lock()
	s.serial++
	serial, key, turn := s.serial, s.shared.Load().secret, s.lastSent
	s.lastSent = sent
	s.publishing.Unlock()
	defer func() {
		<-turn // even a failure keeps its place
		close(sent)
	}()
	job.Set("serial", serial)
	payload, err := s.wrap(key, job)
	if err != nil {
		return err
	}
	<-turn
	return send(payload)
}

// Wrap returns the payload that carries a job under the shared key. It takes the
// place of Publish where the serials, and so the order, are another's to give.
func (s *Server) Wrap(job *value.Map, serial int64) ([]byte, error) {
	job = job.Copy()
	job.Set("serial", serial)
	return s.wrap(s.shared.Load().secret, job)
}

// keyToHandOut returns the shared key for a sign-in.
func (s *Server) keyToHandOut(ctx context.Context) (*sharedKey, error) {
	if s.cfg.SharedKey == nil {
		return s.shared.Load(), nil
	}
	secret, err := s.cfg.SharedKey(ctx)
	if held := s.shared.Load(); err != nil || secret.Equal(held.secret) {
		return held, err
	}
	sig, err := s.cfg.Key.SignX931(keyDigest(secret))
	return &sharedKey{secret, sig}, err
}

// wrap returns the payload that carries a job.
func (s *Server) wrap(key *crypt.Secret, job *value.Map) ([]byte, error) {
	sealed, err := seal(key, "", job)
	if err != nil {
		return nil, err
	}
	env := value.NewMap("enc", "aes", "load", sealed)
	if s.cfg.SignPublishes {
		signed, _ := sealed.Bytes()
		sig, err := s.cfg.Key.Sign(s.cfg.PublishSigning, signed)
		if err != nil {
			return nil, err
		}
		env.Set("sig_algo", string(cmp.Or(s.cfg.PublishSigning, crypt.PKCS1SHA1)))
		env.Set("sig", sig)
	}
	return pack.Encode(env)
}

// Identify returns the minion that a TCP subscriber's opening message proves
// it to be.
func (s *Server) Identify(hello []byte) (id string, ok bool) {
	if pack.Check(hello, signInLimits) != nil {
		return "", false
	}
	sealed, _ := pack.Raw(hello).Field("load").Bytes()
	load, err := unsealMap(s.shared.Load().secret, sealed)
	if err != nil {
		return "", false
	}
	id = load.Text("id")
	pub, err := s.accepted(id)
	if err != nil || pub.VerifyX931(tokMessage, load.Bytes("tok")) != nil {
		return "", false
	}
	return id, true
}
