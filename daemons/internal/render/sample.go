package render

import (
	"bytes"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/brine/brine/daemons/internal/jinja"
)

// sample is Python's random.sample. With a seed it makes the very choices that
// Salt makes, since states use that to pick the same servers on every run.
func sample(s *jinja.State, v any, size int, seed any) []any {
	pool := slices.Clone(s.Items(v))
	if size < 0 || size > len(pool) {
		s.Failf("Sample larger than population or is negative")
	}
	below := rand.IntN
	if seed != nil {
		below = newTwister(hex.EncodeToString(digest(sha512.New(), utf8Text(s, seed)))).below
	}
	// Python draws without replacement from a small pool, and redraws from a large one.
	table := 0
	if size > 5 {
		for table = 1; table < 3*size; {
			table *= 4
		}
	}
	chosen, taken := make([]any, size), map[int]bool{}
	for i := range chosen {
		if len(pool) <= 21+table {
			j := below(len(pool) - i)
			chosen[i], pool[j] = pool[j], pool[len(pool)-i-1]
			continue
		}
		j := below(len(pool))
		for taken[j] {
			j = below(len(pool))
		}
		chosen[i], taken[j] = pool[j], true
	}
	return chosen
}

const twisterWords = 624

// twister is the MT19937 generator.
type twister struct {
	words [twisterWords]uint32
	next  int
}

// MaxSeed is the longest text that SeededBelow takes.
const MaxSeed = 2048

// SeededBelow returns what Python's random.randrange(n) does after random.seed(seed).
func SeededBelow(seed string, n int) int { return newTwister(seed).below(n) }

// newTwister seeds a generator as Python does from a text of at most MaxSeed bytes.
func newTwister(seed string) *twister {
	material := bytes.TrimLeft(append([]byte(seed), digest(sha512.New(), seed)...), "\x00")
	material = append(make([]byte, -len(material)&3), material...)
	key := make([]uint32, len(material)/4)
	for i := range key {
		key[i] = binary.BigEndian.Uint32(material[len(material)-4*(i+1):])
	}
	t := &twister{words: [twisterWords]uint32{19650218}}
	w := &t.words
	spread := func(i int, factor uint32) uint32 { return (w[i-1] ^ w[i-1]>>30) * factor }
	for i := 1; i < twisterWords; i++ {
		w[i] = spread(i, 1812433253) + uint32(i)
	}
	for turn, i := 0, 1; turn < 2*twisterWords-1; turn++ {
		if j := turn % len(key); turn < twisterWords {
			w[i] = (w[i] ^ spread(i, 1664525)) + key[j] + uint32(j)
		} else {
			w[i] = (w[i] ^ spread(i, 1566083941)) - uint32(i)
		}
		if i++; i == twisterWords {
			w[0], i = w[i-1], 1
		}
	}
	w[0] = 1 << 31
	return t
}

func (t *twister) word() uint32 {
	w, i := &t.words, t.next
	t.next = (i + 1) % twisterWords
	y := w[i]&(1<<31) | w[t.next]&^(1<<31)
	w[i] = w[(i+397)%twisterWords] ^ y>>1 ^ (y&1)*0x9908b0df
	y = w[i] ^ w[i]>>11
	y ^= y << 7 & 0x9d2c5680
	y ^= y << 15 & 0xefc60000
	return y ^ y>>18
}

func (t *twister) below(n int) int {
	for {
		if r := int(t.word() >> (32 - bits.Len32(uint32(n)))); r < n {
			return r
		}
	}
}
