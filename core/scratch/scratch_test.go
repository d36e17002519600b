package scratch

import (
	"bytes"
	"sync"
	"testing"
)

func TestABufferHasOneBorrowerAtATime(t *testing.T) {
	sizes := []int{0, step / 2, step/2 + 1, step, step, step + 1, largest, largest + 1}
	var borrowers sync.WaitGroup
	for who := range 4 {
		borrowers.Go(func() {
			var l Loan
			for range 5 {
				var taken [][]byte
				for i, size := range sizes {
					buf := l.Take(size)
					copy(buf, bytes.Repeat([]byte{byte(16*who + i)}, size))
					taken = append(taken, buf)
				}
				for i, buf := range taken {
					if len(buf) != sizes[i] || cap(buf) >= sizes[i]+step || bytes.Count(buf, []byte{byte(16*who + i)}) != sizes[i] {
						t.Errorf("a buffer of %d bytes has length %d, capacity %d or another's content", sizes[i], len(buf), cap(buf))
					}
				}
				l.End()
				l.End() // gives nothing back twice
			}
		})
	}
	borrowers.Wait()
}

func TestAContextCarriesALoanOrNone(t *testing.T) {
	var l Loan
	if From(With(t.Context(), &l)) != &l || From(t.Context()) != nil || len(From(t.Context()).Take(step)) != step {
		t.Error("the loan is not the context's, or the lack of one gives no buffer")
	}
}
