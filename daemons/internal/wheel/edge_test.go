package wheel

import (
	"testing"
)

func TestKeySizeAtItsEdges(t *testing.T) {
	for bits, fits := range map[int]bool{2047: false, 2048: true, 16384: true, 16385: false} {
		if err := CheckKeyBits(bits); (err == nil) != fits {
			t.Errorf("%d bits: %v", bits, err)
		}
	}
}
