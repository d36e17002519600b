package certs

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-ldap/ldap/v3"
	"golang.org/x/net/idna"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// subjectFields are the arguments that make a subject, in the order they get there.
func subjectFields() oidNames {
	return oidNames{
		{"C", "2.5.4.6"}, {"ST", "2.5.4.8"}, {"L", "2.5.4.7"}, {"STREET", "2.5.4.9"}, {"O", "2.5.4.10"}, {"OU", "2.5.4.11"},
		{"CN", "2.5.4.3"}, {"MAIL", "1.2.840.113549.1.9.1"}, {"SN", "2.5.4.4"}, {"GN", "2.5.4.42"},
		{"UID", "0.9.2342.19200300.100.1.1"}, {"SERIALNUMBER", "2.5.4.5"},
	}
}

// rfc4514Fields are those that have a name in a distinguished name's text.
func rfc4514Fields() oidNames {
	return append(subjectFields()[:7], [2]string{"UID", "0.9.2342.19200300.100.1.1"}, [2]string{"DC", "0.9.2342.19200300.100.1.25"})
}

func anyField() oidNames { return append(subjectFields(), rfc4514Fields()...) }

// attribute gives a field the string type that Salt does, since some verifiers
// compare names by their bytes.
func attribute(field, text string) (pkix.AttributeTypeAndValue, error) {
	oid, err := anyField().parse(field)
	if err != nil {
		return pkix.AttributeTypeAndValue{}, err
	}
	tag := asn1.TagUTF8String
	field = anyField().name(oid.String())
	switch field {
	case "C", "SERIALNUMBER", "2.5.4.46", "1.3.6.1.4.1.311.60.2.1.3":
		tag = asn1.TagPrintableString
	case "MAIL", "DC":
		tag = asn1.TagIA5String
	}
	switch length := utf8.RuneCountInString(text); {
	case field == "C" && length != 2:
		err = module.Invalidf("C must be a country code of two letters, not '%s'", text)
	case field == "CN" && (length == 0 || length > 64):
		err = module.Invalidf("CN must have from 1 to 64 characters, not %d", length)
	case strings.ContainsRune(text, 0), tag != asn1.TagUTF8String && !isASCII(text):
		err = module.Invalidf("%s cannot hold %q", field, text)
	}
	return pkix.AttributeTypeAndValue{Type: oid, Value: asn1.RawValue{Tag: tag, Bytes: []byte(text)}}, err
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

// encodeName takes RFC 4514 text, a list of its parts, or a dictionary of fields.
func encodeName(v any) ([]byte, error) {
	var name pkix.RDNSequence
	var err error
	switch v := v.(type) {
	case string:
		name, err = parseName(v)
		slices.Reverse(name)
	case *value.List:
		var parts []string
		for _, item := range v.Items {
			parts = append(parts, value.Str(item))
		}
		if name, err = parseName(strings.Join(parts, ",")); err == nil && len(name) != len(parts) {
			err = module.Invalidf("Specified string is not a Relative Distinguished Name, but a Distinguished Name.")
		}
	case *value.Map:
		name, err = nameOfFields(v)
	default:
		err = module.Invalidf("Need string, list or dict to parse distinguished names")
	}
	if err != nil {
		return nil, err
	}
	return asn1.Marshal(name)
}

func nameOfFields(fields *value.Map) (name pkix.RDNSequence, _ error) {
	for _, field := range subjectFields() {
		if v := fields.Get(field[0]); v != nil {
			attr, err := attribute(field[0], value.Str(v))
			if err != nil {
				return nil, err
			}
			name = append(name, pkix.RelativeDistinguishedNameSET{attr})
		}
	}
	return name, nil
}

// parseName returns the parts in the order written.
func parseName(text string) (pkix.RDNSequence, error) {
	dn, err := ldap.ParseDN(text)
	if err != nil {
		return nil, module.Failf("Failed parsing rfc4514 dirName string")
	}
	name := make(pkix.RDNSequence, len(dn.RDNs))
	for i, rdn := range dn.RDNs {
		for _, a := range rdn.Attributes {
			attr, err := attribute(a.Type, a.Value)
			if err != nil {
				return nil, err
			}
			name[i] = append(name[i], attr)
		}
	}
	return name, nil
}

// decodeName returns nothing for a name that is malformed.
func decodeName(der []byte) (name pkix.RDNSequence) {
	if _, err := asn1.Unmarshal(der, &name); err != nil {
		return nil
	}
	return name
}

// nameText returns RFC 4514 text, which is the same whatever the string types.
func nameText(der []byte) string {
	var parts []string
	for _, rdn := range slices.Backward(decodeName(der)) {
		var attrs []string
		for _, a := range rdn {
			attrs = append(attrs, rfc4514Fields().name(a.Type.String())+"="+escapeField(fmt.Sprint(a.Value)))
		}
		parts = append(parts, strings.Join(attrs, "+"))
	}
	return strings.Join(parts, ",")
}

func escapeField(text string) string {
	var b strings.Builder
	for i, r := range text {
		if strings.ContainsRune(`\"+,;<>`, r) || i == 0 && r == '#' || r == ' ' && (i == 0 || i == len(text)-1) {
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}

// nameFields returns the first value of each of the subjectFields.
func nameFields(der []byte) *value.Map {
	attrs, fields := slices.Concat(decodeName(der)...), value.NewMap()
	for _, field := range subjectFields() {
		if i := slices.IndexFunc(attrs, func(a pkix.AttributeTypeAndValue) bool { return a.Type.String() == field[1] }); i >= 0 {
			fields.Set(field[0], fmt.Sprint(attrs[i].Value))
		}
	}
	return fields
}

// The tags of the kinds of general name.
const (
	nameEmail     = 1
	nameDNS       = 2
	nameDirectory = 4
	nameURI       = 6
	nameIP        = 7
	nameRID       = 8
)

// generalNames encodes "kind:name", or each entry of {kind: name}.
func generalNames(item any) ([]byte, error) {
	if m, ok := item.(*value.Map); ok {
		return encodeEach(m.Keys(), func(kind any) ([]byte, error) { return generalName(value.Str(kind), m.Get(kind)) })
	}
	kind, name := cutTrimmed(value.Str(item), ":")
	return generalName(kind, name)
}

func cutTrimmed(text, separator string) (before, after string) {
	before, after, _ = strings.Cut(text, separator)
	return strings.TrimSpace(before), strings.TrimSpace(after)
}

func generalName(kind string, v any) ([]byte, error) {
	text := value.Str(v)
	switch kind = strings.ToLower(kind); kind {
	case "dns":
		return hostName(nameDNS, "", text, "")
	case "email":
		at := strings.LastIndex(text, "@") + 1
		return hostName(nameEmail, text[:at], text[at:], "")
	case "uri":
		if u, err := url.Parse(text); err == nil && !isASCII(u.Hostname()) {
			before, after, _ := strings.Cut(text, u.Hostname())
			return hostName(nameURI, before, u.Hostname(), after)
		}
		return asciiName(nameURI, text)
	case "ip", "ip address":
		address, err := addressBytes(text)
		return element(tagContext+nameIP, address), err
	case "rid":
		der, err := oidNames{}.encode(text)
		return retagged(tagContext+nameRID, der), err
	case "dirname":
		der, err := encodeName(v)
		return element(tagContextual+nameDirectory, der), err
	}
	return nil, module.Failf("GeneralName type %s is invalid", kind)
}

// hostName encodes a name of which one part is a host's, and may need Punycode.
func hostName(tag int, before, host, after string) ([]byte, error) {
	host, err := idna.Punycode.ToASCII(host)
	if err != nil || host == "" || strings.Contains(host, "..") || strings.ContainsAny(host, " ,:/") {
		return nil, module.Failf("%q is not a domain name", host)
	}
	return asciiName(tag, before+host+after)
}

func asciiName(tag int, text string) ([]byte, error) {
	if text == "" || !isASCII(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return nil, module.Failf("%q is not a name in printable ASCII", text)
	}
	return element(tagContext+tag, []byte(text)), nil
}

// addressBytes returns an address, followed by its mask if it is a network's.
func addressBytes(text string) ([]byte, error) {
	host, suffix, isNetwork := strings.Cut(text, "/")
	if address, err := netip.ParseAddr(host); err == nil {
		if !isNetwork {
			return address.AsSlice(), nil
		}
		if prefix, err := netip.ParsePrefix(text); err == nil {
			return append(address.AsSlice(), net.CIDRMask(prefix.Bits(), address.BitLen())...), nil
		}
		if mask, err := netip.ParseAddr(suffix); err == nil && mask.BitLen() == address.BitLen() {
			return append(address.AsSlice(), mask.AsSlice()...), nil
		}
	}
	return nil, module.Failf("Provided value %s does not seem to be an IP address or network range.", text)
}

func generalNameText(v asn1.RawValue) (kind, text string) {
	switch v.Tag {
	case nameEmail:
		return "mail", string(v.Bytes)
	case nameDNS:
		return "DNS", string(v.Bytes)
	case nameURI:
		return "URI", string(v.Bytes)
	case nameDirectory:
		return "dirName", nameText(v.Bytes)
	case nameRID:
		return "RID", dottedOID(v)
	case nameIP:
		if address, ok := netip.AddrFromSlice(v.Bytes); ok {
			return "IP", address.StringExpanded()
		}
		half := len(v.Bytes) / 2
		address, _ := netip.AddrFromSlice(v.Bytes[:half])
		ones, _ := net.IPMask(v.Bytes[half:]).Size()
		return "IP", fmt.Sprintf("%s/%d", address.StringExpanded(), ones)
	}
	return "otherName", colonHex(v.Bytes)
}

func generalNameTexts(names []asn1.RawValue) []string {
	texts := []string{}
	for _, v := range names {
		kind, text := generalNameText(v)
		texts = append(texts, kind+":"+text)
	}
	return texts
}
