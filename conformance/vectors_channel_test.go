package conformance

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/core/pool"
	"github.com/brine/brine/framing/ipc"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// errSignsInAgain is how a minion shows that a message failed authentication.
var errSignsInAgain = errors.New("the minion signs in again")

// cannedMaster gives its replies in turn.
type cannedMaster [][]byte

func (c *cannedMaster) Request(context.Context, []byte) (reply []byte, err error) {
	if len(*c) == 0 {
		return nil, errSignsInAgain
	}
	reply, *c = (*c)[0], (*c)[1:]
	return reply, nil
}

// chooseNonce makes nonce the next that the client draws.
func chooseNonce(t *testing.T, nonce string) {
	random := rand.Reader
	t.Cleanup(func() { rand.Reader = random })
	rand.Reader = io.MultiReader(hex.NewDecoder(strings.NewReader(nonce)), random)
}

// signIn returns a minion that has read a recorded sign-in reply.
func (r *recording) signIn(t *testing.T, v vector, later ...[]byte) (*channel.Client, error) {
	master := append(cannedMaster{v.Input}, later...)
	client, err := channel.NewClient(channel.ClientConfig{
		ID: "web", Key: r.minion, Trust: channel.Trust{Pinned: r.master.Public()}, VerifyPublishes: true,
		Signing: crypt.Signing(v.Algorithm), Encryption: crypt.Encryption(strings.Replace(v.Algorithm, "PKCS1v15", "OAEP", 1)),
	}, &master)
	fleettest.Check(t, err)
	chooseNonce(t, v.Nonce)
	_, err = client.SignIn(t.Context())
	return client, err
}

func (r *recording) signInReply(t *testing.T, v vector) (any, error) {
	_, err := r.signIn(t, v)
	return nil, err
}

func (r *recording) reply(t *testing.T, v vector) (any, error) {
	client, err := r.signIn(t, *v.SignIn, v.Input)
	fleettest.Check(t, err)
	chooseNonce(t, v.Nonce)
	if v.Kind == "pillar reply" {
		return client.CallPrivate(t.Context(), "_pillar", nil)
	}
	return client.Call(t.Context(), "_return", nil)
}

func (r *recording) publish(t *testing.T, v vector) (any, error) {
	client, err := r.signIn(t, *v.SignIn)
	fleettest.Check(t, err)
	for _, earlier := range v.Before {
		_, err := client.OpenPublish(t.Context(), pack.Raw(earlier))
		fleettest.Check(t, err)
	}
	return client.OpenPublish(t.Context(), pack.Raw(v.Input))
}

// Accepted and Admit make a recording the registry that its master had.
func (r *recording) Accepted(id string) *crypt.PublicKey {
	if id == "web" || id == "db" {
		return r.minion.Public()
	}
	return nil
}

func (r *recording) Admit(_ context.Context, a channel.Applicant) (channel.Verdict, error) {
	switch known := r.Accepted(a.ID); {
	case a.ID == "spurned":
		return channel.Rejected, nil
	case known == nil:
		return channel.Pending, nil
	case !a.Key.Equal(known):
		return channel.Denied, nil
	}
	return channel.Accepted, nil
}

// server returns a master with the recorded key, which answers with the load it got.
func (r *recording) server(t *testing.T) *channel.Server {
	workers := pool.New(pool.Config{Name: "vectors", Workers: 1, Queue: 1})
	t.Cleanup(workers.Close)
	echo := channel.Route{Pool: workers, Handle: func(_ context.Context, req *channel.Request) (any, error) { return req.Load, nil }}
	s, err := channel.NewServer(channel.ServerConfig{
		Key: r.master, Registry: r, Log: slog.New(slog.DiscardHandler), SignInPool: workers, SessionRoot: crypt.NewSecret(),
		Sealed: map[string]channel.Route{"_return": echo, "_minion_event": echo}, MinVersion: channel.Version,
	})
	fleettest.Check(t, err)
	return s
}

func unpackMap(t *testing.T, packed []byte) *value.Map {
	t.Helper()
	m, err := pack.AsMap(pack.DecodeLoose(packed, pack.Limits{}))
	fleettest.Check(t, err)
	return m
}

// refusedAlike checks that reply is Python's, if either is the plain refusal.
func refusedAlike(t *testing.T, reply, python pack.Raw) bool {
	got, _ := reply.Bytes()
	want, _ := python.Bytes()
	if (string(got) == "bad load") != (string(want) == "bad load") {
		t.Fatalf("the reply is %.80q, and Python's was %.80q", reply, python)
	}
	return string(got) == "bad load"
}

// signInRequest compares Brine's answer with Python's, and reads it as a minion does.
func (r *recording) signInRequest(t *testing.T, v vector) (any, error) {
	reply := r.server(t).Handle(t.Context(), v.Input, "vector")
	if refusedAlike(t, reply, pack.Raw(v.Reply)) {
		return nil, channel.ErrRefused
	}
	got, want := unpackMap(t, unpackMap(t, reply).Bytes("load")), unpackMap(t, unpackMap(t, v.Reply).Bytes("load"))
	for field := range want.All() {
		if !got.Has(field) {
			t.Errorf("the answer lacks %v", field)
		}
	}
	for _, field := range []string{"enc", "ret", "nonce"} {
		if got.Get(field) != want.Get(field) {
			t.Errorf("the answer's %s is %v, and Python's was %v", field, got.Get(field), want.Get(field))
		}
	}
	load := unpackMap(t, v.Input).Map("load")
	return r.signInReply(t, vector{Input: reply, Nonce: load.Text("nonce"), Algorithm: load.Text("sig_algo")})
}

// reseal moves a recorded envelope under the key that s hands out in a field of
// its sign-in answer. What does not open is left as it is.
func (r *recording) reseal(t *testing.T, s *channel.Server, field string, old *crypt.Secret, packed []byte) ([]byte, *crypt.Secret) {
	request, err := pack.Encode(value.NewMap("enc", "clear", "version", channel.Version, "load",
		value.NewMap("cmd", "_auth", "id", "web", "pub", r.minion.Public().PEM(), "nonce", strings.Repeat("0", 32))))
	fleettest.Check(t, err)
	answer := unpackMap(t, unpackMap(t, s.Handle(t.Context(), request, "vector")).Bytes("load"))
	text, err := r.minion.Decrypt("", answer.Bytes(field))
	fleettest.Check(t, err)
	key := vector{Secret: string(text)}.secret(t)
	sealed, _ := pack.Raw(packed).Field("load").Bytes()
	if plain, err := old.Open(sealed); err == nil {
		packed = bytes.Replace(packed, sealed, key.Seal(plain), 1)
	}
	return packed, key
}

func (r *recording) request(t *testing.T, v vector) (any, error) {
	s := r.server(t)
	payload, key := r.reseal(t, s, "session", v.secret(t), v.Input)
	reply := pack.Raw(s.Handle(t.Context(), payload, "vector"))
	if refusedAlike(t, reply, pack.Raw(v.Reply)) {
		return nil, channel.ErrRefused
	}
	sealed, _ := reply.Bytes()
	plain, err := key.Open(sealed)
	fleettest.Check(t, err)
	return unpackMap(t, plain[len("pickle::")+32:]), nil
}

func (r *recording) hello(t *testing.T, v vector) (any, error) {
	frame, err := ipc.NewReader(bytes.NewReader(v.Input), ipc.Options{}).Next()
	fleettest.Check(t, err)
	s := r.server(t)
	body, _ := r.reseal(t, s, "aes", v.secret(t), frame.Body)
	id, ok := s.Identify(body)
	if !ok {
		return nil, channel.ErrRefused
	}
	return id, nil
}
