package scratch_test

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/brine/brine/core/scratch"
)

// Whoever owns a request makes the loan, and ends it once the reply has been sent.
func Example() {
	readPiece := func(ctx context.Context, file io.Reader) ([]byte, error) {
		buf := scratch.From(ctx).Take(256 << 10)
		n, err := file.Read(buf)
		return buf[:n], err // the rest may hold another request's data
	}

	var loan scratch.Loan
	defer loan.End()
	piece, err := readPiece(scratch.With(context.Background(), &loan), strings.NewReader("a short file"))
	fmt.Printf("%s %v\n", piece, err)
	// Output: a short file <nil>
}
