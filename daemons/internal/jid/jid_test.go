package jid

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestIncreasesWhenTheClockDoesNot(t *testing.T) {
	var last atomic.Int64
	now := time.Date(2025, 1, 1, 0, 59, 59, 999999000, time.FixedZone("", 3600))
	got := []string{next(&last, now), next(&last, now), next(&last, now.Add(-time.Hour))}
	if want := []string{"20241231235959999999", "20250101000000000000", "20250101000000000001"}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestNewIsUnique(t *testing.T) {
	ids := make([]string, 2000)
	var wg sync.WaitGroup
	for i := range ids {
		wg.Go(func() { ids[i] = New() })
	}
	wg.Wait()
	slices.Sort(ids)
	if unique := slices.Compact(ids); len(unique) != len(ids) || !Valid(ids[0]) {
		t.Errorf("%d different IDs, from %q", len(unique), ids[0])
	}
}

func TestValidAndStartTime(t *testing.T) {
	for _, c := range []struct {
		id    string
		valid bool
		start string
	}{
		{"20240309170405000123", true, "2024, Mar 09 17:04:05.000123"},
		{"20241209170405000123_77", true, "2024, Dec 09 17:04:05.000123"},
		{"20241309170405000123", true, ""},
		{"20240309170405000123_", false, ""},
		{"2024030917040500012345", false, ""},
		{"202403091704x5000123", false, ""},
		{"req", false, ""},
	} {
		if Valid(c.id) != c.valid || StartTime(c.id) != c.start {
			t.Errorf("%q gave %v, %q", c.id, Valid(c.id), StartTime(c.id))
		}
	}
}
