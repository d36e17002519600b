package master

import (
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
	restricted bool
	grants     acl.Grants
}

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

// authenticate says who holds the key in a clear load. The key alone decides
// what they may do; the user field is a label that only the superuser may choose.
func (m *master) authenticate(load *value.Map) (caller, error) {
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
		return caller{owner, true, acl.ForUser(m.cfg.PublisherACL, owner)}, nil
	case viaSudo && m.cfg.SudoACL && m.cfg.PublisherACL.Len() > 0:
		return caller{name, true, acl.ForUser(m.cfg.PublisherACL, sudoer)}, nil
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
