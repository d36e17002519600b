package crypt

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"slices"
)

// IVSize is how many bytes come before a sealed message's first block.
const IVSize = aes.BlockSize

const (
	aesKeySize = 24
	secretSize = aesKeySize + sha256.Size
)

// Secret is a symmetric key: AES-192 and an HMAC-SHA256 key. It is safe for
// concurrent use.
type Secret struct {
	raw   []byte
	block cipher.Block
}

// NewSecret returns a random key.
func NewSecret() *Secret {
	raw := make([]byte, secretSize)
	rand.Read(raw)
	return secretOf(raw)
}

// ParseSecret reads the form that [Secret.Text] writes.
func ParseSecret(text []byte) (*Secret, error) {
	raw, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil || len(raw) != secretSize {
		return nil, errors.New("symmetric key is not 56 bytes in base64")
	}
	return secretOf(raw), nil
}

func secretOf(raw []byte) *Secret {
	block, _ := aes.NewCipher(raw[:aesKeySize]) // fails only on a wrong length
	return &Secret{raw, block}
}

// Text returns the key's 76 base64 characters, the form that RSA wraps.
func (s *Secret) Text() []byte { return base64.StdEncoding.AppendEncode(nil, s.raw) }

// Equal reports, in constant time, whether other is the same key.
func (s *Secret) Equal(other *Secret) bool { return hmac.Equal(s.raw, other.raw) }

// Derive returns the key that belongs to label under s. It reveals nothing of
// s or of the keys of other labels.
func (s *Secret) Derive(label string) *Secret {
	raw, _ := hkdf.Expand(sha256.New, s.raw, label, secretSize) // fails only on a huge length
	return secretOf(raw)
}

// Seal joins the parts and returns IV | AES-CBC with PKCS#7 padding | HMAC.
func (s *Secret) Seal(parts ...[]byte) []byte {
	size := IVSize + aes.BlockSize + sha256.Size
	for _, p := range parts {
		size += len(p)
	}
	buf := make([]byte, IVSize, size)
	for _, p := range parts {
		buf = append(buf, p...)
	}
	return s.SealInPlace(buf, 0)
}

// SealInPlace is [Secret.Seal] without a copy. From start, buf holds [IVSize]
// spare bytes and then the message. It returns buf with their sealed form in
// their place, having appended to it.
func (s *Secret) SealInPlace(buf []byte, start int) []byte {
	pad := aes.BlockSize - (len(buf)-start)%aes.BlockSize
	buf = slices.Grow(buf, pad+sha256.Size)
	for range pad {
		buf = append(buf, byte(pad))
	}
	iv, body := buf[start:start+IVSize], buf[start+IVSize:]
	rand.Read(iv)
	cipher.NewCBCEncrypter(s.block, iv).CryptBlocks(body, body)
	return s.appendMAC(buf, buf[start:])
}

// Open reverses [Secret.Seal]. It decrypts nothing until the HMAC has verified,
// and returns [ErrAuthentication] for anything that s did not seal.
func (s *Secret) Open(sealed []byte) ([]byte, error) { return s.OpenInPlace(bytes.Clone(sealed)) }

// OpenInPlace is [Secret.Open] without a copy: the result overwrites sealed. What
// fails the HMAC is left as it was.
func (s *Secret) OpenInPlace(sealed []byte) ([]byte, error) {
	end := len(sealed) - sha256.Size
	if end < 2*aes.BlockSize || end%aes.BlockSize != 0 || !hmac.Equal(sealed[end:], s.appendMAC(nil, sealed[:end])) {
		return nil, ErrAuthentication
	}
	plain := sealed[aes.BlockSize:end]
	cipher.NewCBCDecrypter(s.block, sealed[:aes.BlockSize]).CryptBlocks(plain, plain)
	pad := int(plain[len(plain)-1])
	if pad == 0 || pad > aes.BlockSize {
		return nil, ErrAuthentication
	}
	return plain[:len(plain)-pad], nil
}

func (s *Secret) appendMAC(dst, data []byte) []byte {
	mac := hmac.New(sha256.New, s.raw[aesKeySize:])
	mac.Write(data)
	return mac.Sum(dst)
}
