package pki

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/core/pool"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var (
	quiet     = slog.New(slog.DiscardHandler)
	masterKey = must(crypt.GenerateKey(1024))
	keys      = []*crypt.PrivateKey{must(crypt.GenerateKey(1024)), must(crypt.GenerateKey(1024))}
)

// applicant is one of the minions in the model: two ids, each under two keys.
type applicant struct {
	id  string
	key int
}

// lifecycle drives a real gate, server and clients beside a naive model.
type lifecycle struct {
	gate    *Gate
	config  channel.ServerConfig
	server  *channel.Server
	clients map[applicant]*channel.Client

	filed      map[State]map[string]int // the key of each id in each state
	hasSession map[applicant]bool
	hasShared  map[applicant]bool // holds the current shared key
}

func (l *lifecycle) Request(ctx context.Context, payload []byte) ([]byte, error) {
	return l.server.Handle(ctx, payload, "model"), nil
}

func (l *lifecycle) holds(state State, a applicant) (present, same bool) {
	key, present := l.filed[state][a.id]
	return present, present && key == a.key
}

// signIn is the model's whole policy.
func (l *lifecycle) signIn(a applicant) error {
	if rejected, _ := l.holds(Rejected, a); rejected {
		return channel.ErrRejected
	}
	for _, state := range []State{Accepted, Pending} {
		if present, same := l.holds(state, a); present && !same {
			l.filed[Denied][a.id] = a.key
			return channel.ErrRejected
		}
	}
	if accepted, _ := l.holds(Accepted, a); !accepted && !l.gate.Policy.AutoAccept {
		l.filed[Pending][a.id] = a.key
		return channel.ErrPending
	}
	delete(l.filed[Pending], a.id)
	l.filed[Accepted][a.id] = a.key
	l.hasSession[a], l.hasShared[a] = true, true
	return nil
}

func (l *lifecycle) actions() map[string]func(*rapid.T) {
	ctx := context.Background()
	draw := func(t *rapid.T) applicant {
		return applicant{rapid.SampledFrom([]string{"a", "b"}).Draw(t, "id"), rapid.IntRange(0, 1).Draw(t, "key")}
	}
	expect := func(t *rapid.T, got, want error) {
		if !errors.Is(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
	move := func(from, to State) func(*rapid.T) {
		return func(t *rapid.T) {
			id := draw(t).id
			key, ok := l.filed[from][id]
			if !ok {
				expect(t, l.gate.Move(id, from, to), os.ErrNotExist)
				return
			}
			expect(t, l.gate.Move(id, from, to), nil)
			delete(l.filed[from], id)
			l.filed[to][id] = key
		}
	}
	return map[string]func(*rapid.T){
		"sign in": func(t *rapid.T) {
			a := draw(t)
			_, err := l.clients[a].SignIn(ctx)
			expect(t, err, l.signIn(a))
		},
		"request": func(t *rapid.T) {
			a := draw(t)
			var want error
			if _, accepted := l.holds(Accepted, a); !accepted || !l.hasSession[a] {
				want = l.signIn(a)
			}
			who, err := l.clients[a].Call(ctx, "whoami", nil)
			if expect(t, err, want); err == nil && who != a.id {
				t.Fatalf("%v was taken for %v", a, who)
			}
		},
		"publish": func(t *rapid.T) {
			a := draw(t)
			var want error
			if !l.hasShared[a] {
				want = l.signIn(a)
			}
			expect(t, l.server.Publish(value.NewMap(), func(payload []byte) error {
				_, err := l.clients[a].OpenPublish(ctx, payload)
				return err
			}), want)
		},
		"accept":          move(Pending, Accepted),
		"reject":          move(Pending, Rejected),
		"reject accepted": move(Accepted, Rejected),
		"delete": func(t *rapid.T) {
			id := draw(t).id
			for state, filed := range l.filed {
				if _, ok := filed[id]; ok {
					expect(t, l.gate.Delete(state, id), nil)
					delete(filed, id)
				}
			}
		},
		"rotate":      func(t *rapid.T) { expect(t, l.server.Rotate(), nil); clear(l.hasShared) },
		"restart":     func(*rapid.T) { l.server = must(channel.NewServer(l.config)); clear(l.hasShared) },
		"auto_accept": func(t *rapid.T) { l.gate.Policy.AutoAccept = rapid.Bool().Draw(t, "on") },
		"": func(t *rapid.T) {
			for state, filed := range l.filed {
				if got, want := must(l.gate.List(state)), slices.Sorted(maps.Keys(filed)); !slices.Equal(got, want) {
					t.Fatalf("%s holds %v, want %v", state, got, want)
				}
				for id, key := range filed {
					if must(l.gate.Read(state, id)) != keys[key].Public().PEM() {
						t.Fatalf("%s/%s is not key %d", state, id, key)
					}
				}
			}
		},
	}
}

func TestKeyLifecycleModel(t *testing.T) {
	workers := pool.New(pool.Config{Workers: 1})
	defer workers.Close()
	whoami := func(_ context.Context, req *channel.Request) (any, error) { return req.ID, nil }
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		l := &lifecycle{
			gate:    &Gate{Dir: NewDir(must(os.MkdirTemp(root, ""))), Log: quiet, Policy: Policy{MaxPending: 1000}},
			clients: map[applicant]*channel.Client{}, hasSession: map[applicant]bool{}, hasShared: map[applicant]bool{},
			filed: map[State]map[string]int{Accepted: {}, Pending: {}, Rejected: {}, Denied: {}},
		}
		if err := l.gate.Init(); err != nil {
			t.Fatal(err)
		}
		l.config = channel.ServerConfig{
			Key: masterKey, Registry: l.gate, Log: quiet, SignInPool: workers, SessionRoot: crypt.NewSecret(),
			Sealed: map[string]channel.Route{"whoami": {Pool: workers, Handle: whoami}},
		}
		l.server = must(channel.NewServer(l.config))
		for _, a := range []applicant{{"a", 0}, {"a", 1}, {"b", 0}, {"b", 1}} {
			l.clients[a] = must(channel.NewClient(channel.ClientConfig{ID: a.id, Key: keys[a.key]}, l))
		}
		t.Repeat(l.actions())
	})
}
