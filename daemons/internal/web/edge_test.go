package web

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestPatienceAtItsEdges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, dialer := time.Now(), Client{}.dialer()
		// This stands for a connect that gets no answer, and none is attempted.
		dialer.ControlContext = func(ctx context.Context, _, _ string, _ syscall.RawConn) error {
			<-ctx.Done()
			return ctx.Err()
		}
		if _, err := dialer.DialContext(t.Context(), "tcp", "127.0.0.1:0"); err == nil || time.Since(start) != 20*time.Second {
			t.Errorf("a connect ended after %v: %v", time.Since(start), err)
		}

		near, far := net.Pipe()
		defer far.Close()
		conn := patientConn{near, Client{}.patience()}
		time.AfterFunc(2*time.Minute-1, func() { _, _ = far.Write([]byte("a")) })
		if _, err := conn.Read(make([]byte, 1)); err != nil {
			t.Errorf("a byte that is just in time: %v", err)
		}
		start = time.Now()
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(start) != 2*time.Minute {
			t.Errorf("silence ended after %v: %v", time.Since(start), err)
		}
	})
}
