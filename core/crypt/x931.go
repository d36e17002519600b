package crypt

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"math/big"
)

// SignX931 signs a short message with X9.31 padding and no hash, as OpenSSL's
// RSA_private_encrypt does. The result depends only on the key and the message,
// and every client of a key asks for the same one, so the key remembers its last.
func (k *PrivateKey) SignX931(message []byte) ([]byte, error) {
	if last := k.signed.Load(); last != nil && bytes.Equal(last.message, message) {
		return bytes.Clone(last.sig), nil
	}
	n, e := k.rsa.N, big.NewInt(int64(k.rsa.E))
	m := padX931(message, k.rsa.Size())
	if m == nil || m.Cmp(n) >= 0 {
		return nil, errors.New("message does not fit the RSA key")
	}
	// The standard library has no raw RSA, and math/big does not run in constant
	// time, so the base is blinded.
	var r, inverse *big.Int
	for inverse == nil {
		var err error
		if r, err = rand.Int(rand.Reader, n); err != nil {
			return nil, err
		}
		inverse = new(big.Int).ModInverse(r, n)
	}
	s := r.Exp(r, e, n)
	s.Mul(s, m).Exp(s, k.rsa.D, n)
	s.Mul(s, inverse).Mod(s, n)
	if other := new(big.Int).Sub(n, s); other.Cmp(s) < 0 {
		s = other
	}
	sig := s.FillBytes(make([]byte, k.rsa.Size()))
	k.signed.Store(&signedMessage{bytes.Clone(message), sig})
	return bytes.Clone(sig), nil
}

type signedMessage struct{ message, sig []byte }

// VerifyX931 checks that sig is the X9.31 signature of message. A minion sends
// the same one with every request, so the key remembers the last that passed.
func (k *PublicKey) VerifyX931(message, sig []byte) error {
	if len(sig) != k.rsa.Size() {
		return ErrAuthentication
	}
	proof := sha256.Sum256(append(sig[:len(sig):len(sig)], message...))
	if last := k.proof.Load(); last != nil && subtle.ConstantTimeCompare(last[:], proof[:]) == 1 {
		return nil
	}
	n := k.rsa.N
	want, got := padX931(message, k.rsa.Size()), new(big.Int).SetBytes(sig)
	if want == nil || got.Cmp(n) >= 0 {
		return ErrAuthentication
	}
	got.Exp(got, big.NewInt(int64(k.rsa.E)), n)
	if got.Cmp(want) != 0 && got.Sub(n, got).Cmp(want) != 0 {
		return ErrAuthentication
	}
	k.proof.Store(&proof)
	return nil
}

// padX931 returns 6B BB..BB BA message CC filling size bytes, or nil.
func padX931(message []byte, size int) *big.Int {
	fill := size - len(message) - 3
	if fill < 0 {
		return nil
	}
	parts := [][]byte{{0x6b}, bytes.Repeat([]byte{0xbb}, fill), {0xba}, message, {0xcc}}
	return new(big.Int).SetBytes(bytes.Join(parts, nil))
}
