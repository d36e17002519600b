package fuzz

import (
	"runtime"
	"testing"
)

// allocated returns how many bytes of heap the process allocated while fn ran,
// freed since or not. It calls fn once. Other goroutines count too, so a bound
// needs some slack, and tests that use it must not be parallel.
func allocated(fn func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fn()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestAllocatedSeesAPlantedAllocation(t *testing.T) {
	const size = 8 << 20
	var kept []byte
	if got := allocated(func() { kept = make([]byte, size) }); got < size || got > 2*size {
		t.Errorf("measured %d bytes for an allocation of %d", got, len(kept))
	}
}
