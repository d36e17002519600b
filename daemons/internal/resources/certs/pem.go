package certs

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// The types of PEM block.
const (
	pemCertificate = "CERTIFICATE"
	pemRequest     = "CERTIFICATE REQUEST"
	pemPublicKey   = "PUBLIC KEY"
	pemPrivateKey  = "PRIVATE KEY"
	pemEncrypted   = "ENCRYPTED PRIVATE KEY"

	pemBegin = "-----BEGIN"
)

// maxSource bounds a file of keys or certificates.
const maxSource = 8 << 20

func isFile(v any) bool {
	path, _ := v.(string)
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// load reads an argument that is a file's path, or else what inline takes.
// Bytes are never a path.
func load(v any) ([]byte, error) {
	if isFile(v) {
		return hostfile.Read(value.Str(v), maxSource)
	}
	if path, _ := v.(string); filepath.IsAbs(path) && !strings.Contains(path, "\n") {
		return nil, module.Invalidf("The file %s does not exist", path)
	}
	return inline(v)
}

// inline reads bytes, or text in PEM, hexadecimal or base64.
func inline(v any) ([]byte, error) {
	switch v := v.(type) {
	case []byte:
		return v, nil
	case string:
		if strings.Contains(v, pemBegin) || strings.ContainsRune(v, 0) { // DER that a transport took for text
			return []byte(v), nil
		}
		if data, err := hex.DecodeString(v); err == nil {
			return data, nil
		}
		if data, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(v, "b64:")); err == nil {
			return data, nil
		}
	}
	return nil, module.Invalidf("Could not load provided source. You need to pass an existing file, (PEM|hex|base64)-encoded string or raw bytes.")
}

func toPEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

func encodingOf(data []byte) string {
	if bytes.Contains(data, []byte(pemBegin)) {
		return "pem"
	}
	return "der"
}

// encoding is an argument that names a file format.
type encoding string

// Coerce implements module.Coercer.
func (e *encoding) Coerce(v any) error {
	if *e = encoding(value.Str(v)); v == nil {
		*e = "pem"
	} else if v != "pem" && v != "der" {
		return fmt.Errorf("must be pem or der: %s is not supported by Brine", value.Repr(v))
	}
	return nil
}

func (e encoding) encode(kind string, der []byte) []byte {
	if e == "der" {
		return der
	}
	return toPEM(kind, der)
}

// blocks returns the PEM blocks whose type ends in kind, or else data as DER.
func blocks(data []byte, kind string) []*pem.Block {
	if encodingOf(data) == "der" {
		return []*pem.Block{{Bytes: data}}
	}
	return slices.DeleteFunc(pemEntries(data), func(b *pem.Block) bool { return !strings.HasSuffix(b.Type, kind) })
}

var pemPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`-----BEGIN ([0-9A-Z ]+)-----\s*(?:Proc-Type: 4,ENCRYPTED\s*DEK-Info: (DES[-A-Z3]+,[[:xdigit:]]{16}|[-A-Z0-9]+,[[:xdigit:]]{32}))?([^-]+)-----END ([0-9A-Z ]+)-----`)
})

// pemEntries also takes blocks whose line breaks were folded or escaped, as
// happens to those that a template puts in YAML.
func pemEntries(data []byte) (all []*pem.Block) {
	for _, m := range pemPattern().FindAllStringSubmatch(strings.ReplaceAll(string(data), `\n`, "\n"), -1) {
		body, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(m[3]), ""))
		if err != nil || m[1] != m[4] {
			continue
		}
		block := &pem.Block{Type: m[1], Bytes: body}
		if m[2] != "" {
			block.Headers = map[string]string{"Proc-Type": "4,ENCRYPTED", "DEK-Info": m[2]}
		}
		all = append(all, block)
	}
	return all
}

// pemEntry returns the first block whose type fits a regular expression. Its
// errors do not quote the text, which may be a key.
func pemEntry(source any, kind string) ([]byte, error) {
	data, err := load(source)
	if err != nil {
		return nil, err
	}
	pattern, err := regexp.Compile("^(?:" + cmp.Or(kind, ".*") + ")$")
	if err != nil {
		return nil, module.Invalidf("pem_type: %w", err)
	}
	for _, block := range pemEntries(data) {
		if pattern.MatchString(block.Type) {
			return pem.EncodeToMemory(block), nil
		}
	}
	if kind != "" {
		return nil, module.Invalidf("PEM does not contain a single entry of type %s", kind)
	}
	return nil, module.Invalidf("PEM text not valid")
}

func holdsKey(data []byte) bool {
	if encodingOf(data) == "pem" {
		return bytes.Contains(data, []byte(pemPrivateKey+"-----"))
	}
	_, err := loadKey(data, "")
	return err == nil || errors.Is(err, errNoPassphrase)
}

// closedToOthers reports whether a file exists that not everyone may read.
func closedToOthers(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&0o004 == 0
}

// save writes a file for an execution function. Only its owner may read a new
// one, or a secret that everyone could have.
func save(ctx context.Context, path string, content []byte, secret bool) error {
	attrs := hostfile.Same
	if !isFile(path) || secret && !closedToOthers(path) {
		attrs.Mode = 0o600
	}
	return hostfile.Write(ctx, path, attrs, content)
}

// loadChain returns one certificate or more.
func loadChain(source any) ([]*x509.Certificate, error) {
	data, err := load(source)
	if err != nil {
		return nil, err
	}
	var chain []*x509.Certificate
	for _, block := range blocks(data, pemCertificate) {
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, module.Invalidf("Could not load the certificate: %w", err)
		}
		chain = append(chain, cert)
	}
	if chain == nil {
		return nil, module.Invalidf("Could not load PEM-encoded certificate.")
	}
	return chain, nil
}

func loadCertificate(source any) (*x509.Certificate, error) {
	chain, err := loadChain(source)
	if err != nil {
		return nil, err
	}
	return chain[0], nil
}

func loadRequest(source any) (*x509.CertificateRequest, error) {
	data, err := load(source)
	if err != nil {
		return nil, err
	}
	found := blocks(data, pemRequest)
	if len(found) == 0 {
		return nil, module.Invalidf("Could not load PEM-encoded certificate signing request.")
	}
	csr, err := x509.ParseCertificateRequest(found[0].Bytes)
	if err != nil {
		return nil, module.Invalidf("Could not load the certificate signing request: %w", err)
	}
	return csr, nil
}
