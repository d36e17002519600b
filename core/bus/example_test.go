package bus_test

import (
	"context"
	"fmt"
	"log"

	"github.com/brine/brine/core/bus"
)

// A subscriber that does not read is dropped, and holds up nobody.
func Example() {
	publisher := bus.New(bus.Config{
		SubscriberBytes: 4 << 10,
		OnDrop:          func(name string, reason error) { fmt.Printf("%s: %v\n", name, reason) },
	})
	defer publisher.Close()
	reader, err := publisher.Subscribe("reader", nil, nil)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := publisher.Subscribe("sleeper", nil, nil); err != nil {
		log.Fatal(err)
	}

	received := 0
	for range 100 {
		if err := publisher.Publish(make([]byte, 100)); err != nil {
			log.Fatal(err)
		}
		frames, err := reader.Next(context.Background())
		if err != nil {
			log.Fatal(err)
		}
		received += len(frames)
	}
	fmt.Println("reader:", received, "frames")
	// Output:
	// sleeper: subscriber fell too far behind
	// reader: 100 frames
}
