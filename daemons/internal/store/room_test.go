package store

import "testing"

func TestTheDisksReserveAtItsEdges(t *testing.T) {
	path := scratch(t)
	check(t, open(t, path).Close()) // which leaves nothing in the log
	s := open(t, path)
	for _, c := range []struct {
		size int
		kept int64
	}{{smallReturn, reserve / 2}, {smallReturn + 1, reserve}} {
		for short, want := range []error{nil, ErrFull} {
			// This runs on the writer, whose room it is.
			wantError(t, s.write(t.Context(), 0, func(t tx) error {
				s.room = room{free: c.kept + 2*int64(c.size) - int64(short), reserve: reserve}
				return s.checkRoom(t, c.size)
			}), want)
		}
	}
}
