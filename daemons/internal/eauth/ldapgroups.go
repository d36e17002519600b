package eauth

import (
	"fmt"
	"slices"

	"github.com/go-ldap/ldap/v3"
)

func (d *directory) groups(conn *ldap.Conn, user string) ([]string, error) {
	switch {
	case d.LDAPActiveDirectory:
		return d.activeDirectoryGroups(conn, user)
	case d.LDAPFreeIPA:
		return d.freeIPAGroups(conn, user)
	}
	return d.posixGroups(conn, user)
}

// posixGroups finds groups that list the user, and those that the user's own entry lists.
func (d *directory) posixGroups(conn *ldap.Conn, user string) (groups []string, err error) {
	base := d.LDAPBaseDN
	if d.LDAPGroupOU != "" {
		base = "ou=" + d.LDAPGroupOU + "," + base
	}
	found, err := search(conn, base, ldap.ScopeWholeSubtree, having(d.LDAPAccountAttribute, user, d.LDAPGroupClass),
		"cn", d.LDAPAccountAttribute, d.LDAPGroupAttribute)
	for _, entry := range found {
		if slices.Contains(entry.GetEqualFoldAttributeValues(d.LDAPAccountAttribute), user) {
			groups = append(groups, entry.GetEqualFoldAttributeValue("cn"))
		}
		if leafName(entry.DN) == user {
			for _, dn := range entry.GetEqualFoldAttributeValues(d.LDAPGroupAttribute) {
				groups = append(groups, leafName(dn))
			}
		}
	}
	return groups, err
}

func (d *directory) activeDirectoryGroups(conn *ldap.Conn, user string) (groups []string, err error) {
	people, err := search(conn, d.LDAPBaseDN, ldap.ScopeWholeSubtree, having(d.LDAPAccountAttribute, user, d.LDAPPersonType), "cn")
	if len(people) != 1 {
		return nil, err
	}
	found, err := search(conn, d.LDAPBaseDN, ldap.ScopeWholeSubtree, having("member", people[0].DN, d.LDAPGroupClass), "cn")
	for _, entry := range found {
		groups = append(groups, entry.GetEqualFoldAttributeValue("cn"))
	}
	return groups, err
}

func (d *directory) freeIPAGroups(conn *ldap.Conn, user string) (groups []string, err error) {
	found, err := search(conn, d.LDAPGroupBaseDN, ldap.ScopeWholeSubtree, fillFilter(d.LDAPGroupFilter, user), d.LDAPAccountAttribute, d.LDAPGroupAttribute)
	for _, entry := range found {
		members := slices.Concat(entry.GetEqualFoldAttributeValues(d.LDAPAccountAttribute), entry.GetEqualFoldAttributeValues(d.LDAPGroupAttribute))
		if slices.ContainsFunc(members, func(member string) bool { return leafName(member) == user }) {
			groups = append(groups, leafName(entry.DN))
		}
	}
	return groups, err
}

func having(attribute, text, class string) string {
	return fmt.Sprintf("(&(%s=%s)(objectClass=%s))", attribute, ldap.EscapeFilter(text), ldap.EscapeFilter(class))
}

// leafName returns the first value in a DN. Text that is no DN is its own name.
func leafName(text string) string {
	dn, err := ldap.ParseDN(text)
	if err != nil || len(dn.RDNs) == 0 || len(dn.RDNs[0].Attributes) == 0 {
		return text
	}
	return dn.RDNs[0].Attributes[0].Value
}
