package load

import (
	"context"
	"fmt"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/framing/value"
)

// listen subscribes to a master's bus, and fires call until it hears answer. A Python
// master passes events on, and reacts to them, only some time after a connect.
func listen(ctx context.Context, sockDir, call, answer string) (*event.Listener, error) {
	pub, pull := event.MasterPaths(sockDir)
	listener, err := event.Dial(ctx, pub)
	if err != nil {
		return nil, err
	}
	sender := event.NewSender(pull, 0)
	defer sender.Close()
	err = fleet.Wait(ctx, "an event tagged "+answer, func(ctx context.Context) error {
		if err := sender.Fire(ctx, call, value.NewMap("n", -1)); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		_, err := nextWith(ctx, listener, answer)
		return err
	})
	if err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

// nextWith returns the data of the next event that has the tag.
func nextWith(ctx context.Context, listener *event.Listener, tag string) (*value.Map, error) {
	for {
		packed, err := listener.Next(ctx)
		if err != nil {
			return nil, fmt.Errorf("waiting for %s: %w", tag, err)
		}
		if packed.Tag == tag {
			e, err := packed.Decode()
			return e.Data, err
		}
	}
}
