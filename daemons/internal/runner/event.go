package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

// relistenInterval is the time between attempts to get a lost bus back.
const relistenInterval = 100 * time.Millisecond

func eventModule() module.Module[*Env] {
	return module.New("event", module.Func("send", "Fire an event on the master's bus.", eventSend))
}

func eventSend(ctx context.Context, env *Env, a struct {
	Tag  string     `salt:"tag,required" doc:"The event's tag."`
	Data *value.Map `salt:"data" doc:"Its data."`
}) (bool, error) {
	if a.Tag == "" || strings.Contains(a.Tag, "\n") {
		return false, module.Invalidf("a tag is one line, and not empty")
	}
	if a.Data == nil {
		a.Data = value.NewMap()
	}
	return true, env.Fire(ctx, a.Tag, a.Data)
}

type watchArgs struct {
	TagMatch string `salt:"tagmatch" default:"*" doc:"A glob or regular expression for the tags to show."`
	Count    int    `salt:"count" default:"-1" doc:"How many to wait for; -1 is for ever."`
	Quiet    bool   `salt:"quiet" default:"false" doc:"Wait without printing."`
	_        any    `salt:"sock_dir,unsupported"`
	Pretty   bool   `salt:"pretty" default:"false" doc:"Indent the data and sort its keys."`
	_        any    `salt:"node,unsupported" default:"master"`
}

func stateEvent(ctx context.Context, env *Env, a watchArgs) (any, error) {
	if env.Stdout == nil && (!a.Quiet || a.Count < 0) {
		return nil, module.Invalidf("inside the master there is nowhere to print: give quiet=True and a count")
	}
	listener, err := env.Client.Listen(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", client.ErrUnreachable, err)
	}
	for {
		err = env.watch(ctx, listener, &a)
		if listener.Close(); !errors.Is(err, event.ErrLost) {
			return nil, err
		}
		env.Log.Warn("Events are being missed until the bus is back", "error", err)
		for err != nil {
			select {
			case <-ctx.Done():
				return nil, ctx.Err()
			case <-time.After(relistenInterval):
				listener, err = env.Client.Listen(ctx)
			}
		}
	}
}

// watch prints matching events, and counts a.Count down to 0.
func (env *Env) watch(ctx context.Context, listener *event.Listener, a *watchArgs) error {
	for {
		e, err := listener.Next(ctx)
		if err != nil {
			return err
		}
		if wanted, err := pyre.ExprMatch(e.Tag, a.TagMatch); err != nil {
			return err
		} else if !wanted {
			continue
		}
		if !a.Quiet {
			if err := env.printEvent(e, a.Pretty); err != nil {
				return err
			}
		}
		if a.Count == 0 || a.Count == 1 {
			return nil
		}
		a.Count = max(a.Count-1, -1)
	}
}

func (env *Env) printEvent(e event.Packed, pretty bool) error {
	opts := pyjson.Options{SortKeys: pretty, Repr: true}
	if pretty {
		opts.Indent = new(4)
	}
	decoded, err := e.Decode()
	var text []byte
	if err == nil {
		text, err = pyjson.Dump(decoded.Data, opts)
	}
	if err != nil { // one sender's odd event does not end the stream
		env.Log.Warn("Cannot print an event", "tag", e.Tag, "error", err)
		return nil
	}
	_, err = fmt.Fprintf(env.Stdout, "%s\t%s\n", e.Tag, text)
	return err
}
