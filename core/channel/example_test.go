package channel_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/core/pool"
	"github.com/brine/brine/framing/value"
)

// acceptedKeys is a Registry that knows its minions beforehand.
type acceptedKeys map[string]*crypt.PublicKey

func (k acceptedKeys) Accepted(id string) *crypt.PublicKey { return k[id] }

func (k acceptedKeys) Admit(_ context.Context, a channel.Applicant) (channel.Verdict, error) {
	if a.Key.Equal(k[a.ID]) {
		return channel.Accepted, nil
	}
	return channel.Rejected, nil
}

// inProcess takes the place of a transport.Client.
type inProcess struct{ server *channel.Server }

func (p inProcess) Request(ctx context.Context, payload []byte) ([]byte, error) {
	return p.server.Handle(ctx, payload, "this process"), nil
}

// A minion signs in and sends an encrypted command, whose handler knows who sent it.
func Example() {
	masterKey, err := crypt.GenerateKey(2048)
	if err != nil {
		log.Fatal(err)
	}
	minionKey, err := crypt.GenerateKey(2048)
	if err != nil {
		log.Fatal(err)
	}
	workers := pool.New(pool.Config{Name: "requests"})
	defer workers.Close()

	greet := func(_ context.Context, req *channel.Request) (any, error) {
		return req.Load.Text("greeting") + ", " + req.ID, nil
	}
	server, err := channel.NewServer(channel.ServerConfig{
		Key: masterKey, SessionRoot: crypt.NewSecret(), MinVersion: channel.Version, PublishPort: 4505,
		Registry: acceptedKeys{"web1": minionKey.Public()}, SignInPool: workers,
		Sealed: map[string]channel.Route{"greet": {Pool: workers, Handle: greet}},
		Log:    slog.New(slog.DiscardHandler),
	})
	if err != nil {
		log.Fatal(err)
	}
	minion, err := channel.NewClient(channel.ClientConfig{
		ID: "web1", Key: minionKey, Trust: channel.Trust{Pinned: masterKey.Public()},
	}, inProcess{server})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(minion.Call(context.Background(), "greet", value.NewMap("greeting", "hello")))
	// Output: hello, web1 <nil>
}
