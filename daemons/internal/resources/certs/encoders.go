package certs

import (
	"cmp"
	"crypto/sha1"
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

func basicConstraints(s setting, _ *draft) ([]byte, error) {
	fields := value.NewMap()
	for key, v := range s.fields.All() {
		fields.Set(strings.ToLower(value.Str(key)), v)
	}
	isCA, pathLen := strings.EqualFold(value.Str(fields.Get("ca")), "true"), fields.Get("pathlen")
	switch {
	case !fields.Has("ca"):
		return nil, module.Invalidf("Undefined required key for basicConstraints: 'ca'")
	case !isCA && pathLen != nil:
		return nil, module.Invalidf("path_length must be None when ca is False")
	case !isCA:
		return sequence(), nil
	case pathLen == nil:
		return sequence(encoded(true)), nil
	}
	length, err := encodeCount("pathlen", pathLen)
	return sequence(encoded(true), length), err
}

func keyUsages() []string {
	return []string{
		"digitalSignature", "nonRepudiation", "keyEncipherment", "dataEncipherment", "keyAgreement",
		"keyCertSign", "cRLSign", "encipherOnly", "decipherOnly",
	}
}

// keyUsage searches for each name, as trees separate them with spaces too.
func keyUsage(s setting, _ *draft) ([]byte, error) {
	text := fmt.Sprint(s.items)
	has := func(usage string) bool { return strings.Contains(text, usage) }
	if !slices.ContainsFunc(keyUsages(), has) {
		return nil, errEmptyExtension
	}
	if (has("encipherOnly") || has("decipherOnly")) && !has("keyAgreement") {
		return nil, module.Invalidf("encipherOnly and decipherOnly need keyAgreement")
	}
	return namedBits(keyUsages(), has), nil
}

func purposes() oidNames {
	const kp, microsoft = "1.3.6.1.5.5.7.3.", "1.3.6.1.4.1.311."
	return oidNames{
		{"serverAuth", kp + "1"}, {"clientAuth", kp + "2"}, {"codeSigning", kp + "3"}, {"emailProtection", kp + "4"},
		{"timeStamping", kp + "8"}, {"OCSPSigning", kp + "9"}, {"ipsecIKE", kp + "17"}, {"pkInitKDC", "1.3.6.1.5.2.3.5"},
		{"msSmartcardLogin", microsoft + "20.2.2"}, {"msCodeInd", microsoft + "2.1.21"}, {"msCodeCom", microsoft + "2.1.22"},
		{"msCTLSign", microsoft + "10.3.1"}, {"msEFS", microsoft + "10.3.4"},
	}
}

func extendedKeyUsage(s setting, _ *draft) ([]byte, error) {
	return sequenceOf(s.items, func(item any) ([]byte, error) { return purposes().encode(value.Str(item)) })
}

// keyID is the first method of RFC 5280, 4.2.1.2.
func keyID(publicKey []byte) []byte {
	bits := nth(members(publicKey), 1).Bytes
	sum := sha1.Sum(bits[min(1, len(bits)):])
	return sum[:]
}

func subjectKeyID(s setting, d *draft) ([]byte, error) {
	if len(s.items) == 1 && s.items[0] == "hash" {
		return element(tagOctets, keyID(d.publicKey)), nil
	}
	id, err := parseColonHex(fmt.Sprint(s.items...))
	if err != nil || len(id) == 0 {
		return nil, module.Invalidf("subjectKeyIdentifier must be hash, or an identifier in hexadecimal")
	}
	return element(tagOctets, id), nil
}

func authorityKeyID(s setting, d *draft) ([]byte, error) {
	id, issuer, serial := keyID(d.publicKey), d.subject, d.serial
	if ca := d.issuer; ca != nil {
		if id, issuer, serial = ca.SubjectKeyId, ca.RawIssuer, ca.SerialNumber; len(id) == 0 {
			id = keyID(ca.RawSubjectPublicKeyInfo)
		}
	}
	var parts [][]byte
	if s.fields.Has("keyid") {
		parts = append(parts, element(tagContext, id))
	}
	if s.fields.Get("issuer") == "always" || s.fields.Has("issuer") && parts == nil {
		parts = append(parts, element(tagContextual+1, element(tagContextual+nameDirectory, issuer)), retagged(tagContext+2, encoded(serial)))
	}
	if parts == nil {
		return nil, errEmptyExtension
	}
	return sequence(parts...), nil
}

func subjectAltName(s setting, _ *draft) ([]byte, error) { return sequenceOf(s.items, generalNames) }

func issuerAltName(s setting, d *draft) ([]byte, error) {
	return sequenceOf(s.items, func(item any) ([]byte, error) {
		if m, _ := item.(*value.Map); item != "issuer:copy" && m.Get("issuer") != "copy" {
			return generalNames(item)
		}
		if d.issuer != nil {
			if e, ok := findExtension(d.issuer.Extensions, oidSubjectAltName); ok {
				return first(e.Value).Bytes, nil
			}
		}
		return nil, module.Failf("issuer:copy needs a signing_cert with a subjectAltName")
	})
}

func accessMethods() oidNames {
	return oidNames{{"OCSP", "1.3.6.1.5.5.7.48.1"}, {"caIssuers", "1.3.6.1.5.5.7.48.2"}, {"caRepository", "1.3.6.1.5.5.7.48.5"}}
}

func infoAccess(s setting, _ *draft) ([]byte, error) {
	return sequenceOf(s.items, func(item any) ([]byte, error) {
		m, ok := item.(*value.Map)
		if !ok {
			method, location := cutTrimmed(value.Str(item), ";")
			m = value.NewMap(method, location)
		}
		return encodeEach(m.Keys(), func(method any) ([]byte, error) {
			oid, badOID := accessMethods().encode(value.Str(method))
			location, err := generalNames(m.Get(method))
			return sequence(oid, location), cmp.Or(badOID, err)
		})
	})
}

func revocationReasons() []string {
	return []string{
		"unused", "keyCompromise", "cACompromise", "affiliationChanged", "superseded", "cessationOfOperation",
		"certificateHold", "privilegeWithdrawn", "aACompromise",
	}
}

func distributionPoints(s setting, _ *draft) ([]byte, error) {
	return sequenceOf(s.items, distributionPoint)
}

func distributionPoint(item any) ([]byte, error) {
	m, ok := item.(*value.Map)
	if !ok {
		m = value.NewMap("fullname", item)
	}
	full, badName := encodeEach(listOf(m.Get("fullname")), generalNames)
	issuer, badIssuer := encodeEach(listOf(m.Get("crlissuer")), generalNames)
	if err := cmp.Or(badName, badIssuer); err != nil {
		return nil, err
	}
	var parts [][]byte
	switch {
	case m.Bool("relativename"): // crypto/x509 would not read the certificate
		return nil, module.Invalidf("A distribution point's relativename is not supported by Brine")
	case full != nil:
		parts = append(parts, element(tagContextual, element(tagContextual, full)))
	case issuer == nil:
		return nil, module.Invalidf("A distribution point needs fullname or crlissuer")
	}
	reasons := listOf(m.Get("reasons"))
	for _, reason := range reasons {
		if !slices.Contains(revocationReasons()[1:], value.Str(reason)) {
			return nil, module.Invalidf("%s is not a reason for revocation", value.Repr(reason))
		}
	}
	if len(reasons) > 0 {
		bits := namedBits(revocationReasons(), func(reason string) bool { return slices.Contains(reasons, any(reason)) })
		parts = append(parts, retagged(tagContext+1, bits))
	}
	if issuer != nil {
		parts = append(parts, element(tagContextual+2, issuer))
	}
	return sequence(parts...), nil
}

func certificatePolicies(s setting, _ *draft) ([]byte, error) {
	return sequenceOf(s.fields.Keys(), func(policy any) ([]byte, error) {
		oid, err := oidNames{}.encode(value.Str(policy))
		if err != nil || !s.isMap || !value.Truthy(s.fields.Get(policy)) {
			return sequence(oid), err
		}
		qualifiers, err := sequenceOf(listOf(s.fields.Get(policy)), policyQualifier)
		return sequence(oid, qualifiers), err
	})
}

func policyQualifier(item any) ([]byte, error) {
	kind := func(n int) []byte { return encoded(asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 2, n}) }
	m, ok := item.(*value.Map)
	if !ok {
		return sequence(kind(1), element(tagIA5, []byte(value.Str(item)))), nil
	}
	if !m.Bool("noticeNumbers") {
		return nil, module.Invalidf("A user notice in certificatePolicies needs noticeNumbers")
	}
	numbers, err := sequenceOf(listOf(m.Get("noticeNumbers")), func(n any) ([]byte, error) { return encodeCount("A notice number", n) })
	notice := sequence(element(tagUTF8, []byte(m.Text("organization"))), numbers)
	if m.Get("text") != nil {
		notice = append(notice, element(tagUTF8, []byte(m.Text("text")))...)
	}
	return sequence(kind(2), sequence(notice)), err
}

func policyConstraints(s setting, _ *draft) ([]byte, error) {
	var der []byte
	for tag, key := range []string{"requireExplicitPolicy", "inhibitPolicyMapping"} {
		if s.fields.Has(key) {
			n, err := encodeCount(key, s.fields.Get(key))
			if err != nil {
				return nil, err
			}
			der = append(der, retagged(tagContext+tag, n)...)
		}
	}
	if der == nil {
		return nil, errEmptyExtension
	}
	return sequence(der), nil
}

func inhibitAnyPolicy(s setting, _ *draft) ([]byte, error) {
	if s.isMap || len(s.items) != 1 {
		return encodeCount("inhibitAnyPolicy", s.fields.Get("value"))
	}
	return encodeCount("inhibitAnyPolicy", s.items[0])
}

func nameConstraints(s setting, _ *draft) ([]byte, error) {
	var der []byte
	for tag, scope := range []string{"permitted", "excluded"} {
		names := listOf(s.fields.Get(scope))
		for _, item := range s.items {
			if in, name := cutTrimmed(value.Str(item), ";"); in == scope {
				names = append(names, name)
			}
		}
		subtrees, err := encodeEach(names, func(name any) ([]byte, error) {
			base, err := generalNames(name)
			return sequence(base), err
		})
		if err != nil {
			return nil, err
		}
		if subtrees != nil {
			der = append(der, element(tagContextual+tag, subtrees)...)
		}
	}
	if der == nil {
		return nil, errEmptyExtension
	}
	return sequence(der), nil
}

func noCheck(setting, *draft) ([]byte, error) { return element(tagNull), nil }

func tlsFeatures() *value.Map { return value.NewMap("status_request", 5, "status_request_v2", 17) }

func tlsFeature(s setting, _ *draft) ([]byte, error) {
	return sequenceOf(s.items, func(item any) ([]byte, error) {
		if n := tlsFeatures().Int(value.Str(item)); n != 0 {
			return encoded(n), nil
		}
		return nil, module.Invalidf("%s is not a TLS feature", value.Repr(item))
	})
}
