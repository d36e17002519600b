package certs

import (
	"context"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/resources/files"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/state/statetest"
	"github.com/brine/brine/framing/value"
)

type host struct {
	*statetest.Host
	t *testing.T
}

// newHost has ca.key, ca.crt and host.key, and the signing policy web.
func newHost(t *testing.T) host {
	h := host{statetest.New(t, Functions(), append(States(), files.States()...)), t}
	h.call("create_private_key", "{algo: ec, path: $DIR/ca.key}")
	h.call("create_private_key", "{algo: ec, path: $DIR/host.key}")
	h.call("create_certificate", "{signing_private_key: $DIR/ca.key, CN: ca, basicConstraints: 'CA:true', path: $DIR/ca.crt}")
	h.Pillar.Set(policiesKey, h.Args(`{web: {minions: 'web*', signing_private_key: $DIR/ca.key, signing_private_key_passphrase: hush,
		signing_cert: $DIR/ca.crt, O: Fixed, basicConstraints: 'CA:false', days_valid: 100, copypath: $DIR, prepend_cn: true}}`))
	return h
}

func (h host) path(name string) string { return filepath.Join(h.Dir, name) }

func (h host) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h host) call(fun, args string) any {
	h.t.Helper()
	v, err := h.Call("x509."+fun, args)
	h.must(err)
	return v
}

func (h host) text(name string) string {
	h.t.Helper()
	data, err := os.ReadFile(h.path(name))
	h.must(err)
	return string(data)
}

func (h host) wantMode(name string, want fs.FileMode) {
	h.t.Helper()
	info, err := os.Stat(h.path(name))
	if h.must(err); info.Mode() != want {
		h.t.Errorf("%s has the mode %v, want %v", name, info.Mode(), want)
	}
}

func (h host) wantPair(key, cert string) {
	h.t.Helper()
	if h.call("verify_private_key", "{private_key: $DIR/"+key+", public_key: $DIR/"+cert+"}") != true {
		h.t.Errorf("%s is not for %s", cert, key)
	}
}

func (h host) wantFailure(fun, args, comment string) {
	h.t.Helper()
	if r := h.Apply("x509."+fun, args); r.Outcome != state.Failed || !strings.Contains(r.Comment, comment) {
		h.t.Errorf("%s gave %v, want a failure with %q", args, r.Fields(nil), comment)
	}
}

// request runs sign_remote_certificate as the job of a minion.
func (h host) request(id string, args ...any) *value.Map {
	r := h.Env.Funcs.Run(h.t.Context(), h.Env, "x509.sign_remote_certificate", args, value.NewMap("id", id))
	h.must(r.Err)
	return r.Return.(*value.Map)
}

// peerOf makes ca answer all that h publishes, and returns the publications.
func (h host) peerOf(ca host) *[]*value.Map {
	var sent []*value.Map
	h.Env.Master = func(_ context.Context, cmd string, load *value.Map) (any, error) {
		if cmd == "minion_pub" {
			sent = append(sent, load)
			return value.NewMap("jid", "1", "minions", []string{"ca"}), nil
		}
		return value.NewMap("ca", value.NewMap("ret", ca.request("web1", sent[len(sent)-1].List("arg")...))), nil
	}
	return &sent
}

func TestAKeyIsPrivateAndNeverLost(t *testing.T) {
	h := newHost(t)
	const key = "{name: $DIR/k, algo: ed25519"
	if h.Test("x509.private_key_managed", key+"}"); isFile(h.path("k")) {
		t.Fatal("a test run made a key")
	}
	h.Converge("x509.private_key_managed", key+"}")
	h.wantMode("k", 0o400)
	public, secret := h.call("get_public_key", "{key: $DIR/k}"), strings.Split(h.text("k"), "\n")[1]
	for _, args := range []string{", passphrase: a}", ", passphrase: a, encoding: der}"} {
		if r := h.Converge("x509.private_key_managed", key+args); strings.Contains(r.Fields(nil).String(), secret) {
			t.Errorf("the key is in %v", r.Fields(nil))
		}
	}
	h.wantFailure("private_key_managed", key+", passphrase: b}", "cannot decrypt")
	h.wantFailure("private_key_managed", key+"}", "is encrypted")
	if h.call("get_public_key", "{key: $DIR/k, passphrase: a}") != public {
		t.Error("the key was replaced")
	}
	h.Converge("x509.private_key_managed", key+", overwrite: true}")
	h.wantFailure("certificate_managed", "{name: $DIR/k, signing_private_key: $DIR/k, CN: a}", "holds a private key")

	h.Write(h.path("open"), "")
	h.call("write_pem", "{text: $DIR/k, path: $DIR/open}")
	h.Converge("x509.pem_managed", "{name: $DIR/copy, text: $DIR/k}")
	for _, name := range []string{"open", "copy", "ca.key"} {
		h.wantMode(name, 0o600)
	}
	if _, err := h.Call("x509.get_pem_entry", "{text: $DIR/k, pem_type: CERTIFICATE}"); err == nil || strings.Contains(err.Error(), "BEGIN") {
		t.Errorf("got %v", err)
	}
}

func TestACertificateIsRenewedForEachDifference(t *testing.T) {
	h := newHost(t)
	args := h.Args("{name: $DIR/c, signing_private_key: $DIR/ca.key, signing_cert: $DIR/ca.crt, private_key: $DIR/host.key, CN: a}")
	h.Converge("x509.certificate_managed", args.String())
	for _, step := range [][2]string{
		{"{CN: b}", "subject_name"}, {"{digest: sha512}", "digest"}, {"{private_key: $DIR/ca.key}", "private_key"},
		{"{subjectAltName: 'DNS:a'}", "extensions"}, {"{serial_number: 7}", "serial_number"},
		{"{days_remaining: 366, days_valid: 400}", "expiration"}, {"{encoding: der}", "encoding"},
	} {
		args.Update(h.Args(step[0]))
		if r := h.Converge("x509.certificate_managed", args.String()); r.Changes.Len() != 1 || !r.Changes.Has(step[1]) {
			t.Errorf("%s changed %v", step[0], r.Changes)
		}
	}
	before := h.text("c")
	args.Set("mode", 640)
	if h.Apply("x509.certificate_managed", args.String()); h.text("c") != before {
		t.Error("a new mode renewed it")
	}
	h.wantMode("c", 0o640)
}

func TestBadArgumentsLeaveTheCertificate(t *testing.T) {
	h := newHost(t)
	before := h.text("ca.crt")
	for args, comment := range map[string]string{
		"C: USA": "two letters", "subject: nonsense": "rfc4514", "keyUsage: none": "at least one", "digest: md5": "for digest",
		"extendedKeyUsage: web": "Invalid oid", `subjectAltName: "DNS:a\0b"`: "printable", "subjectAltName: a": "GeneralName",
		"basicConstraints: 'CA:true, pathlen:-1'": "non-negative", "serial_number: 0": "serial number", "days_valid: -1": "days_valid",
		"not_after: soon": "not_after", "encoding: pkcs12": "not supported", "signing_policy: none": "not defined",
		"signing_cert: $DIR/none": "does not exist", "signing_cert: $DIR/ca.crt": "needs public_key", "ca_server: ca": "signing_policy must",
	} {
		h.wantFailure("certificate_managed", "{name: $DIR/ca.crt, signing_private_key: $DIR/ca.key, "+args+"}", comment)
	}
	if h.text("ca.crt") != before {
		t.Error("it was replaced")
	}
}

func TestTheOldModulesArguments(t *testing.T) {
	h := newHost(t)
	key, err := loadKey(h.path("host.key"), "")
	h.must(err)
	der, err := x509.MarshalECPrivateKey(key.Signer.(*ecdsa.PrivateKey))
	h.must(err)
	block, err := x509.EncryptPEMBlock(rand.Reader, "EC PRIVATE KEY", der, []byte("a"), x509.PEMCipherAES128) //nolint:staticcheck // the old form
	h.must(err)
	h.Write(h.path("old.key"), string(pem.EncodeToMemory(block)))
	const common = ", version: 3, algorithm: sha384, Email: a@example.com, commonName: a, 'X509v3 Key Usage': cRLSign, authorityKeyIdentifier: 'keyid,issuer:always'}"
	for fun, args := range map[string]string{
		"certificate_managed": "{name: $DIR/c, public_key: $DIR/old.key, public_key_passphrase: a, signing_private_key: $DIR/ca.key, signing_cert: $DIR/ca.crt",
		"csr_managed":         "{name: $DIR/r, public_key: $DIR/host.key",
	} {
		if r := h.Converge("x509."+fun, args+common); r.Warnings != nil {
			t.Error(r.Warnings)
		}
	}
	h.wantPair("host.key", "c")
	h.wantPair("host.key", "r")
	got := h.call("read_certificate", "{certificate: $DIR/c}").(*value.Map)
	if got.Map("subject").Text("MAIL") != "a@example.com" || !got.Map("extensions").Has("keyUsage") || got.Text("signature_algorithm") != "ecdsa-with-SHA384" {
		t.Error(got)
	}
	if r := h.Converge("x509.certificate_managed", "{name: $DIR/self, signing_private_key: $DIR/ca.key, timeout: 3"+common); len(r.Warnings) != 1 {
		t.Errorf("the warnings are %v", r.Warnings)
	}
}

func TestAManagedKeyChangesOnlyWithItsCertificate(t *testing.T) {
	h := newHost(t)
	const args = "{name: $DIR/c, signing_private_key: $DIR/ca.key, signing_cert: $DIR/ca.crt, managed_private_key: {name: $DIR/k, algo: ec, new: true}, "
	h.Converge("x509.certificate_managed", args+"CN: a}")
	h.wantMode("k", 0o400)
	before := h.text("k")
	h.wantFailure("certificate_managed", args+"CN: b, not_after: soon}", "not_after")
	h.wantPair("k", "c")
	if h.Converge("x509.certificate_managed", args+"CN: b}"); h.text("k") == before {
		t.Error("the key was kept")
	}
	h.wantPair("k", "c")
}

func TestAPeerSignsOnceAndSeesNoSecret(t *testing.T) {
	h, ca := newHost(t), newHost(t)
	sent := h.peerOf(ca)
	const args = "{name: $DIR/c, ca_server: ca, signing_policy: web, private_key: $DIR/host.key, private_key_passphrase: hush, CN: "
	h.Converge("x509.certificate_managed", args+"a}")
	h.wantPair("host.key", "c")
	if r := h.Test("x509.certificate_managed", args+"b}"); !r.Changes.Has("subject_name") {
		t.Error(r.Fields(nil))
	}
	if copies, _ := filepath.Glob(ca.path("[ab]-*.crt")); len(copies) != 1 {
		t.Errorf("the authority signed %v", copies)
	}
	for _, seen := range []string{
		fmt.Sprint(*sent), ca.request("web1", "web", nil, true).String(), fmt.Sprint(h.call("get_signing_policy", "{signing_policy: web, ca_server: ca}")),
	} {
		if strings.Contains(seen, "hush") || strings.Contains(strings.ToLower(seen), "private") {
			t.Errorf("a secret is in %s", seen)
		}
	}
}

func TestThePolicyBindsTheRequester(t *testing.T) {
	h := newHost(t)
	public := h.call("get_public_key", "{key: $DIR/host.key}")
	request := h.Args(`{CN: ../a, O: Mine, subject: O=Mine, 'X509v3 Basic Constraints': 'CA:true', not_after: '2999-01-01 00:00:00',
		signing_private_key: $DIR/host.key, signing_cert: null, private_key: $DIR/ca.key, copypath: $DIR/none, path: $DIR/made}`)
	request.Set("public_key", public)
	cert, err := loadCertificate(h.request("web1", "web", request).Get("data"))
	h.must(err)
	if nameText(cert.RawSubject) != "CN=../a,O=Fixed" || cert.IsCA || cert.NotAfter.After(inDays(100)) || cert.Issuer.CommonName != "ca" ||
		string(toPEM(pemPublicKey, cert.RawSubjectPublicKeyInfo)) != public {
		t.Errorf("it signed %v", describeCertificate(cert))
	}
	if copies, _ := filepath.Glob(h.path(".._a-*.crt")); len(copies) != 1 || isFile(h.path("made")) {
		t.Errorf("the copies are %v", copies)
	}
	for _, c := range []struct{ id, policy, request, want string }{
		{"db1", "web", "{id: web1, __pub_id: web1}", "not permitted"},
		{"", "web", "{}", "could not be identified"},
		{"web1", "none", "{}", "must be specified and defined"},
		{"web1", "web", "{public_key: $DIR/ca.key}", "must be data"},
		{"web1", "web", "{csr: $DIR/ca.crt}", "must be data"},
		{"web1", "web", "{private_key: $DIR/ca.key}", "needs public_key"},
	} {
		if got := h.request(c.id, c.policy, h.Args(c.request)); got.Get("data") != nil || !strings.Contains(got.String(), c.want) {
			t.Errorf("%v got %v", c, got)
		}
	}
}

func TestTheMasterJudgesACompoundTarget(t *testing.T) {
	h := newHost(t)
	h.Pillar.Map(policiesKey).Map("web").Set("minions", "G@role:web")
	for verdict, permitted := range map[string]bool{"{res: web1}": true, "{res: false}": false, "{res: web2}": false, "{}": false} {
		h.Env.Master = func(context.Context, string, *value.Map) (any, error) { return h.Args(verdict), nil }
		if got := h.request("web1", "web", nil, true); got.Bool("data") != permitted {
			t.Errorf("%s gave %v", verdict, got)
		}
	}
}

func TestARevocationListCountsItsIssues(t *testing.T) {
	h := newHost(t)
	const args = "{name: $DIR/l, signing_private_key: $DIR/ca.key, signing_cert: $DIR/ca.crt, encoding: der, extensions: {cRLNumber: auto}, revoked: "
	h.Converge("x509.crl_managed", args+"[]}")
	h.Converge("x509.crl_managed", args+"[{serial_number: 1}, {serial_number: 2}]}")
	r := h.Converge("x509.crl_managed", args+"[{serial_number: 2, reason: superseded}, {serial_number: 3}]}")
	if want := h.Args("{revocations: {added: ['03'], changed: ['02'], removed: ['01']}}"); !value.Equal(r.Changes, want) {
		t.Errorf("the changes are %v", r.Changes)
	}
	h.wantFailure("crl_managed", args+"[{serial_number: 2, reason: none}]}", "not a reason")
	h.wantFailure("crl_managed", args+"[1]}", "Need serial_number")
	crl, err := x509.ParseRevocationList([]byte(h.text("l")))
	if h.must(err); crl.Number.Int64() != 3 || crl.RevokedCertificateEntries[0].ReasonCode != 4 {
		t.Errorf("got number %v with %v", crl.Number, crl.RevokedCertificateEntries)
	}
}

func TestAFileThatIsNoCertificateIsReplaced(t *testing.T) {
	h := newHost(t)
	h.Write(h.path("c"), "")
	if r := h.Converge("x509.certificate_managed", "{name: $DIR/c, signing_private_key: $DIR/ca.key, CN: a}"); !r.Changes.Has("replaced") {
		t.Errorf("the changes are %v", r.Changes)
	}
	h.wantPair("ca.key", "c")
}

func TestAPolicyWithholdsAnExtensionFromASigningRequest(t *testing.T) {
	for _, name := range []string{"subjectAltName", "X509v3 Subject Alternative Name"} {
		h := newHost(t)
		h.Pillar.Map(policiesKey).Map("web").Set(name, nil)
		csr := h.call("create_csr", "{private_key: $DIR/host.key, subjectAltName: 'DNS:a'}")
		cert, err := loadCertificate(h.request("web1", "web", value.NewMap("csr", csr, "CN", "a")).Get("data"))
		if h.must(err); cert.DNSNames != nil {
			t.Errorf("with %s: null it signed for %v", name, cert.DNSNames)
		}
	}
}

func TestOnlyAPolicyChoosesSHA1(t *testing.T) {
	h := newHost(t)
	request := value.NewMap("public_key", h.call("get_public_key", "{key: $DIR/host.key}"), "digest", "SHA1")
	if got := h.request("web1", "web", request); got.Bool("data") || !strings.Contains(got.String(), "sha1") {
		t.Errorf("it signed, or gave the errors %v", got.Get("errors"))
	}
	h.Pillar.Map(policiesKey).Map("web").Set("digest", "sha1")
	if got := h.request("web1", "web", request); !got.Bool("data") {
		t.Error(got)
	}
}

func TestAKeyInDERIsNotOverwritten(t *testing.T) {
	h := newHost(t)
	for _, passphrase := range []string{"''", "a"} {
		h.call("create_private_key", "{algo: ec, encoding: der, path: $DIR/k, passphrase: "+passphrase+"}")
		h.wantFailure("certificate_managed", "{name: $DIR/k, signing_private_key: $DIR/ca.key, CN: a}", "holds a private key")
	}
}
