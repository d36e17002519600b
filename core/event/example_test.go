package event_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/framing/value"
)

// The sender and the listener could each be another process, and the bus that of a
// running master, whose sock_dir is usually /var/run/salt/master.
func Example() {
	sockDir, err := os.MkdirTemp("", "bus")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(sockDir)
	pub, pull := event.MasterPaths(sockDir)
	server, err := event.Listen(event.Config{PubPath: pub, PullPath: pull, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- server.Serve(ctx) }()
	defer func() { stop(); <-served }()

	listener, err := event.Dial(ctx, pub)
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()
	sender := event.NewSender(pull, event.DefaultMaxSize)
	defer sender.Close()
	if err := sender.Fire(ctx, "deploy/done", value.NewMap("release", 42)); err != nil {
		log.Fatal(err)
	}

	packed, err := listener.Next(ctx)
	if err != nil {
		log.Fatal(err)
	}
	e, err := packed.Decode()
	fmt.Println(e.Tag, e.Data.Int("release"), e.Data.Has("_stamp"), err)
	// Output: deploy/done 42 true <nil>
}
