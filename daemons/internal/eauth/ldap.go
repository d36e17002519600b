package eauth

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-ldap/ldap/v3"

	"github.com/brine/brine/daemons/internal/config"
)

// ldapDialTimeout leaves time to try the next server.
const ldapDialTimeout = 5 * time.Second

var usernameSlot = regexp.MustCompile(`\{\{\s*username\s*\}\}`)

// directory opens one connection for each login.
type directory struct {
	config.MasterLDAP
	servers []*url.URL
}

func newLDAP(cfg config.MasterLDAP) (checker, error) {
	d := &directory{MasterLDAP: cfg}
	scheme := "ldap"
	if cfg.LDAPTLS {
		scheme = "ldaps"
	}
	only := scheme + "://" + net.JoinHostPort(cfg.LDAPServer, strconv.Itoa(cfg.LDAPPort))
	for uri := range strings.FieldsSeq(cmp.Or(strings.TrimSpace(cfg.LDAPURI), only)) {
		u, err := url.Parse(uri)
		switch {
		case err != nil || u.Hostname() == "" || u.Scheme != "ldap" && u.Scheme != "ldaps":
			return nil, errors.New("auth.ldap.uri must hold ldap:// or ldaps:// URIs")
		case cfg.LDAPStartTLS && u.Scheme == "ldaps":
			return nil, errors.New("auth.ldap.starttls cannot be used on a connection that already has TLS")
		case cfg.LDAPTLS && u.Scheme == "ldap":
			return nil, errors.New("auth.ldap.tls is set, but auth.ldap.uri is not ldaps://")
		}
		d.servers = append(d.servers, u)
	}
	return d.check, d.checkTemplates()
}

// checkTemplates makes sure that the user's name chooses the entry. Otherwise
// one entry's password would serve for every name.
func (d *directory) checkTemplates() (err error) {
	need := func(name, template string) {
		rest := usernameSlot.ReplaceAllString(template, "")
		if rest == template || strings.Contains(rest, "{{") || strings.Contains(rest, "{%") {
			err = errors.Join(err, fmt.Errorf("auth.ldap.%s must hold {{ username }}, and no other Jinja", name))
		}
	}
	if d.LDAPBindPassword == "" {
		need("binddn", d.LDAPBindDN)
	} else {
		need("filter", d.LDAPFilter)
	}
	if d.LDAPFreeIPA && d.LDAPGroupFilter == "" {
		err = errors.Join(err, errors.New("auth.ldap.freeipa needs auth.ldap.group_filter"))
	}
	return err
}

func (d *directory) check(ctx context.Context, user, password string) (account, error) {
	conn, release, err := d.connect(ctx)
	if err != nil {
		return account{}, err
	}
	defer release()
	dn := usernameSlot.ReplaceAllLiteralString(d.LDAPBindDN, ldap.EscapeDN(user))
	if d.LDAPBindPassword != "" {
		if dn, err = d.findUser(conn, user); err != nil {
			return account{}, err
		}
	}
	// Bind refuses an empty password, which a directory would take for an anonymous login.
	if err := conn.Bind(dn, password); ldap.IsErrorAnyOf(err, ldap.LDAPResultInvalidCredentials, ldap.LDAPResultInvalidDNSyntax) {
		return account{}, errDenied
	} else if err != nil {
		return account{}, err
	}
	if d.LDAPBindPassword != "" {
		if err := d.bindSearcher(conn); err != nil {
			return account{}, err
		}
	}
	groups, err := d.groups(conn, user)
	if err != nil {
		return account{}, fmt.Errorf("finding the user's groups: %w", err)
	}
	return account{groups: groups}, nil
}

// connect returns the first server that answers. The connection is cut when ctx ends.
func (d *directory) connect(ctx context.Context) (conn *ldap.Conn, release func(), err error) {
	for _, server := range d.servers {
		if conn, release, err = d.dial(ctx, server); err == nil {
			return conn, release, nil
		}
	}
	return nil, nil, fmt.Errorf("reaching the directory: %w", err)
}

func (d *directory) dial(ctx context.Context, server *url.URL) (*ldap.Conn, func(), error) {
	secure, port := server.Scheme == "ldaps", ldap.DefaultLdapPort
	settings := &tls.Config{ServerName: server.Hostname(), InsecureSkipVerify: d.LDAPNoVerify} // the site asked for it
	plain := &net.Dialer{Timeout: ldapDialTimeout}
	dial := plain.DialContext
	if secure {
		dial, port = (&tls.Dialer{NetDialer: plain, Config: settings}).DialContext, ldap.DefaultLdapsPort
	}
	raw, err := dial(ctx, "tcp", net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), port)))
	if err != nil {
		return nil, nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
	conn := ldap.NewConn(raw, secure)
	conn.Start()
	release := func() {
		_ = conn.Close()
		stop()
	}
	if d.LDAPStartTLS {
		if err := conn.StartTLS(settings); err != nil {
			release()
			return nil, nil, err
		}
	}
	return conn, release, nil
}

func (d *directory) bindSearcher(conn *ldap.Conn) error {
	if err := conn.Bind(d.LDAPBindDN, d.LDAPBindPassword); err != nil {
		return fmt.Errorf("binding as auth.ldap.binddn: %w", err)
	}
	return nil
}

func (d *directory) findUser(conn *ldap.Conn, user string) (dn string, err error) {
	if err := d.bindSearcher(conn); err != nil {
		return "", err
	}
	found, err := search(conn, d.LDAPBaseDN, d.LDAPScope, fillFilter(d.LDAPFilter, user), "cn")
	if err != nil {
		return "", fmt.Errorf("finding the user: %w", err)
	}
	if len(found) != 1 {
		return "", fmt.Errorf("%w (auth.ldap.filter finds %d entries)", errDenied, len(found))
	}
	return found[0].DN, nil
}

// fillFilter adds the outer brackets, which OpenLDAP lets a filter leave out.
func fillFilter(template, user string) string {
	filter := usernameSlot.ReplaceAllLiteralString(strings.TrimSpace(template), ldap.EscapeFilter(user))
	if !strings.HasPrefix(filter, "(") {
		return "(" + filter + ")"
	}
	return filter
}

// search follows no referral. A base that does not exist holds no entries.
func search(conn *ldap.Conn, base string, scope int, filter string, attributes ...string) ([]*ldap.Entry, error) {
	result, err := conn.Search(&ldap.SearchRequest{BaseDN: base, Scope: scope, Filter: filter, Attributes: attributes})
	if ldap.IsErrorWithCode(err, ldap.LDAPResultNoSuchObject) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return result.Entries, nil
}
