package crypt

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func newKey(t *testing.T) *PrivateKey {
	t.Helper()
	key, err := GenerateKey(minKeyBits)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func TestSealedMessagesOpenOnlyUnchanged(t *testing.T) {
	key, other := NewSecret(), NewSecret()
	rapid.Check(t, func(t *rapid.T) {
		head, tail := rapid.SliceOf(rapid.Byte()).Draw(t, "head"), rapid.SliceOf(rapid.Byte()).Draw(t, "tail")
		sealed := key.Seal(head, tail)
		if got, err := key.Open(sealed); err != nil || !bytes.Equal(got, append(head, tail...)) {
			t.Fatalf("Open = %x, %v", got, err)
		}
		if _, err := other.Open(sealed); !errors.Is(err, ErrAuthentication) {
			t.Fatalf("another key: %v", err)
		}
		at := rapid.IntRange(0, len(sealed)-1).Draw(t, "at")
		if _, err := key.Open(sealed[:at]); !errors.Is(err, ErrAuthentication) {
			t.Fatalf("cut short: %v", err)
		}
		sealed[at] ^= 1
		if _, err := key.Open(sealed); !errors.Is(err, ErrAuthentication) {
			t.Fatalf("one bit changed: %v", err)
		}
	})
}

func TestSecretTextAndDerivation(t *testing.T) {
	key := NewSecret()
	again, err := ParseSecret(key.Text())
	if err != nil || !again.Equal(key) || len(key.Text()) != 76 {
		t.Fatalf("%s parsed as %v, %v", key.Text(), again, err)
	}
	if _, err := ParseSecret(key.Text()[:72]); err == nil {
		t.Error("a short key parsed")
	}
	if !key.Derive("a").Equal(again.Derive("a")) || key.Derive("a").Equal(key.Derive("b")) || key.Derive("a").Equal(NewSecret().Derive("a")) {
		t.Error("derived keys must depend on the root and the label, and on nothing else")
	}
}

func TestX931(t *testing.T) {
	key, other := newKey(t), newKey(t)
	rapid.Check(t, func(t *rapid.T) {
		message := rapid.SliceOfN(rapid.Byte(), 0, 64).Draw(t, "message")
		sig, err := key.SignX931(message)
		if err != nil {
			t.Fatal(err)
		}
		if s := new(big.Int).SetBytes(sig); s.Lsh(s, 1).Cmp(key.rsa.N) > 0 {
			t.Fatal("signature is not the smaller of s and n-s")
		}
		for range 2 { // the second time it is remembered
			if err := key.Public().VerifyX931(message, sig); err != nil {
				t.Fatal(err)
			}
		}
		if key.Public().VerifyX931(append(message, 'x'), sig) == nil || other.Public().VerifyX931(message, sig) == nil {
			t.Fatal("verified for another message or key")
		}
		sig[len(sig)-1] ^= 1
		if key.Public().VerifyX931(message, sig) == nil {
			t.Fatal("a changed signature verified")
		}
	})
	if _, err := key.SignX931(make([]byte, minKeyBits/8)); err == nil {
		t.Error("signed a message as long as the key")
	}
}

func TestSchemesDoNotMix(t *testing.T) {
	key, data := newKey(t), []byte("data")
	sig, _ := key.Sign(PKCS1SHA224, data)
	if key.Public().Verify(PKCS1SHA224, data, sig) != nil || !errors.Is(key.Public().Verify("", data, sig), ErrAuthentication) {
		t.Error("a signature must verify under its own scheme only")
	}
	wrapped, _ := key.Public().Encrypt(OAEPSHA224, data)
	if got, _ := key.Decrypt(OAEPSHA224, wrapped); !bytes.Equal(got, data) {
		t.Errorf("decrypted %q", got)
	}
	if _, err := key.Decrypt("", wrapped); err == nil {
		t.Error("decrypted under another scheme")
	}
	if !errors.Is(Signing("PKCS1v15-SHA256").Check(), ErrAlgorithm) || !errors.Is(Encryption("RSA").Check(), ErrAlgorithm) {
		t.Error("unknown schemes passed")
	}
}

func TestKeyFiles(t *testing.T) {
	key := newKey(t)
	pkcs8, _ := x509.MarshalPKCS8PrivateKey(key.rsa)
	for _, text := range [][]byte{key.PEM(), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: pkcs8})} {
		if got, err := ParsePrivateKey(text); err != nil || !got.Public().Equal(key.Public()) {
			t.Errorf("%.30s: %v", text, err)
		}
	}
	pub := key.Public().PEM()
	for _, text := range []string{pub, "\n " + pub + "\n\n", strings.ReplaceAll(pub, "\n", "\r\n")} {
		if got, err := ParsePublicKey([]byte(text)); err != nil || !got.Equal(key.Public()) {
			t.Errorf("%.30q: %v", text, err)
		}
	}
	ofSize := func(bits uint) string {
		n, _ := rand.Int(rand.Reader, big.NewInt(1<<30))
		n.SetBit(n, 0, 1).SetBit(n, int(bits-1), 1)
		return (&PublicKey{rsa: &rsa.PublicKey{N: n, E: 65537}}).PEM()
	}
	for text, ok := range map[string]bool{
		"": false, "garbage": false, string(key.PEM()): false,
		ofSize(minKeyBits - 1): false, ofSize(maxKeyBits): true, ofSize(maxKeyBits + 1): false,
	} {
		if _, err := ParsePublicKey([]byte(text)); (err == nil) != ok {
			t.Errorf("key of %d characters: %v", len(text), err)
		}
	}
	locked := pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY"})
	if _, err := ParsePrivateKey(locked); err == nil || !strings.Contains(err.Error(), "passphrase") {
		t.Errorf("key with a passphrase: %v", err)
	}
}
