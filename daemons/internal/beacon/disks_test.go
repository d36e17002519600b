package beacon

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

func TestADeadMountIsReportedAndAskedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Int64
		revive := make(chan struct{})
		d := &diskProber{statfs: func(mount string, fs *unix.Statfs_t) error {
			if mount == "/dead" {
				asked.Add(1)
				<-revive
			}
			fs.Blocks, fs.Bfree, fs.Bavail = 4, 1, 1
			return nil
		}}
		answers := func(mount string) {
			if used, ok, err := d.usage(t.Context(), mount); used != 75 || !ok || err != nil {
				t.Errorf("%s gave %v, %v, %v", mount, used, ok, err)
			}
		}
		began := time.Now()
		stopping, stop := context.WithTimeout(t.Context(), time.Second)
		defer stop()
		if _, _, err := d.usage(stopping, "/dead"); err == nil || time.Since(began) != time.Second {
			t.Errorf("a stop took %v and gave %v", time.Since(began), err)
		}
		for range 3 {
			if _, ok, err := d.usage(t.Context(), "/dead"); ok || err == nil || !strings.Contains(err.Error(), "/dead") {
				t.Errorf("the dead mount gave %v, %v", ok, err)
			}
			answers("/")
		}
		if took := time.Since(began); took != mountPatience || asked.Load() != 1 {
			t.Errorf("it was asked %d times, and waited for %v", asked.Load(), took)
		}
		close(revive)
		synctest.Wait()
		answers("/dead")
	})
}
