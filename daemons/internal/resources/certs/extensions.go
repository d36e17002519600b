package certs

import (
	"bytes"
	"cmp"
	"crypto/x509/pkix"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

var errEmptyExtension = errors.New("it is empty")

// extensionKind is an extension that an argument can ask for.
type extensionKind struct {
	name     string // of the argument
	longName string // OpenSSL's, which the old module takes
	reported string // in changes, if that is not name
	oid      string
	byIssuer bool // it has no place in a signing request
	encode   func(setting, *draft) ([]byte, error)
	describe func(der []byte) *value.Map
}

// extensionKinds are in the order that they have in a certificate.
func extensionKinds() []extensionKind {
	return []extensionKind{
		{"basicConstraints", "X509v3 Basic Constraints", "", "2.5.29.19", false, basicConstraints, describeBasicConstraints},
		{"keyUsage", "X509v3 Key Usage", "", "2.5.29.15", false, keyUsage, describeKeyUsage},
		{"extendedKeyUsage", "X509v3 Extended Key Usage", "", "2.5.29.37", false, extendedKeyUsage, describeExtendedKeyUsage},
		{"subjectKeyIdentifier", "X509v3 Subject Key Identifier", "", "2.5.29.14", false, subjectKeyID, describeSubjectKeyID},
		{"authorityKeyIdentifier", "X509v3 Authority Key Identifier", "", "2.5.29.35", true, authorityKeyID, describeAuthorityKeyID},
		{"issuerAltName", "X509v3 Issuer Alternative Name", "", "2.5.29.18", true, issuerAltName, describeAltName},
		{"authorityInfoAccess", "Authority Information Access", "", "1.3.6.1.5.5.7.1.1", true, infoAccess, describeInfoAccess},
		{"subjectAltName", "X509v3 Subject Alternative Name", "", oidSubjectAltName, false, subjectAltName, describeAltName},
		{"crlDistributionPoints", "X509v3 CRL Distribution Points", "cRLDistributionPoints", "2.5.29.31", true, distributionPoints, describeDistributionPoints},
		{"certificatePolicies", "X509v3 Certificate Policies", "", "2.5.29.32", false, certificatePolicies, describePolicies},
		{"policyConstraints", "X509v3 Policy Constraints", "", "2.5.29.36", false, policyConstraints, describePolicyConstraints},
		{"inhibitAnyPolicy", "X509v3 Inhibit Any Policy", "", "2.5.29.54", false, inhibitAnyPolicy, describeInhibitAnyPolicy},
		{"nameConstraints", "X509v3 Name Constraints", "", "2.5.29.30", false, nameConstraints, describeNameConstraints},
		{"noCheck", "OCSP No Check", "OCSPNoCheck", "1.3.6.1.5.5.7.48.1.5", false, noCheck, describeNoCheck},
		{"tlsfeature", "TLS Feature", "TLSFeature", "1.3.6.1.5.5.7.1.24", false, tlsFeature, describeTLSFeature},
	}
}

const oidSubjectAltName = "2.5.29.17"

func findExtension(all []pkix.Extension, oid string) (pkix.Extension, bool) {
	if i := slices.IndexFunc(all, func(e pkix.Extension) bool { return e.Id.String() == oid }); i >= 0 {
		return all[i], true
	}
	return pkix.Extension{}, false
}

// setting is an extension's argument, in any of its forms.
type setting struct {
	critical bool
	items    []any      // of a list, or of text between its commas
	fields   *value.Map // of a dictionary, or the items that are "key:value"
	isMap    bool
}

func parseSetting(v any) setting {
	if m, ok := v.(*value.Map); ok {
		s := setting{critical: m.Bool("critical"), fields: m.Copy(), isMap: true}
		s.fields.Delete("critical")
		for key, field := range s.fields.All() {
			s.items = append(s.items, value.NewMap(key, field))
		}
		return s
	}
	s := setting{fields: value.NewMap()}
	items, isList := value.Items(v)
	if isList {
		s.critical = slices.Contains(items, "critical")
	} else {
		var text string
		text, s.critical = strings.CutPrefix(value.Str(v), "critical")
		for word := range strings.SplitSeq(text, ",") {
			items = append(items, strings.TrimSpace(word))
		}
	}
	for _, item := range items {
		if item == "critical" || item == "" {
			continue
		}
		s.items = append(s.items, item)
		if word, ok := item.(string); ok {
			s.fields.Set(cutTrimmed(word, ":"))
		}
	}
	return s
}

// build is encode with the rules for the critical flag.
func (k extensionKind) build(v any, d *draft) (pkix.Extension, error) {
	s := parseSetting(v)
	switch m, _ := v.(*value.Map); k.name {
	case "subjectKeyIdentifier", "authorityKeyIdentifier":
		if s.critical {
			return pkix.Extension{}, module.Invalidf("%s must be marked as non-critical", k.name)
		}
	case "authorityInfoAccess":
		s.critical = false
	case "nameConstraints", "policyConstraints", "inhibitAnyPolicy":
		// Salt goes by the key alone, and both must issue the same certificate.
		s.critical = s.critical || m.Has("critical") || k.name == "nameConstraints" && hasWord(v, "critical")
	}
	der, err := k.encode(s, d)
	if errors.Is(err, errEmptyExtension) {
		err = module.Invalidf("%s needs at least one definition", k.name)
	}
	oid, badOID := oidNames{}.parse(k.oid)
	return pkix.Extension{Id: oid, Critical: s.critical, Value: der}, cmp.Or(err, badOID)
}

func hasWord(v any, word string) bool {
	text, _ := v.(string)
	return strings.Contains(text, word)
}

// extensionChanges returns nil if there are none.
func extensionChanges(have, want []pkix.Extension) *value.Map {
	names := oidNames{{"cRLNumber", "2.5.29.20"}}
	for _, k := range extensionKinds() {
		names = append(names, [2]string{cmp.Or(k.reported, k.name), k.oid})
	}
	var added, changed, removed []string
	for _, e := range want {
		if old, ok := findExtension(have, e.Id.String()); !ok {
			added = append(added, names.name(e.Id.String()))
		} else if old.Critical != e.Critical || !bytes.Equal(old.Value, e.Value) {
			changed = append(changed, names.name(e.Id.String()))
		}
	}
	for _, e := range have {
		if _, ok := findExtension(want, e.Id.String()); !ok {
			removed = append(removed, names.name(e.Id.String()))
		}
	}
	return listChanges(added, changed, removed)
}

func listChanges(added, changed, removed []string) *value.Map {
	if len(added)+len(changed)+len(removed) == 0 {
		return nil
	}
	return value.NewMap("added", added, "changed", changed, "removed", removed)
}

func listOf(v any) []any {
	if items, ok := value.Items(v); ok || v == nil {
		return items
	}
	return []any{v}
}

func encodeCount(what string, v any) ([]byte, error) {
	n, err := strconv.ParseUint(value.Str(v), 10, 31)
	if err != nil {
		return nil, module.Invalidf("%s must be a non-negative integer, not %s", what, value.Repr(v))
	}
	return encoded(int(n)), nil
}
