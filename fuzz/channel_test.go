package fuzz

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"testing"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/core/pool"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// loopback is a master in memory that knows one minion, and keeps the traffic
// of a real exchange as seeds.
type loopback struct {
	server            *channel.Server
	key               *crypt.PrivateKey
	requests, replies [][]byte
	served            []string // the id of each sealed request that reached its handler
}

func (l *loopback) Admit(_ context.Context, a channel.Applicant) (channel.Verdict, error) {
	if a.Key.Equal(l.Accepted(a.ID)) {
		return channel.Accepted, nil
	}
	return channel.Pending, nil
}

func (l *loopback) Accepted(id string) *crypt.PublicKey {
	if id == "web" {
		return l.key.Public()
	}
	return nil
}

func (l *loopback) Request(ctx context.Context, payload []byte) ([]byte, error) {
	reply := l.server.Handle(ctx, payload, "fuzz")
	l.requests, l.replies = append(l.requests, payload), append(l.replies, reply)
	return reply, nil
}

func newLoopback(f *testing.F) *loopback {
	workers := pool.New(pool.Config{Workers: 1})
	f.Cleanup(workers.Close)
	key, err := crypt.GenerateKey(1024)
	if err != nil {
		f.Fatal(err)
	}
	l := &loopback{key: key}
	echo := channel.Route{Pool: workers, Handle: func(_ context.Context, req *channel.Request) (any, error) {
		l.served = append(l.served, req.ID)
		return req.Load, nil
	}}
	l.server, err = channel.NewServer(channel.ServerConfig{
		Key: key, Registry: l, Log: slog.New(slog.DiscardHandler), SignInPool: workers, SessionRoot: crypt.NewSecret(),
		SignPublishes: true, Sealed: map[string]channel.Route{"echo": echo},
	})
	if err != nil {
		f.Fatal(err)
	}
	if _, err := l.client(f, l).Call(f.Context(), "echo", value.NewMap("a", 1)); err != nil {
		f.Fatal(err)
	}
	return l
}

func (l *loopback) client(tb testing.TB, conn channel.Requester) *channel.Client {
	c, err := channel.NewClient(channel.ClientConfig{ID: "web", Key: l.key, VerifyPublishes: true}, conn)
	if err != nil {
		tb.Fatal(err)
	}
	return c
}

// Whatever arrives, the master answers with one message, within a bound on
// memory, and serves nobody but the minion it knows.
func FuzzChannelRequest(f *testing.F) {
	l := newLoopback(f)
	for _, request := range l.requests {
		f.Add(request)
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		l.served = nil
		var reply []byte
		if n := allocated(func() { reply = l.server.Handle(t.Context(), payload, "fuzz") }); n > 1<<20+256*uint64(len(payload)) {
			t.Fatalf("%d bytes allocated for %d", n, len(payload))
		}
		if err := pack.Check(reply, pack.Limits{}); err != nil {
			t.Fatalf("reply %x: %v", reply, err)
		}
		if len(l.served) > 0 && l.served[0] != "web" {
			t.Fatalf("served %q", l.served)
		}
		if id, ok := l.server.Identify(payload); ok {
			t.Fatalf("identified as %q", id)
		}
	})
}

type cannedReply []byte

func (r *cannedReply) Request(context.Context, []byte) ([]byte, error) { return *r, nil }

// No recorded or invented reply signs a minion in, since none holds its nonce.
func FuzzChannelReply(f *testing.F) {
	l := newLoopback(f)
	for _, reply := range l.replies {
		f.Add(reply)
	}
	var canned cannedReply
	c := l.client(f, &canned)
	f.Fuzz(func(t *testing.T, reply []byte) {
		canned = reply
		if _, err := c.SignIn(t.Context()); err == nil || errors.Is(err, channel.ErrRejected) {
			t.Fatalf("SignIn: %v", err)
		}
	})
}

func FuzzSecret(f *testing.F) {
	key := crypt.NewSecret()
	f.Add([]byte("pickle::"))
	f.Add(crypt.NewSecret().Seal([]byte("under another key")))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := key.Open(data); !errors.Is(err, crypt.ErrAuthentication) {
			t.Fatalf("opened what it never sealed: %v", err)
		}
		if got, err := key.Open(key.Seal(data)); err != nil || !bytes.Equal(got, data) {
			t.Fatalf("round trip gave %x, %v", got, err)
		}
	})
}

func FuzzPublicKey(f *testing.F) {
	key, err := crypt.GenerateKey(1024)
	if err != nil {
		f.Fatal(err)
	}
	f.Add([]byte(key.Public().PEM()))
	f.Fuzz(func(t *testing.T, text []byte) {
		pub, err := crypt.ParsePublicKey(text)
		if err != nil {
			return
		}
		if again, err := crypt.ParsePublicKey([]byte(pub.PEM())); err != nil || !again.Equal(pub) {
			t.Fatalf("round trip: %v", err)
		}
		if _, err := pub.Encrypt("", []byte("x")); err != nil {
			t.Fatalf("a key that parsed cannot be used: %v", err)
		}
	})
}
