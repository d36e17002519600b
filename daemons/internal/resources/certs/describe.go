package certs

import (
	"cmp"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/brine/brine/framing/value"
)

func describeCertificate(cert *x509.Certificate) *value.Map {
	kind, size := keyKind(cert.PublicKey)
	sum1, sum256, sum5 := sha1.Sum(cert.Raw), sha256.Sum256(cert.Raw), md5.Sum(cert.Raw)
	m := value.NewMap("version", cert.Version, "key_size", size, "key_type", kind, "serial_number", serialText(cert.SerialNumber),
		"fingerprints", value.NewMap("sha1", colonHex(sum1[:]), "sha256", colonHex(sum256[:]), "md5", colonHex(sum5[:])))
	m.Update(describeName("subject", cert.RawSubject))
	m.Update(describeName("issuer", cert.RawIssuer))
	m.Update(value.NewMap("not_before", cert.NotBefore.Format(time.DateTime), "not_after", cert.NotAfter.Format(time.DateTime),
		"public_key", string(toPEM(pemPublicKey, cert.RawSubjectPublicKeyInfo)), "extensions", describeExtensions(cert.Extensions),
		"signature_algorithm", algorithmName(cert.SignatureAlgorithm)))
	return m
}

func describeRequest(csr *x509.CertificateRequest) *value.Map {
	kind, size := keyKind(csr.PublicKey)
	m := value.NewMap("key_size", size, "key_type", kind)
	m.Update(describeName("subject", csr.RawSubject))
	m.Update(value.NewMap("public_key_hash", colonHex(keyID(csr.RawSubjectPublicKeyInfo)), "extensions", describeExtensions(csr.Extensions)))
	return m
}

func serialText(n *big.Int) string { return cmp.Or(colonHex(n.Bytes()), "00") }

func describeName(role string, der []byte) *value.Map {
	sum := sha1.Sum(der)
	slices.Reverse(sum[:4])
	return value.NewMap(role, nameFields(der), role+"_hash", colonHex(sum[:4]), role+"_str", nameText(der))
}

func algorithmName(a x509.SignatureAlgorithm) string {
	switch digest := digestOf(a); {
	case a == x509.PureEd25519:
		return "ed25519"
	case strings.HasPrefix(a.String(), "ECDSA"):
		return "ecdsa-with-" + strings.ToUpper(digest)
	case strings.HasSuffix(a.String(), "-RSA"):
		return digest + "WithRSAEncryption"
	case strings.HasSuffix(a.String(), "PSS"):
		return "rsassaPss"
	}
	return a.String()
}

func describeExtensions(all []pkix.Extension) *value.Map {
	described := value.NewMap()
	for _, k := range extensionKinds() {
		if e, ok := findExtension(all, k.oid); ok {
			m := value.NewMap("critical", e.Critical)
			m.Update(k.describe(e.Value))
			described.Set(k.name, m)
		}
	}
	return described
}

// number reads the content of an integer, and gives None for none.
func number(content []byte) any {
	if len(content) == 0 {
		return nil
	}
	return new(big.Int).SetBytes(content).Int64()
}

// describeEach returns the value of an extension that is a list.
func describeEach(der []byte, describe func(asn1.RawValue) any) *value.Map {
	list := value.NewList()
	for _, v := range members(der) {
		list.Append(describe(v))
	}
	return value.NewMap("value", list)
}

func describeBasicConstraints(der []byte) *value.Map {
	m := value.NewMap("ca", false, "pathlen", nil)
	for _, v := range members(der) {
		if v.Tag == asn1.TagBoolean {
			m.Set("ca", value.Truthy(number(v.Bytes)))
		} else {
			m.Set("pathlen", number(v.Bytes))
		}
	}
	return m
}

func describeKeyUsage(der []byte) *value.Map {
	m := value.NewMap()
	for _, usage := range slices.Sorted(slices.Values(keyUsages())) {
		m.Set(usage, hasBit(first(der).Bytes, slices.Index(keyUsages(), usage)))
	}
	return m
}

func describeExtendedKeyUsage(der []byte) *value.Map {
	return describeEach(der, func(v asn1.RawValue) any { return purposes().name(dottedOID(v)) })
}

func describeSubjectKeyID(der []byte) *value.Map {
	return value.NewMap("value", colonHex(first(der).Bytes))
}

func describeAuthorityKeyID(der []byte) *value.Map {
	parts, m := members(der), value.NewMap("keyid", nil, "issuer", nil, "issuer_sn", nil)
	if id := tagged(parts, 0); id != nil {
		m.Set("keyid", colonHex(id))
	}
	if issuer := tagged(parts, 1); issuer != nil {
		m.Set("issuer", generalNameTexts(elements(issuer)))
		m.Set("issuer_sn", serialText(new(big.Int).SetBytes(tagged(parts, 2))))
	}
	return m
}

func describeAltName(der []byte) *value.Map {
	return value.NewMap("value", generalNameTexts(members(der)))
}

func describeInfoAccess(der []byte) *value.Map {
	return describeEach(der, func(v asn1.RawValue) any {
		parts := elements(v.Bytes)
		_, location := generalNameText(nth(parts, 1))
		return value.NewMap(accessMethods().name(dottedOID(nth(parts, 0))), location)
	})
}

func describeDistributionPoints(der []byte) *value.Map {
	return describeEach(der, func(v asn1.RawValue) any {
		parts := elements(v.Bytes)
		name, reasons := elements(tagged(parts, 0)), []string{}
		for i, reason := range revocationReasons() {
			if hasBit(tagged(parts, 1), i) {
				reasons = append(reasons, reason)
			}
		}
		slices.Sort(reasons)
		return value.NewMap("crlissuer", generalNameTexts(elements(tagged(parts, 2))), "fullname", generalNameTexts(elements(tagged(name, 0))),
			"reasons", reasons, "relativename", nil)
	})
}

func describePolicies(der []byte) *value.Map {
	return describeEach(der, func(v asn1.RawValue) any {
		parts := elements(v.Bytes)
		return value.NewMap(dottedOID(nth(parts, 0)), describeEach(nth(parts, 1).FullBytes, describeQualifier).Get("value"))
	})
}

func describeQualifier(v asn1.RawValue) any {
	qualifier := nth(elements(v.Bytes), 1)
	if !qualifier.IsCompound {
		return value.NewMap("practice_statement", string(qualifier.Bytes))
	}
	const organization = "organizataion" // as Salt spells it
	m := value.NewMap(organization, nil, "notice_numbers", nil, "explicit_text", nil)
	for _, part := range elements(qualifier.Bytes) {
		if !part.IsCompound {
			m.Set("explicit_text", string(part.Bytes))
			continue
		}
		reference := elements(part.Bytes)
		m.Set(organization, string(nth(reference, 0).Bytes))
		m.Set("notice_numbers", describeEach(nth(reference, 1).FullBytes, func(n asn1.RawValue) any { return number(n.Bytes) }).Get("value"))
	}
	return m
}

func describePolicyConstraints(der []byte) *value.Map {
	return value.NewMap("inhibitPolicyMapping", number(tagged(members(der), 1)), "requireExplicitPolicy", number(tagged(members(der), 0)))
}

func describeInhibitAnyPolicy(der []byte) *value.Map {
	return value.NewMap("value", number(first(der).Bytes))
}

func describeNameConstraints(der []byte) *value.Map {
	names := func(tag int) []string {
		var bases []asn1.RawValue
		for _, subtree := range elements(tagged(members(der), tag)) {
			bases = append(bases, first(subtree.Bytes))
		}
		return generalNameTexts(bases)
	}
	return value.NewMap("excluded", names(1), "permitted", names(0))
}

func describeNoCheck([]byte) *value.Map { return value.NewMap("value", true) }

func describeTLSFeature(der []byte) *value.Map {
	return describeEach(der, func(v asn1.RawValue) any {
		for name, n := range tlsFeatures().All() {
			if n == number(v.Bytes) {
				return name
			}
		}
		return number(v.Bytes)
	})
}
