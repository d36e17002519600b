package stamp

import (
	"testing"
	"time"
)

func TestAStampSettlesLaterOnACoarseClock(t *testing.T) {
	whole := time.Unix(1_800_000_000, 0)
	fine := whole.Add(time.Nanosecond)
	for _, c := range []struct {
		changed time.Time
		age     time.Duration
		want    bool
	}{
		{fine, -time.Hour, false},
		{fine, 50 * time.Millisecond, false},
		{fine, 51 * time.Millisecond, true},
		{whole, 2 * time.Second, false},
		{whole, 2001 * time.Millisecond, true},
	} {
		if got := (Stamp{ctime: c.changed.UnixNano()}).Settled(c.changed.Add(c.age)); got != c.want {
			t.Errorf("changed at %v, %v ago: settled is %v", c.changed, c.age, got)
		}
	}
}
