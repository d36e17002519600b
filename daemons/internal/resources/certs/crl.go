package certs

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

const pemCRL = "X509 CRL"

// crlArgs describe a certificate revocation list.
type crlArgs struct {
	SigningKey     any                 `salt:"signing_private_key,required" doc:"The issuer's key."`
	Revoked        []any               `salt:"revoked,required" doc:"Dictionaries with certificate or serial_number, and perhaps not_after, revocation_date and reason."`
	SigningCert    any                 `salt:"signing_cert" doc:"The issuer's certificate."`
	SigningPass    any                 `salt:"signing_private_key_passphrase" doc:"Decrypts signing_private_key."`
	IncludeExpired bool                `salt:"include_expired" default:"false" doc:"List certificates that have expired as well."`
	DaysValid      module.Opt[float64] `salt:"days_valid" doc:"The days until the next list is due; 100 by default."`
	Digest         string              `salt:"digest" default:"sha256" doc:"sha256, sha384, sha512 or sha1."`
	Encoding       encoding            `salt:"encoding" default:"pem" doc:"pem or der."`
	Extensions     *value.Map          `salt:"extensions" doc:"authorityKeyIdentifier, authorityInfoAccess, issuerAltName, and cRLNumber, which may be auto."`
	Text           any                 `salt:"text" doc:"Has no effect."`
}

func (a crlArgs) order() order {
	return order{value.NewMap("signing_private_key", a.SigningKey, "signing_private_key_passphrase", a.SigningPass,
		"signing_cert", a.SigningCert, "digest", cmp.Or(a.Digest, "sha256"))}
}

type crlDraft struct {
	draft
	revoked []pkix.RevokedCertificate
}

// draft takes the number for which auto stands.
func (a crlArgs) draft(auto *big.Int) (*crlDraft, error) {
	if !value.Truthy(a.SigningCert) {
		return nil, module.Invalidf("A certificate revocation list needs signing_cert")
	}
	d := new(crlDraft)
	if err := d.loadAuthority(a.order(), false); err != nil {
		return nil, err
	}
	for _, item := range a.Revoked {
		entry, ends, err := revocation(item)
		if err != nil {
			return nil, err
		}
		if a.IncludeExpired || ends.IsZero() || ends.After(time.Now()) {
			d.revoked = append(d.revoked, entry)
		}
	}
	for name, v := range newOrder(a.Extensions).All() {
		e, err := d.extension(name, v, auto)
		if err != nil {
			return nil, err
		}
		d.extensions = append(d.extensions, e)
	}
	return d, nil
}

func (d *crlDraft) extension(name, v any, auto *big.Int) (pkix.Extension, error) {
	if name == "cRLNumber" {
		n, ok := new(big.Int).SetString(value.Str(v), 10)
		if v == "auto" {
			n = auto
		} else if !ok || n.Sign() < 0 {
			return pkix.Extension{}, module.Invalidf("cRLNumber must be a non-negative integer, or auto")
		}
		return pkix.Extension{Id: asn1.ObjectIdentifier{2, 5, 29, 20}, Value: encoded(n)}, nil
	}
	for _, k := range extensionKinds() {
		if k.name == name && k.byIssuer && name != "crlDistributionPoints" {
			return k.build(v, &d.draft)
		}
	}
	return pkix.Extension{}, module.Invalidf("The extension %s of a revocation list is not supported by Brine", value.Str(name))
}

// revocation reads an entry of revoked, and says when its certificate ends if that is known.
func revocation(item any) (entry pkix.RevokedCertificate, ends time.Time, err error) {
	m, _ := item.(*value.Map)
	o := order{value.NewMap()}
	if o.Update(m); m.Len() == 1 { // the old module has {label: [{key: value}, ...]}
		parts, _ := value.Items(m.Get(m.Keys()[0]))
		for _, part := range parts {
			fields, _ := part.(*value.Map)
			o.Update(fields)
		}
	}
	var badSerial, badEnd error
	switch {
	case o.Bool("certificate"):
		cert, err := loadCertificate(o.Get("certificate"))
		if err != nil {
			return entry, ends, err
		}
		entry.SerialNumber, ends = cert.SerialNumber, cert.NotAfter
	case o.Bool("serial_number"):
		entry.SerialNumber, badSerial = o.serial()
		ends, badEnd = o.moment("not_after", time.Time{})
	default:
		return entry, ends, module.Invalidf("Need serial_number or certificate")
	}
	date, badDate := o.moment("revocation_date", time.Now().UTC())
	entry.RevocationTime = date
	entry.Extensions, err = reasonExtension(o)
	return entry, ends, cmp.Or(badSerial, badEnd, badDate, err)
}

func reasonExtension(o order) ([]pkix.Extension, error) {
	reason := o.Get("reason")
	for name, v := range o.Map.Map("extensions").All() {
		if name != "CRLReason" {
			return nil, module.Invalidf("The extension %s of a revocation is not supported by Brine", value.Str(name))
		}
		reason = v
	}
	if reason == nil {
		return nil, nil
	}
	// The codes of RFC 5280, 5.3.1, which has none for 7.
	codes := slices.Concat([]string{"unspecified"}, revocationReasons()[1:7], []string{"", "removeFromCRL"}, revocationReasons()[7:])
	s := parseSetting(reason)
	code := slices.IndexFunc(codes, func(name string) bool { return name != "" && strings.EqualFold(name, fmt.Sprint(s.items...)) })
	if code < 0 {
		return nil, module.Invalidf("%s is not a reason for revocation", value.Repr(reason))
	}
	return []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 5, 29, 21}, Critical: s.critical, Value: encoded(asn1.Enumerated(code))}}, nil
}

// sign does not use x509.CreateRevocationList, which insists on extensions that Salt would remove.
func (a crlArgs) sign(auto *big.Int) ([]byte, error) {
	d, err := a.draft(auto)
	if err != nil {
		return nil, err
	}
	identifier, hash, err := crlAlgorithm(a.order(), d.signer)
	if err != nil {
		return nil, err
	}
	list, err := asn1.Marshal(struct {
		Version           int
		Algorithm, Issuer asn1.RawValue
		Issued, Next      time.Time
		Revoked           []pkix.RevokedCertificate `asn1:"optional"`
		Extensions        []pkix.Extension          `asn1:"tag:0,optional,explicit"`
	}{1, identifier, first(d.issuerName()), time.Now().UTC(), inDays(a.DaysValid.Or(100)).UTC(), d.revoked, d.extensions})
	if err != nil {
		return nil, err
	}
	signature, err := crypto.SignMessage(d.signer.Signer, rand.Reader, list, hash)
	der := sequence(list, identifier.FullBytes, encoded(asn1.BitString{Bytes: signature, BitLength: 8 * len(signature)}))
	return a.Encoding.encode(pemCRL, der), err
}

// crlAlgorithm takes the algorithm's identifier from an empty signing request,
// since crypto/x509 does not export its table of them.
func crlAlgorithm(o order, key privateKey) (identifier asn1.RawValue, hash crypto.Hash, err error) {
	algorithm, err := o.algorithm(key)
	if err != nil {
		return identifier, 0, err
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{SignatureAlgorithm: algorithm}, key.Signer)
	hashes := map[string]crypto.Hash{"sha1": crypto.SHA1, "sha256": crypto.SHA256, "sha384": crypto.SHA384, "sha512": crypto.SHA512}
	return nth(members(der), 1), hashes[digestOf(algorithm)], err
}

func createCRL(ctx context.Context, _ *modules.Env, a struct {
	crlArgs
	outputArgs
}) (any, error) {
	content, err := a.sign(big.NewInt(1))
	if err != nil {
		return nil, err
	}
	return a.deliver(ctx, content, false)
}

type crlStateArgs struct {
	pathArg
	crlArgs
	DaysRemaining module.Opt[float64] `salt:"days_remaining" doc:"Renew it when fewer days are left; 30 by default, and 0 for never."`
	fileArgs
}

func planCRL(ctx context.Context, c *state.Call, a crlStateArgs) (state.Plan, error) {
	return managedFile{a.fileArgs, a.Name, "certificate revocation list"}.plan(ctx, c, a.inspect)
}

func (a crlStateArgs) inspect(old []byte) (finding, error) {
	number := new(big.Int)
	f := finding{changes: value.NewMap("created", a.Name), content: func(context.Context) ([]byte, error) {
		return a.sign(new(big.Int).Add(number, big.NewInt(1)))
	}}
	if old == nil {
		return f, nil
	}
	if holdsKey(old) {
		return f, module.Failf("%s holds a private key, which a revocation list would overwrite", a.Name)
	}
	f.changes = value.NewMap("replaced", a.Name)
	for _, block := range blocks(old, pemCRL) {
		if crl, err := x509.ParseRevocationList(block.Bytes); err == nil {
			number, f.again = cmp.Or(crl.Number, number), true
			f.changes, err = a.changes(crl, encodingOf(old), number)
			return f, err
		}
	}
	return f, nil
}

func (a crlStateArgs) changes(crl *x509.RevocationList, format string, number *big.Int) (*value.Map, error) {
	d, err := a.draft(number)
	if err != nil {
		return nil, err
	}
	changes := value.NewMap()
	if a.order().otherDigest(crl.SignatureAlgorithm) {
		changes.Set("digest", a.Digest)
	}
	if format != string(a.Encoding) {
		changes.Set("encoding", string(a.Encoding))
	}
	if days := a.DaysRemaining.Or(30); days != 0 && crl.NextUpdate.Before(inDays(days)) {
		changes.Set("expiration", true)
	}
	compareNames(changes, "issuer_name", crl.RawIssuer, d.issuerName())
	if d.issuer.CheckSignature(crl.SignatureAlgorithm, crl.RawTBSRevocationList, crl.Signature) != nil {
		changes.Set("public_key", true)
	}
	if m := revocationChanges(crl.RevokedCertificateEntries, d.revoked); m != nil {
		changes.Set("revocations", m)
	}
	if m := extensionChanges(crl.Extensions, d.extensions); m != nil {
		changes.Set("extensions", m)
	}
	return changes, nil
}

// revocationChanges returns nil if there are none.
func revocationChanges(have []x509.RevocationListEntry, want []pkix.RevokedCertificate) *value.Map {
	listed, wanted := map[string][]pkix.Extension{}, map[string]bool{}
	for _, entry := range have {
		listed[serialText(entry.SerialNumber)] = entry.Extensions
	}
	var added, changed, removed []string
	for _, entry := range want {
		serial := serialText(entry.SerialNumber)
		wanted[serial] = true
		if extensions, ok := listed[serial]; !ok {
			added = append(added, serial)
		} else if extensionChanges(extensions, entry.Extensions) != nil {
			changed = append(changed, serial)
		}
	}
	for _, entry := range have {
		if serial := serialText(entry.SerialNumber); !wanted[serial] {
			removed = append(removed, serial)
		}
	}
	return listChanges(added, changed, removed)
}
