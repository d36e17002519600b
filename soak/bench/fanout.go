package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/framing/value"
)

const (
	subscribers = 4
	batch       = 64 // messages in one write
	window      = 64 // batches by which the sender may be ahead of the slowest subscriber

	// numberMark stands where a message has its number, as eight bytes of binary data.
	numberMark = "\xffnumber\xff"
)

// eventBody returns the body of an event with 1 KiB beside its tag, number and stamp.
func eventBody() ([]byte, error) {
	data := value.NewMap("n", []byte(numberMark), "filler", strings.Repeat("0123456789abcdef", 64))
	return event.Encode(event.Event{Tag: "bench/event", Data: data}, time.Now(), 0)
}

// A broker passes each message from a sender to every subscriber. All brokers
// are driven by the same code, which packs and decodes nothing while it is timed.
type broker struct {
	sender, subscriber dialer
	sent, delivered    []byte // a message on the way in and on the way out
	aside              []byte // what the broker may say between messages, if anything
}

type dialer func(context.Context) (net.Conn, error)

// numbered returns a copy of message for each of count, and a function that numbers the ith.
func numbered(message []byte, count int) (copies []byte, set func(i int, n uint64)) {
	copies, at := bytes.Repeat(message, count), bytes.Index(message, []byte(numberMark))
	return copies, func(i int, n uint64) { binary.BigEndian.PutUint64(copies[i*len(message)+at:], n) }
}

// A fanout is a broker with its sender and subscribers connected.
type fanout struct {
	broker
	in      net.Conn
	readers []*bufio.Reader
}

// run connects, and passes timed the work of sending so many batches and
// checking every byte that each subscriber gets.
func (b broker) run(ctx context.Context, batches int, timed func(work func() error) error) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	f := fanout{broker: b}
	for _, dial := range append(slices.Repeat([]dialer{b.subscriber}, subscribers), b.sender) {
		conn, err := dial(ctx)
		if err != nil {
			return err
		}
		defer conn.Close()
		context.AfterFunc(ctx, func() { conn.Close() })
		f.in, f.readers = conn, append(f.readers, bufio.NewReaderSize(conn, 256<<10))
	}
	f.readers = f.readers[:subscribers]
	if err := f.greet(ctx); err != nil {
		return err
	}
	return timed(func() error {
		group, ctx := errgroup.WithContext(ctx)
		// The first error is the one reported; hanging up frees the others.
		defer context.AfterFunc(ctx, hangUp)()
		var credits []chan struct{}
		for _, reader := range f.readers {
			ahead := make(chan struct{}, window)
			credits = append(credits, ahead)
			group.Go(func() error { return f.receive(ctx, reader, batches, ahead) })
		}
		group.Go(func() error { return f.send(ctx, batches, credits) })
		return group.Wait()
	})
}

// greet sends messages numbered 0 until every subscriber has one, since not
// every broker knows of a subscriber once it has connected.
func (f fanout) greet(ctx context.Context) error {
	hello, set := numbered(f.sent, 1)
	set(0, 0)
	var heard atomic.Int32
	var group errgroup.Group
	for _, reader := range f.readers {
		group.Go(func() error {
			defer heard.Add(1)
			_, err := f.peek(reader)
			return err
		})
	}
	err := fleet.Wait(ctx, "the subscribers to get a message", func(context.Context) error {
		if heard.Load() == subscribers {
			return nil
		}
		_, err := f.in.Write(hello)
		return errors.Join(err, errors.New("some have none"))
	})
	return errors.Join(err, group.Wait())
}

func (f fanout) send(ctx context.Context, batches int, credits []chan struct{}) error {
	messages, set := numbered(f.sent, batch)
	for b := range batches {
		for _, ahead := range credits {
			select {
			case ahead <- struct{}{}:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		for i := range batch {
			set(i, uint64(b*batch+i+1))
		}
		if _, err := f.in.Write(messages); err != nil {
			return err
		}
	}
	return nil
}

// peek returns the bytes that should be the next message.
func (f fanout) peek(reader *bufio.Reader) ([]byte, error) {
	for len(f.aside) > 0 {
		if next, _ := reader.Peek(len(f.aside)); !bytes.Equal(next, f.aside) {
			break
		}
		_, _ = reader.Discard(len(f.aside)) // they are in the buffer
	}
	return reader.Peek(len(f.delivered))
}

func (f fanout) receive(ctx context.Context, reader *bufio.Reader, batches int, ahead <-chan struct{}) error {
	want, set := numbered(f.delivered, 1)
	set(0, 0)
	hello := bytes.Clone(want)
	for n := 1; n <= batches*batch; {
		got, err := f.peek(reader)
		if err != nil {
			return fmt.Errorf("waiting for message %d: %w", n, err)
		}
		switch set(0, uint64(n)); {
		case bytes.Equal(got, want):
			if n%batch == 0 {
				select {
				case <-ahead:
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			n++
		case n > 1 || !bytes.Equal(got, hello):
			return fmt.Errorf("message %d is missing or damaged: got %.80q, not %.80q", n, got, want)
		}
		_, _ = reader.Discard(len(want)) // they are in the buffer
	}
	return nil
}
