package zmtp

import (
	"bytes"
	"fmt"
)

// Offsets in a greeting.
const (
	signatureEnd = 9
	majorAt      = 10
	minorAt      = 11
	mechanismAt  = 12
	mechanismEnd = 32
	greetingSize = 64
)

// A Greeting is the version of ZMTP that a peer speaks.
type Greeting struct{ Major, Minor byte }

// Heartbeats reports whether the peer must answer a PING.
func (g Greeting) Heartbeats() bool { return g.Major > 3 || g.Minor > 0 }

// AppendGreeting appends the greeting for ZMTP 3.1 and the NULL mechanism. Send
// it before reading: libzmq holds back the end of its own until then.
func AppendGreeting(dst []byte) []byte {
	g := [greetingSize]byte{0: 0xff, signatureEnd: 0x7f, majorAt: 3, minorAt: 1}
	copy(g[mechanismAt:], "NULL")
	return append(dst, g[:]...)
}

// Greeting reads the peer's greeting, which comes before all else. It refuses
// another protocol as soon as it shows, without waiting for more bytes.
func (r *Reader) Greeting() (Greeting, error) {
	for {
		g := r.in.Bytes()
		switch {
		case len(g) > 0 && g[0] != 0xff, len(g) > signatureEnd && g[signatureEnd]&1 == 0:
			return Greeting{}, fmt.Errorf("%w: the peer does not speak ZeroMQ", ErrProtocol)
		case len(g) > majorAt && g[majorAt] < 3:
			return Greeting{}, fmt.Errorf("%w: the peer's ZMTP is older than 3.0", ErrProtocol)
		case len(g) >= greetingSize:
			g = r.in.Take(greetingSize)
			if name := bytes.TrimRight(g[mechanismAt:mechanismEnd], "\x00"); string(name) != "NULL" {
				return Greeting{}, fmt.Errorf("%w: security mechanism %q is not supported", ErrProtocol, name)
			}
			return Greeting{Major: g[majorAt], Minor: g[minorAt]}, nil
		}
		if err := r.in.Need(len(g) + 1); err != nil {
			return Greeting{}, err
		}
	}
}
