//go:build conformance

package eauth

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/framing/value"
)

// Like some directories, this one takes a DN with no password for an anonymous login.
const slapdConfig = `include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
allow bind_anon_dn
TLSCertificateFile DIR/cert
TLSCertificateKeyFile DIR/key
database ldif
suffix dc=test
directory DIR
`

const entries = `dn: dc=test|objectClass: domain|dc: test|
dn: cn=search,dc=test|objectClass: person|cn: search|sn: s|userPassword: search-pw|
dn: cn=ann,dc=test|objectClass: person|cn: ann|sn: twin|userPassword: pw|
dn: cn=o\,b (x),dc=test|objectClass: person|cn: o,b (x)|sn: twin|userPassword: pw|
dn: ou=Groups,dc=test|objectClass: organizationalUnit|ou: Groups|
dn: cn=ops,ou=Groups,dc=test|objectClass: posixGroup|cn: ops|gidNumber: 1|memberUid: ann|
dn: cn=admins,ou=Groups,dc=test|objectClass: groupOfNames|cn: admins|member: cn=ann,dc=test|member: cn=o\,b (x),dc=test|
`

func freeAddress(t *testing.T) string {
	ln := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer ln.Close()
	return ln.Addr().String()
}

func startSlapd(t *testing.T) (plain, secure string) {
	dir := t.TempDir()
	conf := write(t, dir, "slapd.conf", strings.ReplaceAll(slapdConfig, "DIR", dir))
	for _, argv := range [][]string{
		{"openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1",
			"-keyout", filepath.Join(dir, "key"), "-out", filepath.Join(dir, "cert")},
		{"/usr/sbin/slapadd", "-f", conf, "-l", write(t, dir, "entries", strings.ReplaceAll(entries, "|", "\n"))},
	} {
		if out, err := exec.CommandContext(t.Context(), argv[0], argv[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", argv[0], err, out)
		}
	}
	plain, secure = freeAddress(t), freeAddress(t)
	server := exec.CommandContext(t.Context(), "/usr/sbin/slapd", "-d", "0", "-f", conf, "-h", "ldap://"+plain+" ldaps://"+secure)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	for ; ctx.Err() == nil; sleep(ctx, 10*time.Millisecond) {
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", secure); err == nil {
			conn.Close()
			return "ldap://" + plain, "ldaps://" + secure
		}
	}
	t.Fatal("slapd did not start")
	return "", ""
}

func TestLDAPAgainstSlapd(t *testing.T) {
	plain, secure := startSlapd(t)
	const (
		direct   = "binddn: cn={{ username }},dc=test|"
		searcher = "binddn: cn=search,dc=test|bindpw: search-pw|"
		search   = searcher + "filter: cn={{ username }}|"
		active   = "activedirectory: true|accountattributename: cn|groupclass: groupOfNames"
		freeIPA  = "freeipa: true|groupattribute: member|group_basedn: dc=test|group_filter: (objectClass=groupOfNames)"
		denied   = "denied"
	)
	for _, c := range []struct{ uri, options, user, password, want string }{
		{plain, direct, "ann", "pw", "['ops']"},
		{plain, direct, "ann", "wrong", denied},
		{plain, direct, "ann", "", "empty password"},
		{plain, direct + "groupou: Absent", "o,b (x)", "pw", "[]"},
		{plain, search, "ann", "pw", "['ops']"},
		{plain, search, "ann", "search-pw", denied},
		{plain, search, "an*", "pw", denied},
		{plain, searcher + "filter: (sn={{username}})", "twin", "pw", denied},
		{plain, search + active, "o,b (x)", "pw", "['admins']"},
		{plain, search + freeIPA, "ann", "pw", "['admins']"},
		{plain, search + freeIPA, "search", "search-pw", "[]"},
		{"ldap://" + freeAddress(t) + " " + plain, direct, "ann", "pw", "['ops']"},
		{plain, direct + "starttls: true", "ann", "pw", "unknown authority"},
		{plain, direct + "starttls: true|no_verify: true", "ann", "pw", "['ops']"},
		{secure, direct, "ann", "pw", "unknown authority"},
		{secure, direct + "no_verify: true", "ann", "pw", "['ops']"},
	} {
		text := strings.ReplaceAll(strings.TrimSuffix(fmt.Sprintf("|uri: %s|basedn: dc=test|%s", c.uri, c.options), "|"), "|", "\nauth.ldap.")
		found, err := must(newLDAP(settings(t, text).MasterLDAP))(t.Context(), c.user, c.password)
		got := value.Repr(value.Of(found.groups))
		if errors.Is(err, errDenied) {
			got = denied
		} else if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
