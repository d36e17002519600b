package transport_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net"

	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// A request port answers a client on loopback. With transport.TCP in both places,
// it would speak Salt's other protocol.
func Example() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error)
	go func() {
		cfg := transport.ServerConfig{Kind: transport.ZeroMQ, Log: slog.New(slog.DiscardHandler)}
		served <- transport.ServeRequests(ctx, listener, cfg, func(_ context.Context, req transport.Request) []byte {
			return pack.Raw(req.Payload).Field("load")
		})
	}()
	defer func() { stop(); <-served }()

	client := transport.NewClient(transport.ClientConfig{
		Kind: transport.ZeroMQ, Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port,
	})
	defer client.Close()
	request, err := pack.Encode(value.NewMap("enc", "clear", "load", value.NewMap("cmd", "ping")))
	if err != nil {
		log.Fatal(err)
	}
	reply, err := client.Request(ctx, request)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(pack.Decode(reply, pack.Limits{}))
	// Output: {'cmd': 'ping'} <nil>
}
