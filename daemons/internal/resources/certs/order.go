package certs

import (
	"cmp"
	"crypto/rand"
	"crypto/x509"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// An order is all that is asked of a certificate or signing request, under the
// names of Salt's arguments. It is a dictionary because policies are, and
// because it travels to the signing minion as one.
type order struct{ *value.Map }

// newOrder copies arguments, giving each its short name.
func newOrder(args *value.Map) order {
	short := map[any]string{
		"commonName": "CN", "localityName": "L", "stateOrProvinceName": "ST", "organizationName": "O", "organizationUnitName": "OU",
		"organizationalUnitName": "OU", "givenName": "GN", "surname": "SN", "Email": "MAIL", "emailAddress": "MAIL",
		"serialNumber": "SERIALNUMBER", "issuserAltName": "issuerAltName",
	}
	for _, k := range extensionKinds() {
		short[k.longName] = k.name
	}
	o := order{value.NewMap()}
	for key, v := range args.All() {
		if name := cmp.Or(short[value.Str(key)], value.Str(key)); v != nil || !o.Has(name) {
			o.Set(name, v)
		}
	}
	return o
}

// text also takes a number or a date, into which YAML may have turned it.
func (o order) text(key string) string {
	if v := o.Get(key); v != nil {
		return value.Str(v)
	}
	return ""
}

func isSubjectField(key any) bool {
	return slices.ContainsFunc(subjectFields(), func(field [2]string) bool { return field[0] == key })
}

func isExtension(key any) bool {
	return slices.ContainsFunc(extensionKinds(), func(k extensionKind) bool { return k.name == key })
}

// under returns the order as a policy overrides it.
func (o order) under(policy order) order {
	merged := order{o.Copy()}
	// What the policy fixes must not be had under another name.
	if slices.ContainsFunc(policy.Keys(), isSubjectField) {
		merged.Delete("subject")
	}
	if policy.Has("days_valid") {
		merged.Delete("not_after")
	}
	asked := merged.Get("subject")
	merged.Update(policy.Map)
	switch asked := asked.(type) {
	case *value.Map:
		if fixed, ok := policy.Get("subject").(*value.Map); ok {
			both := asked.Copy()
			both.Update(fixed)
			merged.Set("subject", both)
		}
	case *value.List:
		if fixed, ok := policy.Get("subject").(*value.List); ok {
			merged.Set("subject", value.NewList(slices.Concat(fixed.Items, asked.Items)...))
		}
	}
	return merged
}

// subjectKey returns the public key to certify, and the signing request if there is one.
func (o order) subjectKey() (key []byte, csr *x509.CertificateRequest, err error) {
	if o.Bool("csr") {
		if csr, err = loadRequest(o.Get("csr")); err != nil {
			return nil, nil, err
		}
		if err := csr.CheckSignature(); err != nil {
			return nil, nil, module.Invalidf("The certificate signing request is not signed by its key: %w", err)
		}
	}
	switch {
	case o.Bool("private_key"):
		private, err := o.key("private_key")
		if err != nil {
			return nil, nil, err
		}
		return private.publicKey(), csr, nil
	case o.Bool("public_key"):
		key, err = loadPublicKey(o.Get("public_key"), o.text("public_key_passphrase"))
		return key, csr, err
	case csr != nil:
		return csr.RawSubjectPublicKeyInfo, csr, nil
	}
	return nil, nil, module.Invalidf("This certificate is not self-signed (signing_cert is set) and thus needs public_key, private_key or csr to derive public key to sign")
}

func (o order) key(name string) (privateKey, error) {
	return loadKey(o.Get(name), o.text(name+"_passphrase"))
}

func (o order) serial() (*big.Int, error) {
	n := new(big.Int)
	switch v := o.Get("serial_number").(type) {
	case nil:
		return rand.Int(rand.Reader, n.Lsh(big.NewInt(1), 159))
	case int64:
		n.SetInt64(v)
	case *big.Int:
		n.Set(v)
	case string:
		if b, err := parseColonHex(v); err == nil {
			n.SetBytes(b)
		}
	}
	if n.Sign() <= 0 || n.BitLen() > 159 {
		return nil, module.Failf("Could not parse serial number %s", o.text("serial_number"))
	}
	return n, nil
}

func (o order) validity() (from, until time.Time, err error) {
	days, err := strconv.ParseFloat(cmp.Or(o.text("days_valid"), "30"), 64)
	if err != nil || !(days >= 0 && days < 3e6) {
		return from, until, module.Invalidf("days_valid must be a number of days, not %s", o.text("days_valid"))
	}
	from, badStart := o.moment("not_before", time.Now())
	until, badEnd := o.moment("not_after", inDays(days))
	if err = cmp.Or(badStart, badEnd); err == nil && until.Before(from) {
		err = module.Invalidf("The certificate would expire before it became valid")
	}
	return from, until, err
}

// inDays counts in seconds, since a Duration ends after 292 years.
func inDays(days float64) time.Time {
	now := time.Now()
	return time.Unix(now.Unix()+int64(days*86400), int64(now.Nanosecond()))
}

func (o order) moment(key string, fallback time.Time) (time.Time, error) {
	if !o.Bool(key) {
		return fallback, nil
	}
	t, err := time.Parse(time.DateTime, o.text(key))
	if err != nil {
		return t, module.Invalidf("%s must be like 2030-12-31 23:59:59, not %s", key, o.text(key))
	}
	return t, nil
}

func (o order) digest() string { return strings.ToLower(cmp.Or(o.text("digest"), "sha256")) }

func (o order) algorithm(key privateKey) (x509.SignatureAlgorithm, error) {
	i := slices.Index([]string{"sha1", "sha256", "sha384", "sha512"}, o.digest())
	if i < 0 {
		return 0, module.Failf("Invalid value '%s' for digest. Valid: sha1, sha256, sha384, sha512", o.digest())
	}
	switch kind, _ := keyKind(key.Public()); kind {
	case "rsa":
		return []x509.SignatureAlgorithm{x509.SHA1WithRSA, x509.SHA256WithRSA, x509.SHA384WithRSA, x509.SHA512WithRSA}[i], nil
	case "ec":
		return []x509.SignatureAlgorithm{x509.ECDSAWithSHA1, x509.ECDSAWithSHA256, x509.ECDSAWithSHA384, x509.ECDSAWithSHA512}[i], nil
	}
	return x509.PureEd25519, nil
}

// digestOf returns nothing for an algorithm that has no choice of digest.
func digestOf(a x509.SignatureAlgorithm) string {
	for part := range strings.SplitSeq(strings.ToLower(a.String()), "-") {
		if strings.HasPrefix(part, "sha") || strings.HasPrefix(part, "md") {
			return part
		}
	}
	return ""
}

func (o order) otherDigest(a x509.SignatureAlgorithm) bool {
	return digestOf(a) != "" && digestOf(a) != o.digest()
}
