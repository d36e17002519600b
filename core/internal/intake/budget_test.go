package intake

import (
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/brine/brine/core/leakcheck"
)

const mib = 1 << 20

func TestMain(m *testing.M) { leakcheck.Main(m) }

// grow starts a Grow, and returns whether it has been granted so far.
func grow(t *testing.T, c *Claim, size int, large bool) (granted func() bool) {
	done := make(chan struct{})
	go func() {
		if c.Grow(t.Context(), size, large) == nil {
			close(done)
		}
	}()
	synctest.Wait()
	return func() bool {
		synctest.Wait()
		select {
		case <-done:
			return true
		default:
			return false
		}
	}
}

func TestBudgetAtItsEdges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(16*mib, 8*mib)
		first, finisher := b.Claim(), b.Claim()
		if !grow(t, first, 7*mib, true)() || !grow(t, finisher, mib, true)() || !grow(t, finisher, 8*mib, true)() {
			t.Fatal("large messages that fit were held up")
		}
		large := grow(t, b.Claim(), freeBytes+1, true)
		for range 16 {
			if !grow(t, b.Claim(), mib/16, false)() {
				t.Fatal("a small message waited behind large ones")
			}
		}
		small := grow(t, b.Claim(), freeBytes+1, false)
		if large() || small() || !grow(t, b.Claim(), freeBytes, false)() {
			t.Fatal("a full budget must pass tiny messages, and no others")
		}
		first.Release()
		if !large() || !small() {
			t.Fatal("released room did not reach the waiters")
		}
	})
}

func TestStrangersGetHalfOfABudgetAndGetItLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(16*mib, 8*mib)
		stranger := func() *Claim { return &Claim{budget: b, stranger: true} }
		first, finisher := stranger(), stranger()
		if !grow(t, first, 7*mib/2, true)() || !grow(t, finisher, mib, true)() {
			t.Fatal("strangers were held up within their half")
		}
		waiting := grow(t, stranger(), freeBytes+1, true)
		if waiting() || !grow(t, b.Claim(), 7*mib/2, true)() {
			t.Fatal("the other half was not kept for those who are known")
		}
		known := grow(t, b.Claim(), mib, true)
		if finisher.Release(); !known() || waiting() {
			t.Fatal("a stranger went first")
		}
		if first.Release(); !waiting() {
			t.Fatal("released room did not reach a stranger")
		}
	})
}

func TestTricklingPeerIsDroppedOnlyWhileOthersWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		defer ours.Close()
		go func() {
			for err := error(nil); err == nil && Sleep(t.Context(), 50*time.Second); {
				_, err = theirs.Write([]byte{0})
			}
		}()
		b, src := NewBudget(mib, mib), NewSource(context.Background(), ours, time.Minute)
		defer src.Close()
		src.Claim = b.Claim()
		err := src.Reserve(mib, true)
		for i := 0; i < 5 && err == nil; i++ {
			_, err = src.Read(make([]byte, 1))
		}
		if err != nil {
			t.Fatal(err)
		}
		grow(t, b.Claim(), mib, true)
		if _, err := src.Read(make([]byte, 1)); !errors.Is(err, ErrHogging) {
			t.Errorf("got %v", err)
		}
	})
}
