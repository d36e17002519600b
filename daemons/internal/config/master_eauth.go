package config

import (
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/brine/brine/framing/value"
)

// MasterLogins says who may log in with a password, and what they may then do.
type MasterLogins struct {
	ExternalAuth            *value.Map    `salt:"external_auth" default:"{}" doc:"For each of pam, ldap, file, rest and sharedsecret, the grants of users and of groups (name%), and the backend's own options (^name)."`
	PermissiveACL           bool          `salt:"permissive_acl" default:"false" doc:"Give the grants under * also to users who have an entry of their own."`
	KeepACLInToken          bool          `salt:"keep_acl_in_token" default:"false" doc:"Keep with a token the grants that the rest backend gave at login."`
	TokenExpire             time.Duration `salt:"token_expire" default:"43200" min:"0.001" doc:"Time for which a token is valid."`
	TokenExpireUserOverride any           `salt:"token_expire_user_override" default:"false" doc:"Who may choose the lifetime of their token: true for all, or a list of users for each backend."`
	TokenFile               string        `salt:"token_file" default:"~/.salt_token" doc:"Where salt and salt-run keep the token that -T makes."`
	SharedSecret            string        `salt:"sharedsecret" doc:"The password of every user of the sharedsecret backend."`
	PAMService              string        `salt:"auth.pam.service" default:"login" doc:"The PAM service that checks passwords and accounts."`
}

// finish refuses a table that cannot be read, and tells of entries that do nothing.
func (a *MasterLogins) finish(l *loader) error {
	for backend, entries := range a.ExternalAuth.All() {
		table, ok := entries.(*value.Map)
		if !ok && entries != nil {
			return l.errorf("external_auth", "%s: must be a map of users and groups", value.Str(backend))
		}
		if !slices.Contains([]string{"pam", "ldap", "file", "rest", "sharedsecret"}, value.Str(backend)) {
			l.notice(slog.LevelWarn, "external_auth", "the backend %s is not implemented, so its users cannot log in", value.Str(backend))
		}
		for who, grants := range table.All() {
			if !strings.HasPrefix(value.Str(who), "^") {
				reviewGrants(l, value.Str(backend)+":"+value.Str(who), grants)
			}
		}
	}
	switch a.TokenExpireUserOverride.(type) {
	case nil, bool, *value.Map:
		return nil
	}
	return l.errorf("token_expire_user_override", "%w", mismatch("true, false or a map", a.TokenExpireUserOverride))
}

func reviewGrants(l *loader, who string, grants any) {
	list, ok := value.Items(grants)
	if !ok && grants != nil {
		l.notice(slog.LevelWarn, "external_auth", "%s is not a list, and grants nothing", who)
	}
	for _, grant := range list {
		scopes, _ := grant.(*value.Map)
		for scope := range scopes.All() {
			if strings.HasPrefix(value.Str(scope), "ldap(") {
				l.notice(slog.LevelWarn, "external_auth", "%s: targets of the form ldap(...) are not implemented, and grant nothing", who)
			}
		}
	}
}

// MasterLDAP says how the ldap backend of external_auth finds users and groups.
type MasterLDAP struct {
	LDAPURI              string `salt:"auth.ldap.uri" doc:"URIs of the directory, apart by spaces and tried in order. They replace server, port and tls."`
	LDAPServer           string `salt:"auth.ldap.server" default:"localhost" doc:"Host of the directory."`
	LDAPPort             int    `salt:"auth.ldap.port" default:"389" min:"1" max:"65535" doc:"Port of the directory."`
	LDAPTLS              bool   `salt:"auth.ldap.tls" default:"false" doc:"Connect with TLS."`
	LDAPStartTLS         bool   `salt:"auth.ldap.starttls" default:"false" doc:"Connect in the clear, and start TLS before sending anything else."`
	LDAPNoVerify         bool   `salt:"auth.ldap.no_verify" default:"false" doc:"Accept any certificate, rather than those that the system trusts."`
	LDAPBaseDN           string `salt:"auth.ldap.basedn" doc:"Where searches start."`
	LDAPScope            int    `salt:"auth.ldap.scope" default:"2" min:"0" max:"2" doc:"Depth of the search for a user: 0 the base, 1 its children, 2 all below it."`
	LDAPBindDN           string `salt:"auth.ldap.binddn" doc:"With bindpw, the account that searches. Without, each user's own name, in which {{ username }} is replaced."`
	LDAPBindPassword     string `salt:"auth.ldap.bindpw" doc:"Password of the account that searches."`
	LDAPFilter           string `salt:"auth.ldap.filter" doc:"Filter that finds one user, in which {{ username }} is replaced."`
	LDAPGroupOU          string `salt:"auth.ldap.groupou" default:"Groups" doc:"Unit below basedn that holds groups. If empty, basedn itself."`
	LDAPGroupClass       string `salt:"auth.ldap.groupclass" default:"posixGroup" doc:"Object class of groups."`
	LDAPAccountAttribute string `salt:"auth.ldap.accountattributename" default:"memberUid" doc:"Attribute that holds a user's name."`
	LDAPGroupAttribute   string `salt:"auth.ldap.groupattribute" default:"memberOf" doc:"Attribute that lists a user's groups or, with freeipa, a group's members."`
	LDAPActiveDirectory  bool   `salt:"auth.ldap.activedirectory" default:"false" doc:"Find groups by their member attribute, as Active Directory keeps them."`
	LDAPPersonType       string `salt:"auth.ldap.persontype" default:"person" doc:"Object class of users, with activedirectory."`
	LDAPFreeIPA          bool   `salt:"auth.ldap.freeipa" default:"false" doc:"Find groups with group_basedn and group_filter."`
	LDAPGroupBaseDN      string `salt:"auth.ldap.group_basedn" doc:"Where the search for groups starts, with freeipa."`
	LDAPGroupFilter      string `salt:"auth.ldap.group_filter" doc:"Filter that finds a user's groups, with freeipa. In it {{ username }} is replaced."`
}

// OthersUseBus reports whether users other than the master's own run jobs from
// this host, and so read their returns from the event bus.
func (m *Master) OthersUseBus() bool { return m.PublisherACL.Len() > 0 || m.ExternalAuth.Len() > 0 }
