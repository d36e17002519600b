package reclaim

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestMemoryIsHandedBackOnlyWhenAskedAndNotOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var frees atomic.Int64
		r := New()
		r.free = func() { frees.Add(1) }
		go func() { _ = r.Run(t.Context()) }()
		time.Sleep(time.Hour)
		if n := frees.Load(); n != 0 {
			t.Errorf("%d collections unasked", n)
		}
		for range 600 {
			r.OnDrop("", nil)
			time.Sleep(100 * time.Millisecond)
		}
		if n := frees.Load(); n != 3 {
			t.Errorf("%d collections in a minute of drops", n)
		}
	})
}
