package bus

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func socketPair(t testing.TB) (server, client net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	wantErr(t, err, nil)
	defer listener.Close()
	client, err = net.Dial("tcp", listener.Addr().String())
	wantErr(t, err, nil)
	t.Cleanup(func() { client.Close() })
	server, err = listener.Accept()
	wantErr(t, err, nil)
	return server, client
}

// pump subscribes conn, and returns where Pump's result will arrive.
func pump(ctx context.Context, t testing.TB, p *Publisher, conn net.Conn) (*Subscriber, <-chan error) {
	t.Helper()
	s, done := subscribe(t, p), make(chan error, 1)
	go func() {
		err := s.Pump(ctx, conn)
		conn.Close()
		done <- err
	}()
	return s, done
}

// barePipe passes for a socket, so that both ways of writing run in fake time.
type barePipe struct{ net.Conn }

func (barePipe) SyscallConn() (syscall.RawConn, error) { return nil, errors.ErrUnsupported }

// onPipes runs a test in fake time for each way of writing, with the least
// reading that counts as progress.
func onPipes(t *testing.T, test func(t *testing.T, server, client net.Conn, progress int)) {
	for name, progress := range map[string]int{"bare": 1, "wrapped": recordSize} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, client := net.Pipe()
				defer client.Close()
				if name == "bare" {
					server = barePipe{Conn: server}
				}
				test(t, server, client, progress)
			})
		})
	}
}

func TestStalledSubscriberCostsAHealthyOneNothing(t *testing.T) {
	const events, size, window = 50_000, 1024, 2000
	p := New(Config{SubscriberBytes: 8 << 20})
	server, client := socketPair(t)
	_, healthy := pump(t.Context(), t, p, server)
	server, deaf := socketPair(t)
	_, stalled := pump(t.Context(), t, p, server)

	in, frame := bufio.NewReaderSize(client, 64<<10), make([]byte, size)
	for i := range events + window {
		if i < events {
			wantErr(t, p.Publish(numbered(i, size)), nil)
		}
		if i >= window {
			if _, err := io.ReadFull(in, frame); err != nil || number(frame) != i-window {
				t.Fatalf("event %d: got %d, %v", i-window, number(frame), err)
			}
		}
	}
	wantErr(t, <-stalled, ErrSlow)
	// What it did get is the start of the stream, with no gap.
	for i := 0; ; i++ {
		if _, err := io.ReadFull(deaf, frame); err != nil {
			break
		} else if number(frame) != i {
			t.Fatalf("event %d arrived in place of %d", number(frame), i)
		}
	}
	wantErr(t, p.Shutdown(t.Context()), nil)
	wantErr(t, <-healthy, ErrClosed)
	if got := p.Stats(); got != (Stats{Published: events, Drops: Drops{Slow: 1}}) {
		t.Errorf("%+v", got)
	}
}

func TestStalledSocketTimesOut(t *testing.T) {
	p := New(Config{WriteTimeout: 50 * time.Millisecond})
	server, _ := socketPair(t)
	wantErr(t, server.(*net.TCPConn).SetWriteBuffer(4096), nil)
	_, done := pump(t.Context(), t, p, server)
	wantErr(t, p.Publish(make([]byte, p.MaxFrame())), nil)
	wantErr(t, <-done, ErrStalled)
}

func TestWriteTimeoutCountsFromLastProgress(t *testing.T) {
	onPipes(t, func(t *testing.T, server, client net.Conn, progress int) {
		var reported error
		p := New(Config{OnDrop: func(_ string, reason error) { reported = reason }})
		_, done := pump(t.Context(), t, p, server)
		time.Sleep(time.Hour) // being idle is no fault
		wantErr(t, p.Publish(make([]byte, 1<<20)), nil)
		for range 20 {
			time.Sleep(time.Minute - time.Millisecond)
			_, err := io.ReadFull(client, make([]byte, progress))
			wantErr(t, err, nil)
		}
		last := time.Now()
		wantErr(t, <-done, ErrStalled)
		if took := time.Since(last); took < time.Minute || took > 66*time.Second {
			t.Errorf("dropped %v after its last progress", took)
		}
		wantErr(t, reported, ErrStalled)
		if got := p.Stats(); got != (Stats{Published: 1, Drops: Drops{Stalled: 1}}) {
			t.Errorf("%+v", got)
		}
	})
}

func TestInterruptedWritesKeepTheStreamWhole(t *testing.T) {
	onPipes(t, func(t *testing.T, server, client net.Conn, _ int) {
		p := New(Config{})
		s, done := pump(t.Context(), t, p, server)
		var want, got bytes.Buffer
		for i, size := range []int{1, 0, recordSize - 1, recordSize, 7, 3*recordSize + 1, batchBytes + 1, 0} {
			frame := bytes.Repeat([]byte{byte(i)}, size)
			want.Write(frame)
			wantErr(t, p.Publish(frame), nil)
			want.WriteString("pong")
			wantErr(t, s.Send([]byte("pong")), nil)
		}
		drained := make(chan error)
		go func() { drained <- p.Shutdown(t.Context()) }()
		for err := error(nil); err == nil; _, err = io.CopyN(&got, client, 5000) {
			time.Sleep(7 * time.Second)
		}
		wantErr(t, <-drained, nil)
		wantErr(t, <-done, ErrClosed)
		if !bytes.Equal(got.Bytes(), want.Bytes()) {
			t.Errorf("got %d bytes that differ from the %d sent", got.Len(), want.Len())
		}
	})
}

func TestBlockedPumpEndsAtOnce(t *testing.T) {
	for _, want := range []error{context.Canceled, ErrClosed, ErrSlow, io.ErrClosedPipe} {
		onPipes(t, func(t *testing.T, server, client net.Conn, _ int) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			p := New(Config{SubscriberBytes: 2 * overhead})
			s, done := pump(ctx, t, p, server)
			wantErr(t, p.Publish([]byte("x")), nil)
			synctest.Wait()
			began := time.Now()
			switch {
			case errors.Is(want, context.Canceled):
				cancel()
			case errors.Is(want, ErrClosed):
				s.Close()
			case errors.Is(want, ErrSlow):
				wantErr(t, p.Publish([]byte("x")), nil)
			default:
				client.Close()
			}
			wantErr(t, <-done, want)
			if got := p.Stats(); time.Since(began) != 0 || got.Subscribers != 0 || got.QueuedBytes != 0 {
				t.Errorf("after %v: %+v", time.Since(began), got)
			}
		})
	}
}

func BenchmarkPublishToFourSockets(b *testing.B) {
	p := New(Config{})
	copied := make(chan error, 4)
	for range cap(copied) {
		server, client := socketPair(b)
		pump(b.Context(), b, p, server)
		go func() {
			_, err := bufio.NewReaderSize(struct{ io.Reader }{client}, 256<<10).Discard(math.MaxInt)
			copied <- err
		}()
	}
	frame := make([]byte, 1024)
	for b.Loop() {
		if err := p.Publish(frame); err != nil {
			b.Fatal(err)
		}
		for p.Stats().QueuedBytes > 4<<20 {
			time.Sleep(50 * time.Microsecond)
		}
	}
	wantErr(b, p.Shutdown(b.Context()), nil)
	for range cap(copied) {
		wantErr(b, <-copied, io.EOF)
	}
}
