package channel

import (
	"context"
	"encoding/base64"
	"fmt"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// Applicant is a minion that asks to sign in. Its id has passed [CheckID].
type Applicant struct {
	ID     string
	Key    *crypt.PublicKey
	Grains *value.Map // what it offers for autosigning; nobody has checked them
}

// Verdict is a [Registry]'s answer to an [Applicant].
type Verdict int

// The outcomes of a sign-in.
const (
	Rejected Verdict = iota // the operator refused this id
	Denied                  // the id is known under another key
	Pending                 // the key waits for the operator
	Full                    // the master takes no more minions
	Accepted
)

// IsSignIn reports whether a packed request is a sign-in, for a transport that
// queues those apart. It gives a large request no time, and so says no.
func IsSignIn(payload []byte) bool {
	return len(payload) <= signInLimits.MaxBytes && textField(pack.Raw(payload).Field("load"), "cmd") == signInCmd
}

// signIn answers an _auth request.
func (s *Server) signIn(ctx context.Context, env envelope) (any, error) {
	load, err := decodeMap(env.load, signInLimits)
	if err != nil {
		return nil, refusal{err}
	}
	encryption, signing := crypt.Encryption(load.Text("enc_algo")), crypt.Signing(load.Text("sig_algo"))
	if complaint := unknownScheme(encryption, signing); complaint != "" {
		return unsignedAnswer(value.NewMap("ret", complaint)), nil
	}
	if env.version >= 2 && len(load.Text("nonce")) != nonceSize {
		return nil, refuse("sign-in has no valid nonce")
	}
	answer, err := s.judge(ctx, load, encryption, signing)
	switch {
	case err != nil:
		return nil, err
	case env.version < 2 && answer.Has("ret"):
		return unsignedAnswer(answer), nil
	case env.version < 2:
		return answer, nil
	}
	answer.Set("nonce", load.Text("nonce"))
	data, sig, err := s.sign(signing, answer)
	return value.NewMap("enc", "clear", "load", data, "sig", sig), err
}

func unknownScheme(encryption crypt.Encryption, signing crypt.Signing) (complaint string) {
	switch {
	case encryption.Check() != nil:
		return "bad enc algo"
	case signing.Check() != nil:
		return "bad sig algo"
	}
	return ""
}

func unsignedAnswer(answer *value.Map) *value.Map {
	return value.NewMap("enc", "clear", "load", answer)
}

func (s *Server) judge(ctx context.Context, load *value.Map, encryption crypt.Encryption, signing crypt.Signing) (*value.Map, error) {
	a := Applicant{ID: load.Text("id"), Grains: load.Map("autosign_grains")}
	err := CheckID(a.ID)
	if err == nil {
		a.Key, err = crypt.ParsePublicKey(load.Bytes("pub"))
	}
	if err != nil {
		s.cfg.Log.Warn("Sign-in refused", "id", fmt.Sprintf("%.255s", a.ID), "reason", err)
		return value.NewMap("ret", false), nil
	}
	verdict, err := s.cfg.Registry.Admit(ctx, a)
	switch {
	case err != nil:
		return nil, fmt.Errorf("sign-in of %q: %w", a.ID, err)
	case verdict == Pending:
		return value.NewMap("ret", true), nil
	case verdict == Full:
		return value.NewMap("ret", "full"), nil
	case verdict != Accepted:
		return value.NewMap("ret", false), nil
	}
	// A key is deleted before the shared key is replaced. Looking again, in this
	// order, keeps the new shared key from a minion that was deleted just now.
	shared, err := s.keyToHandOut(ctx)
	if err != nil {
		return nil, fmt.Errorf("sign-in of %q: %w", a.ID, err)
	}
	if !a.Key.Equal(s.cfg.Registry.Accepted(a.ID)) {
		return value.NewMap("ret", true), nil
	}
	return s.welcome(a, shared, load.Bytes("token"), encryption, signing)
}

// welcome builds the answer that hands an accepted minion its keys.
func (s *Server) welcome(a Applicant, shared *sharedKey, token []byte, encryption crypt.Encryption, signing crypt.Signing) (*value.Map, error) {
	answer := value.NewMap("enc", "pub", "pub_key", s.publicPEM, "publish_port", s.cfg.PublishPort, "sig", shared.sig)
	if s.cfg.Endorse != nil {
		sig, err := s.cfg.Endorse(signing)
		if err != nil {
			return nil, err
		}
		answer.Set("pub_sig", base64.StdEncoding.EncodeToString(sig)+"\n")
	}
	secrets := value.NewMap("aes", shared.secret.Text(), "session", s.sessionKey(a.ID, a.Key, s.now()).Text())
	if token != nil {
		// A token that does not decrypt was meant for an earlier master key. The
		// minion decides what that means once it sees this one.
		if plain, err := s.cfg.Key.Decrypt(encryption, token); err == nil {
			secrets.Set("token", plain)
		}
	}
	for field, secret := range secrets.All() {
		wrapped, err := a.Key.Encrypt(encryption, secret.([]byte))
		if err != nil {
			return nil, refuse("cannot encrypt %s to the key of %q: %w", field, a.ID, err)
		}
		answer.Set(field, wrapped)
	}
	return answer, nil
}
