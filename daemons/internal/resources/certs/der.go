package certs

import (
	"crypto/x509"
	"encoding/asn1"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
)

// The tags of DER. A context tag's number is added to the last two.
const (
	tagOctets     = 0x04
	tagNull       = 0x05
	tagUTF8       = 0x0c
	tagIA5        = 0x16
	tagSequence   = 0x30
	tagContext    = 0x80
	tagContextual = 0xa0 // and constructed
)

// element encodes one element whose content is the parts, joined.
func element(tag int, parts ...[]byte) []byte {
	return encoded(asn1.RawValue{Class: tag >> 6, IsCompound: tag&0x20 != 0, Tag: tag & 0x1f, Bytes: slices.Concat(parts...)})
}

func sequence(parts ...[]byte) []byte { return element(tagSequence, parts...) }

// encoded takes only values that always have an encoding.
func encoded(v any) []byte {
	der, err := asn1.Marshal(v)
	if err != nil {
		panic(err)
	}
	return der
}

// retagged gives an element an implicit tag.
func retagged(tag int, der []byte) []byte { return element(tag, first(der).Bytes) }

// elements splits der, and stops at what is malformed.
func elements(der []byte) (all []asn1.RawValue) {
	for len(der) > 0 {
		var v asn1.RawValue
		var err error
		if der, err = asn1.Unmarshal(der, &v); err != nil {
			break
		}
		all = append(all, v)
	}
	return all
}

func first(der []byte) asn1.RawValue { return nth(elements(der), 0) }

func nth(all []asn1.RawValue, i int) asn1.RawValue {
	if i < len(all) {
		return all[i]
	}
	return asn1.RawValue{}
}

// members returns what the one element in der holds.
func members(der []byte) []asn1.RawValue { return elements(first(der).Bytes) }

// tagged returns the content of the element with a context tag, or nil.
func tagged(all []asn1.RawValue, tag int) []byte {
	for _, v := range all {
		if v.Class == asn1.ClassContextSpecific && v.Tag == tag {
			return v.Bytes
		}
	}
	return nil
}

// namedBits encodes the set of those names for which has is true.
func namedBits(names []string, has func(string) bool) []byte {
	var bits asn1.BitString
	for i, name := range names {
		if has(name) {
			bits.Bytes = append(bits.Bytes, make([]byte, i/8+1-len(bits.Bytes))...)
			bits.Bytes[i/8] |= 0x80 >> (i % 8)
			bits.BitLength = i + 1
		}
	}
	return encoded(bits)
}

// hasBit reads the content of a bit string.
func hasBit(content []byte, i int) bool {
	return 1+i/8 < len(content) && content[1+i/8]&(0x80>>(i%8)) != 0
}

// oidNames pairs names with dotted identifiers.
type oidNames [][2]string

// parse takes a name or a dotted identifier.
func (names oidNames) parse(text string) (asn1.ObjectIdentifier, error) {
	dotted := text
	for _, pair := range names {
		if pair[0] == text {
			dotted = pair[1]
		}
	}
	var oid asn1.ObjectIdentifier
	for part := range strings.SplitSeq(dotted, ".") {
		n, err := strconv.ParseUint(part, 10, 31)
		if err != nil {
			return nil, module.Failf("Invalid oid: %s", text)
		}
		oid = append(oid, int(n))
	}
	if _, err := asn1.Marshal(oid); err != nil {
		return nil, module.Failf("Invalid oid: %s", text)
	}
	return oid, nil
}

func (names oidNames) encode(text string) ([]byte, error) {
	oid, err := names.parse(text)
	if err != nil {
		return nil, err
	}
	return encoded(oid), nil
}

func (names oidNames) name(dotted string) string {
	for _, pair := range names {
		if pair[1] == dotted {
			return pair[0]
		}
	}
	return dotted
}

func dottedOID(v asn1.RawValue) string {
	var oid x509.OID
	if oid.UnmarshalBinary(v.Bytes) != nil {
		return hex.EncodeToString(v.Bytes)
	}
	return oid.String()
}

func colonHex(b []byte) string { return strings.ReplaceAll(fmt.Sprintf("% X", b), " ", ":") }

func parseColonHex(text string) ([]byte, error) {
	return hex.DecodeString(strings.ReplaceAll(text, ":", ""))
}

// encodeEach joins the encodings of items.
func encodeEach[T any](items []T, encode func(T) ([]byte, error)) ([]byte, error) {
	var all []byte
	for _, item := range items {
		der, err := encode(item)
		if err != nil {
			return nil, err
		}
		all = append(all, der...)
	}
	return all, nil
}

// sequenceOf is encodeEach for a sequence that may not be empty.
func sequenceOf[T any](items []T, encode func(T) ([]byte, error)) ([]byte, error) {
	if len(items) == 0 {
		return nil, errEmptyExtension
	}
	der, err := encodeEach(items, encode)
	return sequence(der), err
}
