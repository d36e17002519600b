package channel

import (
	"bytes"
	"testing"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/framing/pack"
)

// The sizes lie on both sides of each length of header, and of the buffer's end.
func TestSealingInAUsedBufferShowsNothingOfIt(t *testing.T) {
	key, nonce := crypt.NewSecret(), newNonce()
	for _, size := range []int{0, 160, 170, 900, 960, 65_430, 65_450} {
		data := bytes.Repeat([]byte{0xff}, size)
		packed := must(sealInto(bytes.Repeat([]byte("old!"), 256), key, nonce, data))
		sealed, _ := packed.Bytes()
		if !bytes.Equal(packed, must(pack.Encode(sealed))) || bytes.Contains(packed, []byte("old!")) {
			t.Errorf("%d bytes are packed as %.8x", size, packed)
		}
		if plain := must(key.Open(sealed)); string(plain) != plainMark+nonce+string(must(pack.Encode(data))) {
			t.Errorf("%d bytes open as %.60q", size, plain)
		}
	}
}
