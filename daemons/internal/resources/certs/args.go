package certs

import (
	"cmp"
	"context"
	"crypto/x509"
	"slices"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/framing/value"
)

// subjectArgs are common to certificates and signing requests.
type subjectArgs struct {
	PrivateKey any        `salt:"private_key" doc:"The subject's key: a path, or the key itself."`
	Passphrase any        `salt:"private_key_passphrase" doc:"Decrypts private_key."`
	Digest     string     `salt:"digest" default:"sha256" doc:"sha256, sha384, sha512 or sha1."`
	Encoding   encoding   `salt:"encoding" default:"pem" doc:"pem or der."`
	Subject    any        `salt:"subject" doc:"RFC 4514 text, a list of its parts, or a dictionary. Without it, keywords such as CN and O make the subject."`
	PublicKey  any        `salt:"public_key" doc:"The subject's public key, or anything that holds it."`
	PublicPass any        `salt:"public_key_passphrase" doc:"Decrypts a private key that is given as public_key."`
	Algorithm  string     `salt:"algorithm" doc:"The old name of digest."`
	Version    any        `salt:"version" doc:"Has no effect: certificates are of version 3."`
	Text       any        `salt:"text" doc:"Has no effect."`
	Keywords   *value.Map `salt:"kwargs,kwargs"`
}

func (a subjectArgs) order() order {
	o := newOrder(a.Keywords).wishes()
	o.Update(value.NewMap("private_key", a.PrivateKey, "private_key_passphrase", a.Passphrase, "digest", cmp.Or(a.Algorithm, a.Digest),
		"subject", a.Subject, "public_key", a.PublicKey, "public_key_passphrase", a.PublicPass))
	return o
}

// unread returns the keywords that are neither a field of the subject nor an extension.
func (a subjectArgs) unread() *value.Map {
	rest := newOrder(a.Keywords)
	for _, key := range rest.wishes().Keys() {
		rest.Delete(key)
	}
	return rest.Map
}

// requestOrder takes the key from public_key if need be, as the old module did.
func (a subjectArgs) requestOrder() (order, error) {
	o := a.order()
	if a.PrivateKey == nil {
		o.Update(value.NewMap("private_key", a.PublicKey, "private_key_passphrase", a.PublicPass))
	}
	if !o.Bool("private_key") {
		return o, module.Invalidf("A certificate signing request needs private_key")
	}
	return o, nil
}

type certificateArgs struct {
	authority
	subjectArgs
	AppendCerts any  `salt:"append_certs" doc:"Certificates that follow it in the file."`
	SigningKey  any  `salt:"signing_private_key" doc:"The key that signs."`
	SigningPass any  `salt:"signing_private_key_passphrase" doc:"Decrypts signing_private_key."`
	SigningCert any  `salt:"signing_cert" doc:"The issuer's certificate. Without it the certificate signs itself."`
	CSR         any  `salt:"csr" doc:"A signing request, which gives the public key and further extensions."`
	Serial      any  `salt:"serial_number" doc:"A number, or text in hexadecimal. By default it is random."`
	SerialBits  any  `salt:"serial_bits" doc:"Has no effect: a random serial number has 159 bits."`
	NotBefore   any  `salt:"not_before" doc:"When it becomes valid, in UTC, as in 2030-12-31 23:59:59."`
	NotAfter    any  `salt:"not_after" doc:"When it expires; this overrides days_valid."`
	DaysValid   any  `salt:"days_valid" doc:"For how long it is valid; 365 by default."`
	CopyPath    any  `salt:"copypath" doc:"A folder that gets a copy, named by its serial number."`
	PrependCN   bool `salt:"prepend_cn" default:"false" doc:"Begin the copy's name with the CN."`
	_           any  `salt:"pkcs12_passphrase,unsupported"`
	_           any  `salt:"pkcs12_encryption_compat,unsupported"`
	_           any  `salt:"pkcs12_friendlyname,unsupported"`
}

func (a certificateArgs) order() order {
	o := a.subjectArgs.order()
	o.Update(value.NewMap("signing_private_key", a.SigningKey, "signing_private_key_passphrase", a.SigningPass, "signing_cert", a.SigningCert,
		"csr", a.CSR, "serial_number", a.Serial, "not_before", a.NotBefore, "not_after", a.NotAfter, "days_valid", a.DaysValid,
		"copypath", a.CopyPath, "prepend_cn", a.PrependCN))
	if a.DaysValid == nil {
		o.Set("days_valid", 365)
	}
	return o
}

func (a certificateArgs) appended() (chain []*x509.Certificate, _ error) {
	for _, source := range listOf(a.AppendCerts) {
		if a.Encoding == "der" {
			return nil, module.Invalidf("Cannot encode a certificate chain in DER")
		}
		cert, err := loadCertificate(source)
		if err != nil {
			return nil, err
		}
		chain = append(chain, cert)
	}
	return chain, nil
}

// content returns a certificate's file. For nil it has the order signed.
func (a certificateArgs) content(ctx context.Context, env *modules.Env, o order, cert *x509.Certificate) ([]byte, error) {
	chain, err := a.appended()
	if err == nil && cert == nil {
		cert, err = a.issue(ctx, env, o)
	}
	if err != nil {
		return nil, err
	}
	content := a.Encoding.encode(pemCertificate, cert.Raw)
	for _, other := range chain {
		content = slices.Concat(content, []byte("\n"), toPEM(pemCertificate, other.Raw))
	}
	return content, nil
}
