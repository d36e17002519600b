package certs

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"math/big"
	"path/filepath"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// A draft is what a certificate or signing request should say. The same draft
// is signed and is compared with a file, so what was signed is left alone.
type draft struct {
	subject    []byte
	publicKey  []byte
	serial     *big.Int
	extensions []pkix.Extension
	issuer     *x509.Certificate // nil if it signs itself
	signer     privateKey        // lacking if another minion signs
}

// fill adds the subject and the extensions.
func (d *draft) fill(o order, forRequest bool) (err error) {
	var subject any = o.Map
	if o.Bool("subject") {
		subject = o.Get("subject")
	}
	if d.subject, err = encodeName(subject); err != nil {
		return err
	}
	for _, name := range []string{"nsComment", "nsCertType"} {
		if o.Get(name) != nil {
			return module.Invalidf("%s is currently not implemented.", name)
		}
	}
	for _, k := range extensionKinds() {
		if v := o.Get(k.name); v != nil && (!forRequest || !k.byIssuer) {
			e, err := k.build(v, d)
			if err != nil {
				return err
			}
			d.extensions = append(d.extensions, e)
		}
	}
	return nil
}

// adopt adds those extensions of a signing request that the order does not
// name. A policy withholds one by setting it to None.
func (d *draft) adopt(csr *x509.CertificateRequest, o order) {
	for _, k := range extensionKinds() {
		if e, asked := findExtension(csr.Extensions, k.oid); asked && !o.Has(k.name) && !k.byIssuer {
			d.extensions = append(d.extensions, e)
		}
	}
}

// draftCertificate needs no signing key for a remote order.
func draftCertificate(o order, remote bool) (d *draft, err error) {
	d = new(draft)
	if d.serial, err = o.serial(); err != nil {
		return nil, err
	}
	if err = d.loadAuthority(o, remote); err != nil {
		return nil, err
	}
	var csr *x509.CertificateRequest
	if d.issuer != nil || o.Bool("csr") {
		if d.publicKey, csr, err = o.subjectKey(); err != nil {
			return nil, err
		}
	}
	if d.issuer == nil {
		d.publicKey = d.signer.publicKey()
	}
	if err = d.fill(o, false); err == nil && csr != nil {
		d.adopt(csr, o)
	}
	return d, err
}

func (d *draft) loadAuthority(o order, remote bool) (err error) {
	if o.Bool("signing_cert") {
		if d.issuer, err = loadCertificate(o.Get("signing_cert")); err != nil {
			return err
		}
	}
	switch {
	case remote && d.issuer == nil:
		return module.Failf("The signing policy has no signing_cert")
	case remote:
		return nil
	case !o.Bool("signing_private_key"):
		return module.Invalidf("Creating a certificate locally at least requires a signing private key.")
	}
	if d.signer, err = o.key("signing_private_key"); err != nil {
		return err
	}
	if d.issuer != nil && !bytes.Equal(d.issuer.RawSubjectPublicKeyInfo, d.signer.publicKey()) {
		return module.Invalidf("Signing private key does not match the certificate's public key")
	}
	return nil
}

func (d *draft) issuerName() []byte {
	if d.issuer == nil {
		return d.subject
	}
	return d.issuer.RawSubject
}

// sign issues a certificate with a key of this host's.
func sign(ctx context.Context, o order) (*x509.Certificate, error) {
	d, err := draftCertificate(o, false)
	if err != nil {
		return nil, err
	}
	from, until, badDates := o.validity()
	algorithm, badDigest := o.algorithm(d.signer)
	key, badKey := x509.ParsePKIXPublicKey(d.publicKey)
	if err := cmp.Or(badDates, badDigest, badKey); err != nil {
		return nil, err
	}
	// Given no more than this of either, crypto/x509 adds no extension of its own.
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		SerialNumber: d.serial, RawSubject: d.subject, NotBefore: from, NotAfter: until, SignatureAlgorithm: algorithm, ExtraExtensions: d.extensions,
	}, &x509.Certificate{RawSubject: d.issuerName()}, key, d.signer.Signer)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil || !o.Bool("copypath") {
		return cert, err
	}
	name := cert.SerialNumber.Text(16) + ".crt"
	if cn := nameFields(cert.RawSubject).Text("CN"); cn != "" && o.Bool("prepend_cn") {
		name = strings.ReplaceAll(cn, "/", "_") + "-" + name
	}
	return cert, save(ctx, filepath.Join(o.text("copypath"), name), toPEM(pemCertificate, der), false)
}

func signedBy(cert *x509.Certificate, key crypto.PublicKey) bool {
	return (&x509.Certificate{PublicKey: key}).CheckSignature(cert.SignatureAlgorithm, cert.RawTBSCertificate, cert.Signature) == nil
}

// certificateChanges says how a certificate differs from an order, its dates aside.
func certificateChanges(cert *x509.Certificate, o order, remote bool) (*value.Map, error) {
	if o.Get("serial_number") == nil && cert.SerialNumber.Sign() > 0 && cert.SerialNumber.BitLen() <= 159 {
		o = order{o.Copy()}
		o.Set("serial_number", cert.SerialNumber) // which its own authorityKeyIdentifier may hold
	}
	d, err := draftCertificate(o, remote)
	if err != nil {
		return nil, err
	}
	changes := value.NewMap()
	if o.otherDigest(cert.SignatureAlgorithm) {
		changes.Set("digest", o.digest())
	}
	if serial := o.Get("serial_number"); serial != nil && d.serial.Cmp(cert.SerialNumber) != 0 {
		changes.Set("serial_number", serial)
	}
	if !bytes.Equal(d.publicKey, cert.RawSubjectPublicKeyInfo) {
		changes.Set("private_key", true)
	}
	if d.issuer != nil && !signedBy(cert, d.issuer.PublicKey) {
		changes.Set("signing_private_key", true)
	}
	compareNames(changes, "subject_name", cert.RawSubject, d.subject)
	compareNames(changes, "issuer_name", cert.RawIssuer, d.issuerName())
	if m := extensionChanges(cert.Extensions, d.extensions); m != nil {
		changes.Set("extensions", m)
	}
	return changes, nil
}

func compareNames(changes *value.Map, key string, have, want []byte) {
	if text := nameText(want); text != nameText(have) {
		changes.Set(key, text)
	}
}

func draftRequest(o order) (*draft, error) {
	key, err := o.key("private_key")
	if err != nil {
		return nil, err
	}
	d := &draft{signer: key, publicKey: key.publicKey()}
	return d, d.fill(o, true)
}

func signRequest(o order) ([]byte, error) {
	d, err := draftRequest(o)
	if err != nil {
		return nil, err
	}
	algorithm, err := o.algorithm(d.signer)
	if err != nil {
		return nil, err
	}
	template := &x509.CertificateRequest{RawSubject: d.subject, SignatureAlgorithm: algorithm, ExtraExtensions: d.extensions}
	return x509.CreateCertificateRequest(rand.Reader, template, d.signer.Signer)
}

func requestChanges(csr *x509.CertificateRequest, o order) (*value.Map, error) {
	d, err := draftRequest(o)
	if err != nil {
		return nil, err
	}
	changes := value.NewMap()
	if o.otherDigest(csr.SignatureAlgorithm) {
		changes.Set("digest", o.digest())
	}
	if !bytes.Equal(d.publicKey, csr.RawSubjectPublicKeyInfo) {
		changes.Set("private_key", true)
	}
	compareNames(changes, "subject_name", csr.RawSubject, d.subject)
	if m := extensionChanges(csr.Extensions, d.extensions); m != nil {
		changes.Set("extensions", m)
	}
	return changes, nil
}
