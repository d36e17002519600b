package certs

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/asn1"
	"errors"

	"github.com/youmark/pkcs8"

	"github.com/brine/brine/daemons/internal/module"
)

var (
	errNotAKey         = errors.New("Could not load the private key as PEM or DER")         //nolint:staticcheck // a state's comment
	errWrongPassphrase = errors.New("Bad decrypt - is the password correct?")               //nolint:staticcheck // a state's comment
	errNoPassphrase    = errors.New("Private key is encrypted. Please provide a password.") //nolint:staticcheck,revive // a state's comment
)

// privateKey is a key, and how it was stored.
type privateKey struct {
	crypto.Signer
	encrypted bool
}

func loadKey(source any, passphrase string) (privateKey, error) {
	data, err := load(source)
	if err != nil {
		return privateKey{}, err
	}
	found := blocks(data, pemPrivateKey)
	if len(found) == 0 {
		return privateKey{}, errNotAKey
	}
	block := found[0]
	parts := members(block.Bytes)
	wrapped := len(parts) == 2 && parts[0].Tag == asn1.TagSequence && parts[1].Tag == asn1.TagOctetString
	key := privateKey{encrypted: wrapped || block.Headers != nil}
	switch {
	case !key.encrypted:
		key.Signer, err = parseKey(block.Bytes)
		return key, err
	case passphrase == "":
		return key, errNoPassphrase
	case wrapped:
		key.Signer, err = unwrapKey(block.Bytes, passphrase)
		return key, err
	}
	der, err := x509.DecryptPEMBlock(block, []byte(passphrase)) //nolint:staticcheck // the old module wrote these
	if err == nil {
		key.Signer, err = parseKey(der)
	}
	if err != nil {
		return key, errWrongPassphrase
	}
	return key, nil
}

func unwrapKey(der []byte, passphrase string) (_ crypto.Signer, err error) {
	defer func() {
		if recover() != nil { // the library does not check the lengths that CBC needs
			err = errNotAKey
		}
	}()
	key, err := pkcs8.ParsePKCS8PrivateKey(der, []byte(passphrase))
	if signer, ok := key.(crypto.Signer); ok && err == nil {
		return signer, nil
	}
	return nil, errWrongPassphrase
}

func parseKey(der []byte) (crypto.Signer, error) {
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		if signer, ok := key.(crypto.Signer); ok {
			return signer, nil
		}
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	return nil, errNotAKey
}

// loadPublicKey takes a public or private key, a certificate or a signing
// request, and returns a SubjectPublicKeyInfo.
func loadPublicKey(source any, passphrase string) ([]byte, error) {
	data, err := load(source)
	if err != nil {
		return nil, err
	}
	for _, block := range blocks(data, pemPublicKey) {
		if key, err := x509.ParsePKIXPublicKey(block.Bytes); err == nil {
			return x509.MarshalPKIXPublicKey(key)
		}
		if key, err := x509.ParsePKCS1PublicKey(block.Bytes); err == nil {
			return x509.MarshalPKIXPublicKey(key)
		}
	}
	if cert, err := loadCertificate(data); err == nil {
		return cert.RawSubjectPublicKeyInfo, nil
	}
	if csr, err := loadRequest(data); err == nil {
		return csr.RawSubjectPublicKeyInfo, nil
	}
	key, err := loadKey(data, passphrase)
	if errors.Is(err, errNotAKey) {
		err = module.Failf("Could not load key as certificate, public key, private key or CSR")
	}
	if err != nil {
		return nil, err
	}
	return key.publicKey(), nil
}

func (k privateKey) publicKey() []byte {
	der, _ := x509.MarshalPKIXPublicKey(k.Public()) // every key that signs has this form
	return der
}

// keyKind gives None for what a key lacks.
func keyKind(key crypto.PublicKey) (algo, size any) {
	switch key := key.(type) {
	case *rsa.PublicKey:
		return "rsa", int64(key.N.BitLen())
	case *ecdsa.PublicKey:
		return "ec", int64(key.Params().BitSize)
	case ed25519.PublicKey:
		return "ed25519", nil
	}
	return nil, nil
}

// keyArgs describe a private key.
type keyArgs struct {
	Algo       string   `salt:"algo" default:"rsa" doc:"rsa, ec or ed25519."`
	KeySize    int64    `salt:"keysize" doc:"For rsa 2048 (the default), 3072 or 4096; for ec 256 (the default), 384 or 521."`
	Passphrase string   `salt:"passphrase" doc:"Encrypts the key."`
	Encoding   encoding `salt:"encoding" default:"pem" doc:"pem or der."`
	_          any      `salt:"pkcs12_encryption_compat,unsupported"`
	Bits       int64    `salt:"bits" doc:"The old name of keysize."`
	Cipher     any      `salt:"cipher" doc:"Has no effect: the cipher is AES-256-CBC."`
	Verbose    any      `salt:"verbose" doc:"Has no effect."`
	Text       any      `salt:"text" doc:"Has no effect."`
}

// size returns the size of the key in the form that keyKind does.
func (a keyArgs) size() (any, error) {
	size := cmp.Or(a.Bits, a.KeySize)
	switch {
	case a.Algo == "rsa":
		return cmp.Or(size, 2048), nil
	case a.Algo == "ec":
		return cmp.Or(size, 256), nil
	case a.Algo != "ed25519":
		return nil, module.Invalidf("Invalid algorithm specified for generating private key: %s. Valid: rsa, ec, ed25519", a.Algo)
	case size != 0:
		return nil, module.Invalidf("keysize is an invalid parameter for %s", a.Algo)
	}
	return nil, nil
}

func (a keyArgs) generate() (crypto.Signer, error) {
	size, err := a.size()
	if err != nil {
		return nil, err
	}
	switch bits, _ := size.(int64); a.Algo {
	case "rsa":
		if bits != 2048 && bits != 3072 && bits != 4096 {
			return nil, module.Invalidf("RSA key size must be either 2048, 3072 or 4096 bits.")
		}
		return rsa.GenerateKey(rand.Reader, int(bits))
	case "ec":
		for _, curve := range []elliptic.Curve{elliptic.P256(), elliptic.P384(), elliptic.P521()} {
			if curve.Params().BitSize == int(bits) {
				return ecdsa.GenerateKey(curve, rand.Reader)
			}
		}
		return nil, module.Invalidf("EC key size must be either 256, 384, 521 bits.")
	}
	_, key, err := ed25519.GenerateKey(rand.Reader)
	return key, err
}

// encode returns a key's file. For nil it makes a new key.
func (a keyArgs) encode(key crypto.Signer) (_ []byte, err error) {
	if key == nil {
		if key, err = a.generate(); err != nil {
			return nil, err
		}
	}
	der, err := pkcs8.MarshalPrivateKey(key, []byte(a.Passphrase), nil)
	if a.Passphrase != "" {
		return a.Encoding.encode(pemEncrypted, der), err
	}
	return a.Encoding.encode(pemPrivateKey, der), err
}
