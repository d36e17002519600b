// Package crypt implements the cryptography of Salt's protocol: RSA keys with
// OAEP, PKCS#1 v1.5 and X9.31 padding, and the AES-CBC with HMAC construction
// that carries every encrypted message. The protocol fixes these choices.
package crypt

import (
	"crypto"
	_ "crypto/md5" // the hashes that the tables below name
	_ "crypto/sha1"
	_ "crypto/sha256"
	_ "crypto/sha512"
	"errors"
	"fmt"
)

// Encryption names an RSA encryption scheme as peers spell it. The empty name
// is the default, [OAEPSHA1].
type Encryption string

// Signing names an RSA signature scheme as peers spell it. The empty name is
// the default, [PKCS1SHA1].
type Signing string

// The schemes that Salt's peers know.
const (
	OAEPSHA1    Encryption = "OAEP-SHA1"
	OAEPSHA224  Encryption = "OAEP-SHA224"
	PKCS1SHA1   Signing    = "PKCS1v15-SHA1"
	PKCS1SHA224 Signing    = "PKCS1v15-SHA224"
)

var (
	// ErrAlgorithm reports a scheme or hash that the protocol does not have.
	ErrAlgorithm = errors.New("unsupported algorithm")
	// ErrAuthentication reports a signature or MAC that does not verify.
	ErrAuthentication = errors.New("message authentication failed")
)

// Check returns an error wrapping [ErrAlgorithm] if the scheme is unknown.
func (e Encryption) Check() error {
	_, err := e.hash()
	return err
}

// Check returns an error wrapping [ErrAlgorithm] if the scheme is unknown.
func (s Signing) Check() error {
	_, err := s.hash()
	return err
}

func (e Encryption) hash() (crypto.Hash, error) {
	switch e {
	case OAEPSHA1, "":
		return crypto.SHA1, nil
	case OAEPSHA224:
		return crypto.SHA224, nil
	}
	return 0, fmt.Errorf("%w %.40q: use %s or %s", ErrAlgorithm, string(e), OAEPSHA1, OAEPSHA224)
}

func (s Signing) hash() (crypto.Hash, error) {
	switch s {
	case PKCS1SHA1, "":
		return crypto.SHA1, nil
	case PKCS1SHA224:
		return crypto.SHA224, nil
	}
	return 0, fmt.Errorf("%w %.40q: use %s or %s", ErrAlgorithm, string(s), PKCS1SHA1, PKCS1SHA224)
}

// Hash returns the hash that Salt's hash_type setting calls name.
func Hash(name string) (crypto.Hash, error) {
	switch name {
	case "md5":
		return crypto.MD5, nil
	case "sha1":
		return crypto.SHA1, nil
	case "sha224":
		return crypto.SHA224, nil
	case "sha256":
		return crypto.SHA256, nil
	case "sha384":
		return crypto.SHA384, nil
	case "sha512":
		return crypto.SHA512, nil
	}
	return 0, fmt.Errorf("%w %.40q: use md5, sha1, sha224, sha256, sha384 or sha512", ErrAlgorithm, name)
}

func digest(h crypto.Hash, data []byte) []byte {
	state := h.New()
	state.Write(data)
	return state.Sum(nil)
}
