package crypt

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
)

// Keys outside these sizes are refused. The upper bound caps the work that a
// stranger's key can demand.
const (
	minKeyBits = 1024
	maxKeyBits = 16384
)

// PublicKey is an RSA public key. It is safe for concurrent use.
type PublicKey struct {
	rsa   *rsa.PublicKey
	proof atomic.Pointer[[32]byte] // digest of the last X9.31 signature and message to verify
	text  atomic.Pointer[string]   // what PEM returns, once it has been asked
}

// PrivateKey is an RSA key pair. It is safe for concurrent use.
type PrivateKey struct {
	rsa    *rsa.PrivateKey
	public *PublicKey
	signed atomic.Pointer[signedMessage] // the last, with X9.31
}

// GenerateKey makes a key pair with a modulus of the given size.
func GenerateKey(bits int) (*PrivateKey, error) {
	if err := checkSize(bits); err != nil {
		return nil, err
	}
	key, err := rsa.GenerateKey(rand.Reader, bits)
	if err != nil {
		return nil, err
	}
	return &PrivateKey{rsa: key, public: &PublicKey{rsa: &key.PublicKey}}, nil
}

// ParsePrivateKey reads a PEM key in PKCS#1 or PKCS#8 form.
func ParsePrivateKey(text []byte) (*PrivateKey, error) {
	block, _ := pem.Decode(text)
	if block == nil {
		return nil, errors.New("not a PEM private key")
	}
	if block.Headers["DEK-Info"] != "" || block.Type == "ENCRYPTED PRIVATE KEY" {
		return nil, errors.New("private keys with a passphrase are not supported")
	}
	key, err := x509.ParsePKCS1PrivateKey(block.Bytes)
	if err != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		var ok bool
		if key, ok = parsed.(*rsa.PrivateKey); !ok {
			return nil, fmt.Errorf("not an RSA private key: %w", err)
		}
	}
	if err := checkSize(key.N.BitLen()); err != nil {
		return nil, err
	}
	return &PrivateKey{rsa: key, public: &PublicKey{rsa: &key.PublicKey}}, nil
}

// ParsePublicKey reads a PEM key in SPKI or PKCS#1 form.
func ParsePublicKey(text []byte) (*PublicKey, error) {
	block, _ := pem.Decode([]byte(strings.TrimSpace(string(text))))
	if block == nil {
		return nil, errors.New("not a PEM public key")
	}
	parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
	key, ok := parsed.(*rsa.PublicKey)
	if !ok {
		var err error
		if key, err = x509.ParsePKCS1PublicKey(block.Bytes); err != nil {
			return nil, errors.New("not an RSA public key")
		}
	}
	if key.N.Bit(0) == 0 || key.E < 3 || key.E%2 == 0 || key.E > 1<<31-1 {
		return nil, errors.New("RSA public key has an unusable modulus or exponent")
	}
	if err := checkSize(key.N.BitLen()); err != nil {
		return nil, err
	}
	return &PublicKey{rsa: key}, nil
}

func checkSize(bits int) error {
	if bits < minKeyBits || bits > maxKeyBits {
		return fmt.Errorf("RSA key of %d bits: want %d to %d", bits, minKeyBits, maxKeyBits)
	}
	return nil
}

// Public returns the public half of the pair.
func (k *PrivateKey) Public() *PublicKey { return k.public }

// PEM returns the key in PKCS#1 form, as Salt stores it.
func (k *PrivateKey) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(k.rsa)})
}

// Sign returns the PKCS#1 v1.5 signature of data.
func (k *PrivateKey) Sign(scheme Signing, data []byte) ([]byte, error) {
	h, err := scheme.hash()
	if err != nil {
		return nil, err
	}
	return rsa.SignPKCS1v15(nil, k.rsa, h, digest(h, data))
}

// Decrypt reverses [PublicKey.Encrypt].
func (k *PrivateKey) Decrypt(scheme Encryption, data []byte) ([]byte, error) {
	h, err := scheme.hash()
	if err != nil {
		return nil, err
	}
	return rsa.DecryptOAEP(h.New(), nil, k.rsa, data, nil)
}

// PEM returns the key in SPKI form as it travels: without a final newline.
func (k *PublicKey) PEM() string {
	if text := k.text.Load(); text != nil {
		return *text
	}
	der, _ := x509.MarshalPKIXPublicKey(k.rsa) // fails only for unknown key types
	text := strings.TrimSpace(string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})))
	k.text.Store(&text)
	return text
}

// Equal reports whether other is the same key. A nil key equals none.
func (k *PublicKey) Equal(other *PublicKey) bool {
	return k != nil && other != nil && k.rsa.Equal(other.rsa)
}

// Verify checks a signature made by [PrivateKey.Sign].
func (k *PublicKey) Verify(scheme Signing, data, sig []byte) error {
	h, err := scheme.hash()
	if err != nil {
		return err
	}
	if rsa.VerifyPKCS1v15(k.rsa, h, digest(h, data), sig) != nil {
		return ErrAuthentication
	}
	return nil
}

// Encrypt wraps a short secret with OAEP.
func (k *PublicKey) Encrypt(scheme Encryption, secret []byte) ([]byte, error) {
	h, err := scheme.hash()
	if err != nil {
		return nil, err
	}
	return rsa.EncryptOAEP(h.New(), rand.Reader, k.rsa, secret, nil)
}

// Fingerprint returns Salt's fingerprint of a PEM key: the hash of the lines
// between its first and last, in hex with a colon between bytes.
func Fingerprint(h crypto.Hash, pemText string) string {
	var lines []string
	for line := range strings.Lines(strings.ReplaceAll(pemText, "\r\n", "\n")) {
		if strings.TrimSpace(line) != "" {
			lines = append(lines, line)
		}
	}
	var inner string
	if len(lines) > 2 {
		inner = strings.Join(lines[1:len(lines)-1], "")
	}
	return strings.ReplaceAll(fmt.Sprintf("% x", digest(h, []byte(inner))), " ", ":")
}
