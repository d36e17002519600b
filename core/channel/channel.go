// Package channel is Salt's protocol above the transport: sign-in, the
// envelopes of requests and replies, session keys, and signed publishes.
//
// A [Server] is the master's end and a [Client] the minion's. Both take and
// give packed payloads, and start no goroutines; package transport moves the
// bytes.
package channel

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// Version is the protocol version that Brine speaks. Version 2 brought nonces
// and signed replies, and 3 session keys and a proof of identity in each request.
const Version = 3

const (
	signInCmd  = "_auth"
	plainMark  = "pickle::" // starts every plaintext
	nonceSize  = 32
	maxIDBytes = 255 // an id is a file name

	smallMessage = 256  // holds a sealed acknowledgement or hash
	replyFields  = 1024 // holds what surrounds the bulk of a large reply

	// A master's unencrypted answers to a request that it will not open, and to
	// one that it could not carry out.
	badLoad       = "bad load"
	requestFailed = "Some exception handling minion payload"
)

// tokMessage is what a minion signs to prove its identity.
var tokMessage = []byte("salt")

// Messages that anyone can send are decoded within tighter limits.
var (
	signInLimits = pack.Limits{MaxBytes: 64 << 10, MaxNodes: 4 << 10}
	clearLimits  = pack.Limits{MaxNodes: 256 << 10}
)

// CheckID returns an error if id cannot be a minion's id. An id that passes is
// safe as one element of a path and as part of an event tag.
func CheckID(id string) error {
	switch {
	case id == "":
		return errors.New("minion id is empty")
	case len(id) > maxIDBytes:
		return fmt.Errorf("minion id is longer than %d bytes", maxIDBytes)
	case id[0] == '.':
		return fmt.Errorf("minion id %q starts with a dot", id)
	case !utf8.ValidString(id), strings.ContainsAny(id, `/\`), strings.ContainsFunc(id, unicode.IsControl):
		return fmt.Errorf("minion id %q holds a slash, a backslash or something that is not text", id)
	}
	return nil
}

func newNonce() string {
	var b [nonceSize / 2]byte
	rand.Read(b[:])
	return hex.EncodeToString(b[:])
}

// seal packs and encrypts v, and returns that packed as bytes, all in one
// buffer. Only replies have a nonce.
func seal(key *crypt.Secret, nonce string, v any) (pack.Raw, error) {
	return sealInto(make([]byte, smallMessage), key, nonce, v)
}

// sealInto is seal that uses buf, of smallMessage bytes or more, if v fits.
func sealInto(buf []byte, key *crypt.Secret, nonce string, v any) (pack.Raw, error) {
	const start = pack.MaxBytesHeader
	buf, err := pack.Append(append(append(buf[:start+crypt.IVSize], plainMark...), nonce...), v)
	if err != nil {
		return nil, err
	}
	buf = key.SealInPlace(buf, start)
	header := pack.AppendBytesHeader(make([]byte, 0, start), len(buf)-start)
	buf = buf[start-len(header):]
	copy(buf, header)
	return buf, nil
}

// unseal decrypts with a key's Open or OpenInPlace, and returns the packed value
// that follows the nonce.
func unseal(open func([]byte) ([]byte, error), nonce string, sealed []byte) (pack.Raw, error) {
	plain, err := open(sealed)
	if err != nil {
		return nil, err
	}
	packed, ok := bytes.CutPrefix(plain, []byte(plainMark+nonce))
	if !ok {
		return nil, errors.New("decrypted message does not answer this request")
	}
	return packed, nil
}

func unsealMap(key *crypt.Secret, sealed []byte) (*value.Map, error) {
	packed, err := unseal(key.Open, "", sealed)
	if err != nil {
		return nil, err
	}
	return decodeMap(packed, pack.Limits{})
}

func decodeMap(packed []byte, limits pack.Limits) (*value.Map, error) {
	return pack.AsMap(pack.DecodeLoose(packed, limits))
}

// keyDigest is what a master signs to vouch for the shared key.
func keyDigest(shared *crypt.Secret) []byte {
	sum := sha256.Sum256(shared.Text())
	return hex.AppendEncode(nil, sum[:])
}

// signedPart returns the bytes that a request's own signature covers: the load
// as the master will have decoded it, less the fields that are not signed.
func signedPart(load *value.Map) ([]byte, error) {
	part := load.Copy()
	for _, field := range []string{"nonce", "tok", "sig"} {
		part.Delete(field)
	}
	packed, err := pack.Encode(part)
	if err != nil {
		return nil, err
	}
	if part, err = decodeMap(packed, pack.Limits{}); err != nil {
		return nil, err
	}
	return pack.Encode(part)
}
