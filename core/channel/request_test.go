package channel

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

func TestCallsRoundTripUnderEachScheme(t *testing.T) {
	r := newRig(t, nil)
	for _, c := range []*Client{r.client(nil), r.client(func(cfg *ClientConfig) {
		cfg.Encryption, cfg.Signing = crypt.OAEPSHA224, crypt.PKCS1SHA224
	})} {
		fields := value.NewMap("text", "é", "blob", []byte{0xff})
		for _, reply := range []any{must(c.Call(t.Context(), "echo", fields)), must(c.CallPrivate(t.Context(), "private", fields))} {
			got := reply.(*value.Map)
			if got.Text("text") != "é" || string(got.Bytes("blob")) != "\xff" || got.Text("id") != "web" || got.Has("tok") || got.Has("nonce") {
				t.Errorf("handler saw %v", got)
			}
		}
	}
}

// forged builds a request of client c with some fields changed.
func forged(c *Client, version int, key *crypt.Secret, pairs ...any) *value.Map {
	load := value.NewMap("cmd", "echo", "id", "web", "nonce", newNonce(), "ts", time.Now().Unix(), "tok", c.tok)
	load.Update(value.NewMap(pairs...))
	return value.NewMap("enc", "aes", "version", version, "id", "web", "load", must(seal(key, "", load)))
}

func TestRequestsThatProveNothingAreRefused(t *testing.T) {
	r := newRig(t, func(cfg *ServerConfig) { cfg.RequestTTL = time.Minute })
	web, db := r.client(nil), r.client(func(cfg *ClientConfig) { cfg.ID, cfg.Key = "db", otherKey })
	must(web.SignIn(t.Context()))
	must(db.SignIn(t.Context()))
	s := web.session.Load()
	if got := r.send(forged(web, 3, s.own)); got == badLoad {
		t.Fatal("the unchanged request was refused")
	}
	for name, envelope := range map[string]*value.Map{
		"another's session": forged(web, 3, db.session.Load().own),
		"the shared key":    forged(web, 3, s.shared),
		"another's tok":     forged(web, 3, s.own, "tok", db.tok),
		"no tok":            forged(web, 3, s.own, "tok", nil),
		"no tok, old route": forged(web, 3, s.own, "tok", nil, "cmd", "old"),
		"another's id":      forged(web, 3, s.own, "id", "db", "tok", db.tok),
		"no nonce":          forged(web, 3, s.own, "nonce", nil),
		"stale":             forged(web, 3, s.own, "ts", time.Now().Unix()-62),
		"version 2":         forged(web, 2, s.shared),
		"no version":        value.NewMap("enc", "clear", "load", value.NewMap("cmd", "ping")),
		"old sign-in":       value.NewMap("enc", "clear", "version", 2, "load", signInLoad()),
		"unknown enc":       value.NewMap("enc", "tls", "version", 3, "load", value.NewMap("cmd", "echo")),
	} {
		if got := r.send(envelope); got != badLoad {
			t.Errorf("%s: %v", name, got)
		}
	}
	r.keys.Delete("web")
	if got := r.send(forged(web, 3, s.own)); got != badLoad {
		t.Errorf("deleted key: %v", got)
	}
}

func TestVersion2NeedsProofExceptWhereOldMinionsGaveNone(t *testing.T) {
	r := newRig(t, func(cfg *ServerConfig) { cfg.MinVersion = 2 })
	c := r.client(nil)
	must(c.SignIn(t.Context()))
	shared := c.session.Load().shared
	for _, k := range []struct {
		pairs []any
		ok    bool
	}{
		{nil, true},
		{[]any{"tok", nil}, false},
		{[]any{"tok", nil, "cmd", "old"}, true},
		{[]any{"tok", nil, "cmd", "old", "id", nil}, true},
		{[]any{"tok", nil, "cmd", "old", "id", "unknown"}, false},
		{[]any{"tok", "wrong", "cmd", "old"}, false},
	} {
		if got := r.send(forged(c, 2, shared, k.pairs...)); (got != badLoad) != k.ok {
			t.Errorf("%v: %q", k.pairs, got)
		}
	}
}

func TestCommandsComeFromFixedLists(t *testing.T) {
	r := newRig(t, nil)
	empty := value.NewMap()
	if got := must(CallClear(t.Context(), r, value.NewMap("cmd", "echo"))); !value.Equal(got, empty) {
		t.Errorf("a sealed command in clear: %v", got)
	}
	if got := must(r.client(nil).Call(t.Context(), "ping", nil)); !value.Equal(got, empty) {
		t.Errorf("a clear command from a minion: %v", got)
	}
	if got := must(CallClear(t.Context(), r, value.NewMap("cmd", "ping"))); !value.Equal(got, value.NewMap("cmd", "ping")) {
		t.Errorf("ping: %v", got)
	}
}

func TestAFailureIsNoAcknowledgement(t *testing.T) {
	r := newRig(t, nil)
	c := r.client(nil)
	if _, err := c.Call(t.Context(), "fail", nil); err == nil || strings.Contains(err.Error(), "disk") || r.signIns.Load() != 1 {
		t.Errorf("%v after %d sign-ins", err, r.signIns.Load())
	}
	for _, reply := range []any{"", nil, true} {
		r.tamper = func(real []byte) []byte {
			if pack.Raw(real).Field("sig") != nil {
				return real
			}
			return must(pack.Encode(reply))
		}
		if _, err := c.Call(t.Context(), "echo", nil); !errors.Is(err, ErrRefused) {
			t.Errorf("unencrypted reply %v: %v", reply, err)
		}
	}
}

func TestRepliesAreBoundToTheirRequest(t *testing.T) {
	r := newRig(t, nil)
	c := r.client(nil)
	must(c.SignIn(t.Context()))
	for cmd, open := range map[string]opener{"echo": nil, "private": c.openPrivate} {
		call := func() (any, error) {
			if open == nil {
				return c.Call(t.Context(), cmd, nil)
			}
			return c.CallPrivate(t.Context(), cmd, nil)
		}
		var recorded []byte
		r.tamper = func(reply []byte) []byte { recorded = reply; return reply }
		must(call())
		r.tamper = func([]byte) []byte { return recorded }
		if _, err := call(); err == nil || !strings.Contains(err.Error(), "does not answer") {
			t.Errorf("replayed %s reply: %v", cmd, err)
		}
	}
}

func TestPrivateRepliesNeedTheMastersSignature(t *testing.T) {
	r := newRig(t, nil)
	c := r.client(nil)
	must(c.SignIn(t.Context()))
	impostor := newRig(t, func(cfg *ServerConfig) { cfg.Key = otherKey })
	nonce := newNonce()
	reply := must(impostor.sealPrivate(envelope{version: 3}, &Request{key: minionKey.Public(), nonce: nonce}, "forged"))
	if _, err := c.openPrivate(c.session.Load(), nonce, must(pack.Encode(reply))); !errors.Is(err, crypt.ErrAuthentication) {
		t.Errorf("got %v", err)
	}
}

func TestSignedRequests(t *testing.T) {
	r := newRig(t, nil)
	fields := value.NewMap("return", []byte("bytes that are text"))
	if must(r.client(func(cfg *ClientConfig) { cfg.SignRequests = true }).Call(t.Context(), "signed", fields)) != true {
		t.Error("a signed request did not verify")
	}
	fields.Set("sig", "wrong")
	if must(r.client(nil).Call(t.Context(), "signed", fields)) != false {
		t.Error("a wrong signature verified")
	}
}

func TestSessionsOutliveRotationButNotTheirLife(t *testing.T) {
	r := newRig(t, func(cfg *ServerConfig) { cfg.SessionLife = time.Hour })
	now := time.Now()
	r.now = func() time.Time { return now }
	c := r.client(nil)
	must(c.SignIn(t.Context()))
	if err := r.Rotate(); err != nil {
		t.Fatal(err)
	}
	first := c.session.Load().own
	for r.sessionKey("web", minionKey.Public(), now).Equal(first) {
		now = now.Add(time.Second)
	}
	must(c.Call(t.Context(), "echo", nil))
	if n := r.signIns.Load(); n != 1 {
		t.Errorf("%d sign-ins within the grace", n)
	}
	now = now.Add(r.sessionGrace())
	must(c.Call(t.Context(), "echo", nil))
	if n := r.signIns.Load(); n != 2 {
		t.Errorf("%d sign-ins after the grace", n)
	}
	if r.sessionKey("web", otherKey.Public(), now).Equal(c.session.Load().own) {
		t.Error("another key under the same id has the same session")
	}
}
