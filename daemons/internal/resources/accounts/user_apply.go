package accounts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

func (w *wantedUser) create(ctx context.Context) (state.Result, error) {
	err := w.tools.addUser(ctx, addUserArgs{
		Name: w.Name, UID: w.UID, GID: w.GID, Groups: slices.Sorted(maps.Keys(w.groupIDs)), Home: w.Home, Shell: w.Shell,
		Unique: w.Unique, System: w.System, Createhome: w.Createhome, Nologinit: w.Nologinit, Usergroup: w.Usergroup, Local: w.Local,
		Fullname: w.Fullname.Value, Roomnumber: w.Roomnumber.Value, Workphone: w.Workphone.Value, Homephone: w.Homephone.Value, Other: w.Other.Value,
	})
	if err != nil {
		return state.Result{}, module.Failf("Failed to create new user %s: %w", w.Name, err)
	}
	a, err := w.reread()
	if err != nil {
		return state.Result{}, err
	}
	changes := a.describe()
	if !w.Createhome {
		changes.Set("home", "")
	}
	if w.EmptyPassword {
		changes.Set("password", "")
	} else if w.Password != "" {
		changes.Set("password", redacted)
	}
	for i, d := range w.ageing() {
		if d.set && (d.n != 0 || i == lastChange) {
			changes.Set(dayFields()[i].argument, d.n)
		}
	}
	w.EnforcePassword = true // the user has had no chance to choose one
	drift := value.NewMap()
	w.shadowDrift(drift, a.shadow)
	result := state.Result{Comment: fmt.Sprintf("New user %s created", w.Name), Changes: changes}
	if err := w.updateShadow(ctx, drift); err != nil {
		return result, module.Failf("User %s created but failed to set the password or its ageing: %w", w.Name, err)
	}
	return result, nil
}

func (w *wantedUser) reread() (*account, error) {
	a, err := w.tools.account(w.Name)
	if a == nil && err == nil {
		err = module.Failf("User %s cannot be found after the change", w.Name)
	}
	return a, err
}

// update goes on past a refusal, so that a lock or a removal from a group is
// not held up by, say, an ID that cannot change while its user is logged in.
func (w *wantedUser) update(ctx context.Context, before *account, drift *value.Map) (state.Result, error) {
	refused := errors.Join(w.updateShadow(ctx, drift), w.updateHome(ctx, before, drift))
	usermod := func(option string) { refused = errors.Join(refused, w.tools.run(ctx, "usermod", w.Name, option)) }
	for _, key := range []string{"uid", "gid", "shell"} {
		if drift.Has(key) {
			usermod("--" + key + "=" + value.Str(drift.Get(key)))
		}
	}
	if gecos := w.gecos(before.Gecos); gecos != before.Gecos {
		usermod("--comment=" + gecos.String())
	}
	if drift.Has("groups") {
		refused = errors.Join(refused, w.tools.setGroups(ctx, w.Name, drift.Strings("groups"), !w.RemoveGroups))
	}
	after, err := w.reread()
	if err != nil {
		return state.Result{}, errors.Join(err, refused)
	}
	result := state.Result{Comment: "Updated user " + w.Name, Changes: before.changesTo(after)}
	if left := w.drift(after); left.Len() > 0 {
		return result, errors.Join(module.Failf("These values could not be changed: %s", left), refused)
	}
	if result.Changes.Len() == 0 { // only the home folder was missing
		result.Comment = fmt.Sprintf("User %s is present and up to date", w.Name)
	}
	return result, nil
}

func (w *wantedUser) updateShadow(ctx context.Context, drift *value.Map) (err error) {
	lock := w.PasswordLock.Or(false)
	switch {
	case drift.Has("passwd") && lock && w.Password[0] != '!':
		err = w.tools.setPassword(ctx, w.Name, "!"+w.Password) // never unlocked, even for a moment
	case drift.Has("passwd"):
		err = w.tools.setPassword(ctx, w.Name, w.Password)
	case drift.Has("empty_password") && lock:
		err = w.tools.setPassword(ctx, w.Name, "!")
	case drift.Has("empty_password"):
		err = w.tools.run(ctx, "passwd", w.Name, "-d")
	}
	if drift.Has("password_lock") {
		err = errors.Join(err, w.tools.setLock(ctx, w.Name, lock))
	}
	var options []string
	for i, d := range w.ageing() {
		// A new password brings a new date, which the one asked for must replace.
		if field := dayFields()[i]; drift.Has(field.argument) || d.set && i == lastChange && drift.Has("passwd") {
			options = append(options, field.option+d.String())
		}
	}
	if options != nil {
		err = errors.Join(err, w.tools.run(ctx, "chage", w.Name, options...))
	}
	return err
}

func (w *wantedUser) updateHome(ctx context.Context, a *account, drift *value.Map) error {
	if drift.Has("home") {
		if err := w.tools.run(ctx, "usermod", w.Name, homeOptions(w.Home, w.PersistHome)...); err != nil {
			return err
		}
	}
	if !drift.Has("homeDoesNotExist") {
		return nil
	}
	return makeHome(filepath.Clean(cmp.Or(w.Home, a.Home)), a.UID, a.GID)
}

// makeHome makes a folder, and those missing above it, for a user.
func makeHome(path string, uid, gid int) error {
	if isDir(path) {
		return nil
	}
	if !filepath.IsAbs(path) {
		return module.Failf("The home folder %s is not an absolute path", value.Repr(path))
	}
	if err := makeHome(filepath.Dir(path), uid, gid); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil {
		return err
	}
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	return errors.Join(dir.Chown(uid, gid), dir.Chmod(0o755), dir.Close())
}

// changesTo returns the new value of each key of user.info and shadow.info that differs.
func (a *account) changesTo(after *account) *value.Map {
	changes := value.NewMap()
	compare := func(old, now *value.Map) {
		for key, v := range now.All() {
			if !value.Equal(v, old.Get(key)) {
				changes.Set(key, v)
			}
		}
	}
	compare(a.describe(), after.describe())
	compare(describeShadow(a.shadow), describeShadow(after.shadow))
	if changes.Has("passwd") {
		changes.Set("passwd", redacted)
	}
	return changes
}
