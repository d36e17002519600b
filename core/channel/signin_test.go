package channel

import (
	"crypto"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

func TestSignInOutcomes(t *testing.T) {
	for verdict, want := range map[Verdict]error{Accepted: nil, Pending: ErrPending, Rejected: ErrRejected, Denied: ErrRejected, Full: ErrFull} {
		r := newRig(t, nil)
		r.verdict = verdict
		port, err := r.client(nil).SignIn(t.Context())
		if !errors.Is(err, want) || (err == nil) != (port == 4505) {
			t.Errorf("verdict %d: port %d, %v", verdict, port, err)
		}
	}
}

func signInLoad(pairs ...any) *value.Map {
	load := value.NewMap("cmd", "_auth", "id", "web", "nonce", newNonce(), "pub", minionKey.Public().PEM())
	load.Update(value.NewMap(pairs...))
	return load
}

func signInAnswer(reply any) *value.Map {
	m, _ := reply.(*value.Map)
	if unsigned := m.Map("load"); unsigned != nil {
		return unsigned
	}
	return must(decodeMap(m.Bytes("load"), pack.Limits{}))
}

func TestBadSignInsNeverReachTheRegistry(t *testing.T) {
	r := newRig(t, nil)
	send := func(load *value.Map) any { return r.send(value.NewMap("enc", "clear", "version", 3, "load", load)) }
	for _, c := range []struct{ field, val, want any }{
		{"id", "../../etc/x", false}, {"id", `a\b`, false}, {"id", "..", false}, {"id", "", false}, {"id", 7, false},
		{"id", "a\x00b", false}, {"id", "a\n\nb", false}, {"id", strings.Repeat("x", maxIDBytes+1), false},
		{"pub", "not a key", false}, {"pub", nil, false},
		{"enc_algo", "OAEP-SHA256", "bad enc algo"}, {"sig_algo", "none", "bad sig algo"},
	} {
		if got := signInAnswer(send(signInLoad(c.field, c.val))).Get("ret"); got != c.want {
			t.Errorf("%v=%q: ret is %v", c.field, c.val, got)
		}
	}
	for _, load := range []*value.Map{signInLoad("nonce", nil), signInLoad("pad", strings.Repeat("x", signInLimits.MaxBytes))} {
		if got := send(load); got != badLoad {
			t.Errorf("got %v", got)
		}
	}
	if n := r.signIns.Load(); n != 0 {
		t.Errorf("%d reached the registry", n)
	}
	if !signInAnswer(send(signInLoad("id", strings.Repeat("x", maxIDBytes)))).Has("aes") {
		t.Error("the longest id was refused")
	}
}

func TestSignInsAreToldFromOtherRequests(t *testing.T) {
	for _, c := range []struct {
		load any
		want bool
	}{{signInLoad(), true}, {signInLoad("cmd", "publish"), false}, {[]byte("sealed"), false}, {nil, false}} {
		if IsSignIn(must(pack.Encode(value.NewMap("load", c.load)))) != c.want {
			t.Errorf("%.60s: want %v", value.Repr(c.load), c.want)
		}
	}
}

func TestSignInReturnsTheToken(t *testing.T) {
	token := must(masterKey.Public().Encrypt("", []byte("secret")))
	reply := newRig(t, nil).send(value.NewMap("enc", "clear", "version", 3, "load", signInLoad("token", token)))
	if got := must(minionKey.Decrypt("", signInAnswer(reply).Bytes("token"))); string(got) != "secret" {
		t.Errorf("token %q", got)
	}
}

func TestTrustInTheMaster(t *testing.T) {
	finger := crypt.Fingerprint(crypto.SHA256, masterKey.Public().PEM())
	right, wrong, endorser := masterKey.Public(), minionKey.Public(), otherKey.Public()
	for name, c := range map[string]struct {
		trust             Trust
		endorsed, ok, pin bool
	}{
		"first use":             {Trust{}, false, true, true},
		"pinned":                {Trust{Pinned: right}, false, true, false},
		"changed":               {Trust{Pinned: wrong}, false, false, false},
		"changed, open":         {Trust{Pinned: wrong, Open: true}, false, true, true},
		"fingerprint":           {Trust{Fingerprint: finger, FingerprintHash: crypto.SHA256}, false, true, true},
		"other fingerprint":     {Trust{Fingerprint: "00:11", FingerprintHash: crypto.SHA256}, false, false, false},
		"changed, endorsed":     {Trust{Pinned: wrong, Endorser: endorser}, true, true, true},
		"endorsed by another":   {Trust{Endorser: wrong}, true, false, false},
		"pinned, not rechecked": {Trust{Pinned: right, Endorser: wrong}, true, true, false},
		"pinned, rechecked":     {Trust{Pinned: right, Endorser: wrong, AlwaysVerify: true}, true, false, false},
		"endorsement missing":   {Trust{Endorser: endorser}, false, false, false},
		"endorsement unasked":   {Trust{}, true, false, false},
	} {
		r := newRig(t, func(cfg *ServerConfig) {
			if c.endorsed {
				cfg.Endorse = func(s crypt.Signing) ([]byte, error) { return otherKey.Sign(s, []byte(right.PEM())) }
			}
		})
		pinned := false
		c.trust.Pin = func(key *crypt.PublicKey) error { pinned = key.Equal(right); return nil }
		_, err := r.client(func(cfg *ClientConfig) { cfg.Trust = c.trust }).SignIn(t.Context())
		if (err == nil) != c.ok || pinned != c.pin || err != nil && !errors.Is(err, ErrMasterKey) {
			t.Errorf("%s: pinned %v, %v", name, pinned, err)
		}
	}
}

func TestForgedAndReplayedSignInRepliesAreRefused(t *testing.T) {
	r := newRig(t, nil)
	c := r.client(nil)
	var recorded []byte
	r.tamper = func(reply []byte) []byte { recorded = reply; return reply }
	must(c.SignIn(t.Context()))

	r.tamper = func([]byte) []byte { return recorded }
	if _, err := c.SignIn(t.Context()); err == nil || !strings.Contains(err.Error(), "does not answer") {
		t.Errorf("replayed reply: %v", err)
	}
	r.verdict = Rejected
	r.tamper = func(reply []byte) []byte {
		m := must(decodeMap(reply, pack.Limits{}))
		m.Set("sig", must(otherKey.Sign("", m.Bytes("load"))))
		return must(pack.Encode(m))
	}
	if _, err := c.SignIn(t.Context()); !errors.Is(err, ErrMasterKey) {
		t.Errorf("rejection signed by a stranger: %v", err)
	}
}

func TestCallersShareOneSignIn(t *testing.T) {
	r := newRig(t, nil)
	c := r.client(nil)
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() {
			if _, err := c.Call(t.Context(), "echo", nil); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if n := r.signIns.Load(); n != 1 {
		t.Errorf("%d sign-ins", n)
	}
}
