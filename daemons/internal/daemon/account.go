package daemon

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"

	"github.com/brine/brine/daemons/internal/config"
)

// An account is a user for root to become.
type account struct {
	name, home string
	uid, gid   int
	groups     []int
}

// BecomeOwner is [BecomeUser] for a command that does a daemon's work, and so may
// be the first to need its folders. Root gives them to the user beforehand, and
// warn is told of what it could not give.
func BecomeOwner(c *config.Common, warn func(error)) error {
	a, err := accountToBecome(c.User)
	if a == nil {
		return err
	}
	for _, err := range []error{c.CacheID(), a.provide(c)} {
		if err != nil {
			warn(err)
		}
	}
	if err := a.become(); err != nil {
		return err
	}
	return makeFolders(c)
}

// BecomeUser makes a command run as the daemon's user, so that the daemon can
// use the files that it makes. An error may be an [ExitError].
func BecomeUser(c *config.Common) error {
	a, err := accountToBecome(c.User)
	if a == nil {
		return err
	}
	return a.become()
}

// accountToBecome finds the user with this name or id. It returns nil if the
// process is that user already.
func accountToBecome(name string) (*account, error) {
	self := os.Geteuid()
	if name == strconv.Itoa(self) {
		return nil, nil
	}
	u, err := user.Lookup(name)
	if _, notNumber := strconv.Atoi(name); err != nil && notNumber == nil {
		u, err = user.LookupId(name)
	}
	if err != nil {
		return nil, &ExitError{ExitNoUser, fmt.Errorf("cannot run as %q: %w", name, err)}
	}
	if u.Uid == strconv.Itoa(self) {
		return nil, nil
	}
	if self != 0 {
		return nil, &ExitError{ExitNoPerm, fmt.Errorf(
			"cannot run as %q: only root can change user; start as root or as %[1]q, or change the user setting", name)}
	}
	groups, err := u.GroupIds()
	if err != nil {
		return nil, fmt.Errorf("cannot run as %q: %w", name, err)
	}
	var ids []int
	for _, text := range append([]string{u.Uid, u.Gid}, groups...) {
		id, err := strconv.Atoi(text)
		if err != nil {
			return nil, fmt.Errorf("cannot run as %q: %w", name, err)
		}
		ids = append(ids, id)
	}
	return &account{name: u.Username, home: u.HomeDir, uid: ids[0], gid: ids[1], groups: ids[2:]}, nil
}

// become gives up root for good, in every thread.
func (a *account) become() error {
	err := syscall.Setgroups(a.groups)
	if err == nil {
		err = syscall.Setgid(a.gid)
	}
	if err == nil {
		err = syscall.Setuid(a.uid)
	}
	if err != nil {
		return &ExitError{ExitNoPerm, fmt.Errorf("cannot run as %q: %w", a.name, err)}
	}
	return errors.Join(os.Setenv("HOME", a.home), os.Setenv("USER", a.name), os.Setenv("LOGNAME", a.name))
}
