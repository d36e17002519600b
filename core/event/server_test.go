package event

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/brine/brine/core/bus"
	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/framing/ipc"
	"github.com/brine/brine/framing/value"
)

const patience = 20 * time.Second

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	leakcheck.Main(m)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bounded(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, what string, cond func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !cond(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// serve runs a bus, in a new folder unless cfg names its sockets.
func serve(t testing.TB, cfg Config) (s *Server, stop func()) {
	if cfg.PubPath == "" {
		dir, err := os.MkdirTemp("", "bus") // t.TempDir can be too long for a socket
		check(t, err)
		t.Cleanup(func() { os.RemoveAll(dir) })
		cfg.PubPath, cfg.PullPath = MasterPaths(dir)
	}
	s, err := Listen(cfg)
	check(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- s.Serve(ctx) }()
	stop = sync.OnceFunc(func() { cancel(); check(t, <-done) })
	t.Cleanup(stop)
	return s, stop
}

func listener(t *testing.T, s *Server) *Listener {
	l, err := Dial(bounded(t), s.cfg.PubPath)
	check(t, err)
	t.Cleanup(l.Close)
	return l
}

func sender(t *testing.T, s *Server) *Sender {
	from := NewSender(s.cfg.PullPath, 0)
	t.Cleanup(from.Close)
	return from
}

func connect(t testing.TB, path string) net.Conn {
	conn, err := net.Dial("unix", path)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

func next(t *testing.T, l *Listener, tag string) *value.Map {
	t.Helper()
	p, err := l.Next(bounded(t))
	check(t, err)
	e, err := p.Decode()
	if err != nil || e.Tag != tag {
		t.Fatalf("got tag %q, %v, want %q", e.Tag, err, tag)
	}
	return e.Data
}

func wantLost(t *testing.T, l *Listener) {
	t.Helper()
	for ctx := bounded(t); ; {
		if _, err := l.Next(ctx); errors.Is(err, ErrLost) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
	}
}

func TestEventsReachEveryListenerInEitherFraming(t *testing.T) {
	for framing, first := range map[ipc.Framing]byte{ipc.Bare: 0x82, ipc.Prefixed: 0} {
		s, stop := serve(t, Config{Framing: framing})
		local, err := s.Subscribe("local")
		check(t, err)
		remote, raw := listener(t, s), connect(t, s.cfg.PubPath)
		check(t, s.Fire("one", nil))
		check(t, sender(t, s).Fire(bounded(t), "two", value.NewMap("n", 2)))
		for _, l := range []*Listener{local, remote} {
			next(t, l, "one")
			if data := next(t, l, "two"); data.Int("n") != 2 || !data.Has("_stamp") {
				t.Errorf("got %v", data)
			}
		}
		local.Close()
		check(t, s.Fire("last", nil))
		stop()
		next(t, remote, "last")
		wantLost(t, remote)
		if wire, err := io.ReadAll(raw); err != nil || wire[0] != first {
			t.Errorf("framing %d begins %.4q, %v", framing, wire, err)
		}
	}
}

func TestEventsOfOneWriteKeepTheirOrderAndDoNotWaitForTheNext(t *testing.T) {
	for name, tail := range map[string]string{"half a frame": "\x00\x00\x01", "a bad frame": "\xc1"} {
		s, _ := serve(t, Config{})
		l := listener(t, s)
		sizes := []int{1, inletBuffer / 2, 2, 3 * inletBuffer, 3, inletBuffer - 100, inletBuffer, 4, 5}
		var wire []byte
		for _, size := range sizes {
			body, err := Encode(Event{"t", value.NewMap("data", bytes.Repeat([]byte{byte(size)}, size))}, time.Now(), 0)
			check(t, err)
			wire = ipc.AppendBytes(ipc.AppendBytes(wire, ipc.Prefixed, []byte("no event")), ipc.Bare, body)
		}
		_, err := connect(t, s.cfg.PullPath).Write(append(wire, tail...))
		check(t, err)
		for _, size := range sizes {
			if got := next(t, l, "t").Bytes("data"); !bytes.Equal(got, bytes.Repeat([]byte{byte(size)}, size)) {
				t.Errorf("before %s, the event of %d bytes came as %d: %.8x", name, size, len(got), got)
			}
		}
	}
}

func TestListenerMissesNothingAfterDialAndIsForgottenOnHangUp(t *testing.T) {
	s, _ := serve(t, Config{})
	from := sender(t, s)
	for i := range 500 {
		l := listener(t, s)
		if i%2 == 0 {
			check(t, s.Fire("now", value.NewMap("i", i)))
		} else {
			check(t, from.Fire(bounded(t), "now", value.NewMap("i", i)))
		}
		if got := next(t, l, "now").Int("i"); got != int64(i) {
			t.Fatalf("listener %d got event %d", i, got)
		}
		l.Close()
	}
	eventually(t, "all have left", func() bool { return s.Stats().Subscribers == 0 })
}

func TestLargeWritersAreNotHarmedByACorruptOne(t *testing.T) {
	s, _ := serve(t, Config{MaxHeldBytes: 1})
	l, corrupt := listener(t, s), connect(t, s.cfg.PullPath)
	var wg sync.WaitGroup
	for _, letter := range "abcd" {
		from := sender(t, s)
		wg.Go(func() {
			for i := range 10 {
				data := value.NewMap("i", i, "text", strings.Repeat(string(letter), 200_000))
				if err := from.Fire(bounded(t), "big", data); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wire := ipc.AppendBytes(nil, ipc.Prefixed, []byte("bad\n\n\x81\xc1"))
	_, err := corrupt.Write(append(wire, "\x00\x00\x00\x02\xc1\xc1"...))
	check(t, err)
	seen := map[string]int64{}
	for range 40 {
		data := next(t, l, "big")
		text := data.Text("text")
		if strings.Count(text, text[:1]) != 200_000 || data.Int("i") != seen[text[:1]] {
			t.Fatalf("event %d of %s is damaged or out of order", data.Int("i"), text[:1])
		}
		seen[text[:1]]++
	}
	wg.Wait()
	if _, err := io.ReadAll(corrupt); err != nil || s.Stats().Malformed != 2 {
		t.Errorf("the corrupt writer got %v, and %d refusals were counted", err, s.Stats().Malformed)
	}
}

func TestStalledListenersAreCut(t *testing.T) {
	drops := make(chan string, 2)
	s, _ := serve(t, Config{Bus: bus.Config{SubscriberBytes: 1 << 20, OnDrop: func(name string, _ error) { drops <- name }}})
	local, err := s.Subscribe("local")
	check(t, err)
	stalled, healthy := listener(t, s), listener(t, s)
	eventually(t, "both are cut", func() bool {
		check(t, s.Fire("load", value.NewMap("pad", make([]byte, 100_000))))
		next(t, healthy, "load")
		return len(drops) == 2
	})
	wantLost(t, stalled)
	wantLost(t, local)
	check(t, s.Fire("above the frame cap", value.NewMap("pad", make([]byte, 300_000))))
	if got := next(t, healthy, "above the frame cap").Get("pad"); got != trimmed {
		t.Error("the event was not trimmed")
	}
}

func TestCancelledNextLosesNothing(t *testing.T) {
	ours, theirs := net.Pipe()
	defer theirs.Close()
	stream := &socketStream{conn: ours}
	stream.frames = ipc.NewReader(stream, ipc.Options{})
	l := &Listener{from: stream}
	defer l.Close()
	wire := ipc.AppendBytes(nil, ipc.Bare, []byte("split\n\n\x80"))
	ctx, cancel := context.WithCancel(bounded(t))
	go func() {
		_, _ = theirs.Write(wire[:10]) // a failure shows as a missing event
		cancel()
	}()
	if _, err := l.Next(ctx); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	go func() { _, _ = theirs.Write(wire[10:]) }()
	next(t, l, "split")
}

func TestListenerLimitAtItsEdge(t *testing.T) {
	s, _ := serve(t, Config{MaxConnections: 2})
	_, second, third := listener(t, s), listener(t, s), listener(t, s)
	wantLost(t, third)
	check(t, s.Fire("in", nil))
	next(t, second, "in")
}

func TestSocketsAreTakenOverOnlyWhenStale(t *testing.T) {
	s, stop := serve(t, Config{PubMode: 0o660})
	from := sender(t, s)
	if _, err := Listen(s.cfg); !errors.Is(err, ErrInUse) {
		t.Fatalf("beside a live bus: %v", err)
	}
	check(t, from.Fire(bounded(t), "before", nil))
	for path, mode := range map[string]os.FileMode{s.cfg.PubPath: 0o660, s.cfg.PullPath: 0o600} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != mode {
			t.Fatalf("%s: %v, %v", path, info, err)
		}
	}
	stop()
	for _, path := range []string{s.cfg.PubPath, s.cfg.PullPath} {
		stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: path}) // fails unless it was removed
		check(t, err)
		stale.SetUnlinkOnClose(false)
		stale.Close()
	}
	s, _ = serve(t, s.cfg)
	l := listener(t, s)
	check(t, from.Fire(bounded(t), "after", nil))
	next(t, l, "after")
}

func TestLongSocketPathIsExplained(t *testing.T) {
	pub, pull := MasterPaths("/" + strings.Repeat("x", 200))
	_, listenErr := Listen(Config{PubPath: pub, PullPath: pull})
	_, dialErr := Dial(bounded(t), pub)
	for _, err := range []error{listenErr, dialErr} {
		if err == nil || !strings.Contains(err.Error(), "shorter sock_dir") {
			t.Errorf("got %v", err)
		}
	}
}

// BenchmarkForward passes 1 KiB events from a sender to four listeners.
func BenchmarkForward(b *testing.B) {
	s, _ := serve(b, Config{})
	body, err := Encode(Event{"salt/job/1/ret/a", value.NewMap("id", "a", "return", make([]byte, 960))}, time.Now(), 0)
	check(b, err)
	const batch = 100
	var in []byte
	for range batch {
		in = ipc.AppendBytes(in, ipc.Prefixed, body)
	}
	out := make([]byte, batch*len(ipc.AppendBytes(nil, ipc.Bare, body)))
	listeners := make([]net.Conn, 4)
	for i := range listeners {
		listeners[i] = connect(b, s.cfg.PubPath)
	}
	from := connect(b, s.cfg.PullPath)
	b.ResetTimer()
	for sent := 0; sent < b.N; sent += batch {
		_, err := from.Write(in)
		check(b, err)
		for _, l := range listeners {
			_, err := io.ReadFull(l, out)
			check(b, err)
		}
	}
}
