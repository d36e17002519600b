package master

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/brine/brine/daemons/internal/acl"
	"github.com/brine/brine/daemons/internal/eauth"
	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

type accessState struct {
	superuser string            // the user that the master runs as
	userKeys  map[string][]byte // what each local user finds in cachedir/.<user>_key
}

// caller is whoever sent a clear command, once their credentials have passed.
type caller struct {
	name       string // as jobs and events record it
	proof      proof
	restricted bool
	grants     acl.Grants
}

// proof is the kind of credential that a caller showed, by Salt's name for it.
type proof string

const (
	byKey      proof = "user"
	byToken    proof = "token"
	byPassword proof = "eauth"
)

var errCredentials = errors.New("the credentials are not valid")

// startAccess gives a key file to the master's user and to each in publisher_acl.
func (m *master) startAccess(context.Context) error {
	// user.Current remembers root in a daemon that has given it up.
	self, err := user.LookupId(strconv.Itoa(os.Getuid()))
	if err != nil {
		self = &user.User{Username: strconv.Itoa(os.Getuid())} // a uid without an account
	}
	m.superuser, m.userKeys = self.Username, map[string][]byte{}
	if _, err := m.issueKey(m.superuser); err != nil {
		return err
	}
	if m.cfg.ExternalAuth.Len() > 0 { // sock_dir may be inside
		if err := letOthersIn(m.cfg.CacheDir); err != nil {
			m.log.Warn("Users of external_auth may be unable to reach the event bus", "error", err)
		}
	}
	for _, u := range m.aclUsers() {
		path, err := m.issueKey(u.Username)
		if err != nil {
			return err
		}
		uid, _ := strconv.Atoi(u.Uid)
		if err := errors.Join(os.Lchown(path, uid, -1), letOthersIn(m.cfg.CacheDir)); err != nil {
			m.log.Warn("A user in publisher_acl cannot read their key", "user", u.Username, "error", err)
		}
	}
	return nil
}

func (m *master) issueKey(name string) (path string, err error) {
	path = filepath.Join(m.cfg.CacheDir, "."+name+"_key")
	key, err := pki.Secret(path)
	if err != nil {
		return "", fmt.Errorf("%w; remove the file to have a new key made", err)
	}
	m.userKeys[name] = key.Text()
	return path, nil
}

func letOthersIn(dir string) error {
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	return os.Chmod(dir, info.Mode()|fs.FileMode(0o001))
}

// aclUsers returns the accounts that publisher_acl names, or matches in /etc/passwd.
func (m *master) aclUsers() []*user.User {
	if m.cfg.PublisherACL.Len() == 0 {
		return nil
	}
	names := m.cfg.PublisherACL.Keys()
	passwd, _ := os.ReadFile("/etc/passwd") // without it, only whole names count
	for line := range strings.Lines(string(passwd)) {
		if name, _, _ := strings.Cut(line, ":"); len(acl.ForUser(m.cfg.PublisherACL, name)) > 0 {
			names = append(names, name)
		}
	}
	var users []*user.User
	for _, name := range names {
		if u, err := user.Lookup(value.Str(name)); err == nil && u.Username != m.superuser {
			users = append(users, u)
		}
	}
	return users
}

// authenticate says who sent a clear load, and what they may do. A token among
// fields counts before a password there, and either before the load's key. After
// an error the caller is restricted to nothing, and is only for wording a refusal.
func (m *master) authenticate(ctx context.Context, load, fields *value.Map) (who caller, err error) {
	var found *value.Map
	switch {
	case fields.Has("token"):
		who.proof = byToken
		found, err = m.tokens.Get(ctx, fields.Text("token"))
	case fields.Has("eauth"):
		who.proof, who.name = byPassword, cmp.Or(fields.Text("username"), "UNKNOWN")
		found, err = login(ctx, fields)
	default:
		who, err = m.keyHolder(load)
		who.proof = byKey
	}
	switch {
	case err != nil:
		who.restricted = true
		if who.proof != byPassword { // those are logged where they are checked
			m.log.Warn("Refused a command", "cmd", load.Text("cmd"), "user", fmt.Sprintf("%.64s", load.Text("user")), "reason", err)
		}
	case found != nil:
		who.name, who.restricted, who.grants = found.Text("name"), true, eauth.Grants(m.cfg, found)
	}
	return who, err
}

// unauthenticated answers a job, or a request for returns, for which authenticate gave err.
func unauthenticated(err error) *value.Map {
	if errors.Is(err, eauth.ErrBusy) {
		return tooManyLogins()
	}
	return refusal("AuthenticationError", "Authentication error occurred.")
}

// refusal answers a runner or wheel call for which authenticate gave err or, if
// that is nil, which no grant covers.
func (c caller) refusal(err error) *value.Map {
	if errors.Is(err, eauth.ErrBusy) {
		return tooManyLogins()
	}
	message := fmt.Sprintf("Authentication failure of type %q occurred", c.proof)
	if err == nil || c.proof == byPassword {
		message += fmt.Sprintf(" for user %.256s", c.name)
	}
	names := map[proof]string{byKey: "UserAuthenticationError", byToken: "TokenAuthenticationError", byPassword: "EauthAuthenticationError"}
	return refusal(names[c.proof], message+".")
}

// keyHolder says who holds the key in a clear load. The key alone decides what
// they may do; the user field is a label that only the superuser may choose.
func (m *master) keyHolder(load *value.Map) (caller, error) {
	var owner string
	for name, key := range m.userKeys {
		if subtle.ConstantTimeCompare(key, load.Bytes("key")) == 1 {
			owner = name
		}
	}
	name := load.Text("user")
	if name == "" {
		name = owner
	}
	sudoer, viaSudo := strings.CutPrefix(name, "sudo_")
	switch {
	case owner == "", owner != m.superuser && name != owner && !viaSudo:
		return caller{}, errCredentials
	case owner != m.superuser:
		return caller{name: owner, restricted: true, grants: acl.ForUser(m.cfg.PublisherACL, owner)}, nil
	case viaSudo && m.cfg.SudoACL && m.cfg.PublisherACL.Len() > 0:
		return caller{name: name, restricted: true, grants: acl.ForUser(m.cfg.PublisherACL, sudoer)}, nil
	}
	return caller{name: name}, nil
}

// blacklisted reports whether publisher_acl_blacklist bars the user or any function.
func (m *master) blacklisted(name string, calls []acl.Call) bool {
	list := m.cfg.PublisherACLBlacklist
	for _, call := range calls {
		if !pyre.Allowed(call.Fun, nil, oneOrMore(list, "modules")) {
			return true
		}
	}
	return !pyre.Allowed(name, nil, oneOrMore(list, "users"))
}

func oneOrMore(m *value.Map, key string) []string {
	if one := m.Text(key); one != "" {
		return []string{one}
	}
	return m.Strings(key)
}
