package zmtp

import (
	"encoding/binary"
	"fmt"
	"strings"
)

const (
	socketTypeProperty = "Socket-Type"
	pingTTLSize        = 2
	maxPingContext     = 16
)

// AppendReady appends the READY command of a socket type such as "ROUTER".
func AppendReady(dst []byte, socketType string) []byte {
	data := append([]byte{byte(len(socketTypeProperty))}, socketTypeProperty...)
	data = binary.BigEndian.AppendUint32(data, uint32(len(socketType)))
	return AppendCommand(dst, "READY", append(data, socketType...))
}

// Ready returns the socket type that m names. It is an error if m is anything
// but a sound READY command.
func (m Message) Ready() (socketType string, err error) {
	if m.Command != "READY" {
		return "", fmt.Errorf("%w: the peer did not begin with READY", ErrProtocol)
	}
	for rest := m.Data; len(rest) > 0; {
		nameEnd := 1 + int(rest[0])
		if len(rest) < nameEnd+4 {
			return "", fmt.Errorf("%w: a property name in READY is cut short", ErrProtocol)
		}
		name, size := rest[1:nameEnd], binary.BigEndian.Uint32(rest[nameEnd:])
		rest = rest[nameEnd+4:]
		if uint64(size) > uint64(len(rest)) {
			return "", fmt.Errorf("%w: a property value in READY is cut short", ErrProtocol)
		}
		if strings.EqualFold(string(name), socketTypeProperty) {
			socketType = string(rest[:size])
		}
		rest = rest[size:]
	}
	if socketType == "" {
		return "", fmt.Errorf("%w: READY names no socket type", ErrProtocol)
	}
	return socketType, nil
}

// AppendPing appends a PING command that sets the peer no time limit.
func AppendPing(dst []byte) []byte {
	return AppendCommand(dst, "PING", make([]byte, pingTTLSize))
}

// Pong returns the encoded answer to m, or nil if m is not a PING.
func (m Message) Pong() []byte {
	if m.Command != "PING" || len(m.Data) < pingTTLSize {
		return nil
	}
	echo := m.Data[pingTTLSize:]
	return AppendCommand(nil, "PONG", echo[:min(len(echo), maxPingContext)])
}

// Subscription reports whether m, sent to a publisher, adds or cancels a
// subscription: as a command in ZMTP 3.1, or as a marked message in 3.0.
func (m Message) Subscription() (topic []byte, add, ok bool) {
	switch {
	case m.Command == "SUBSCRIBE", m.Command == "CANCEL":
		return m.Data, m.Command == "SUBSCRIBE", true
	case len(m.Parts) == 1 && len(m.Parts[0]) > 0 && m.Parts[0][0] <= 1:
		return m.Parts[0][1:], m.Parts[0][0] == 1, true
	}
	return nil, false, false
}
