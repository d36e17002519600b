package zmtp_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/brine/brine/framing/zmtp"
)

// This writes what a REQ socket sends with its first request, and reads it back.
func Example() {
	wire := zmtp.AppendGreeting(nil)
	wire = zmtp.AppendReady(wire, "REQ")
	wire = zmtp.AppendMessage(wire, nil, []byte("hello"))

	peer := zmtp.NewReader(bytes.NewReader(wire), zmtp.Options{MaxBytes: 1 << 20})
	fmt.Println(peer.Greeting())
	command, err := peer.Next()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(command.Ready())
	request, err := peer.Next()
	fmt.Printf("%q %v\n", request.Parts, err)
	// Output:
	// {3 1} <nil>
	// REQ <nil>
	// ["" "hello"] <nil>
}
