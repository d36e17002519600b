package load

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

// An eventStream is an open /events. It ends with the context that opened it.
type eventStream struct {
	io.Closer
	lines *bufio.Scanner
}

type streamed struct {
	Tag  string
	Data struct {
		N      int64
		Filler string
	}
}

func (c *Client) events(ctx context.Context) (*eventStream, error) {
	body, err := c.open(ctx, "/events", nil)
	if err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, 1<<20)
	return &eventStream{body, lines}, nil
}

func (s *eventStream) read() (e streamed, err error) {
	for s.lines.Scan() {
		if text, ok := bytes.CutPrefix(s.lines.Bytes(), []byte("data: ")); ok {
			err = json.Unmarshal(text, &e)
			return e, err
		}
	}
	return e, errors.Join(errors.New("/events has ended"), s.lines.Err())
}

func (s *eventStream) next(context.Context) (tag string, n int64, err error) {
	e, err := s.read()
	if err == nil && e.Tag == streamTag && e.Data.Filler != filler {
		err = fmt.Errorf("event %d came damaged", e.Data.N)
	}
	return e.Tag, e.Data.N, err
}

// VisitEvents opens /events, fires an event through /hook, and leaves once that has come.
func (c *Client) VisitEvents(ctx context.Context) error {
	stream, err := c.events(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	path := "/hook/" + rand.Text()
	if err := c.exchange(ctx, path, object{}, new(object)); err != nil {
		return err
	}
	for {
		if e, err := stream.read(); err != nil || e.Tag == "salt/netapi"+path {
			return err
		}
	}
}

// Linger opens /events, and leaves it open until ctx ends.
func (c *Client) Linger(ctx context.Context) error {
	body, err := c.open(ctx, "/events", nil)
	if err == nil {
		context.AfterFunc(ctx, func() { body.Close() })
	}
	return err
}

// StallEvents opens /events and reads nothing while flood runs. It fails unless
// the API has by then logged that it cut a reader off, and has hung up.
func (c *Client) StallEvents(ctx context.Context, flood func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	body, err := c.open(ctx, "/events", nil)
	if err != nil {
		return err
	}
	defer body.Close()
	flood()
	// Python's API has no such line of its own, so it need only hang up.
	lines, err := logLines(c.api.Daemon, "Cut off a reader of events")
	if err != nil || len(lines) != 1 && !c.api.Impl().IsPython() {
		return errors.Join(fmt.Errorf("the API logged %d cuts, not one", len(lines)), err)
	}
	// Over TCP the end lies behind what the kernel still holds.
	defer time.AfterFunc(patience, cancel).Stop()
	if _, err := io.Copy(io.Discard, body); ctx.Err() != nil {
		return fmt.Errorf("it is still connected: %w", err)
	}
	return nil
}
