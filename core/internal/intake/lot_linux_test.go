package intake

import (
	"net"
	"syscall"
	"testing"
	"time"
)

// visitor adds a guest to l, and returns its peer's end and a wait for its next wake.
func visitor(t *testing.T, l *lot) (peer net.Conn, woken func()) {
	t.Helper()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer ln.Close()
	if peer, err = net.Dial("tcp", ln.Addr().String()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { peer.Close() })
	g := &Guest{}
	if g.Conn, err = ln.Accept(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	if g.socket, err = g.Conn.(syscall.Conn).SyscallConn(); err != nil {
		t.Fatal(err)
	}
	if err := l.add(g); err != nil {
		t.Fatal(err)
	}
	return peer, func() {
		t.Helper()
		for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(time.Millisecond) {
			g.mu.Lock()
			stirred := g.stirred
			g.stirred = false
			g.mu.Unlock()
			if stirred {
				return
			} else if time.Now().After(deadline) {
				t.Fatal("the guest was not woken")
			}
		}
	}
}

func TestARestHoldsUpNeitherANewcomerNorTheEnd(t *testing.T) {
	l, err := newLot(time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	defer l.close()
	for range 3 {
		peer, woken := visitor(t, l)
		say := func() {
			if _, err := peer.Write([]byte("x")); err != nil {
				t.Fatal(err)
			}
			woken()
		}
		say()
		say()
		l.mu.Lock()
		l.joined = time.Time{}
		l.mu.Unlock()
		select {
		case <-l.hurry:
		default:
		}
		if !l.wake(nil) {
			t.Fatal("a lot with no newcomer does not rest")
		}
		say() // which starts a rest
	}
}
