package accounts

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/GehirnInc/crypt"
	"github.com/GehirnInc/crypt/md5_crypt"
	"github.com/GehirnInc/crypt/sha256_crypt"
	"github.com/GehirnInc/crypt/sha512_crypt"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/resources/accounts/passwd"
	"github.com/brine/brine/framing/value"
)

// noPassword is the hash of an account that has never had a password.
const noPassword = "!"

// The places in a passwd.Shadow's Days.
const (
	lastChange = iota
	minDays
	maxDays
	warnDays
	inactDays
	expiry
)

// dayField is what shadow.info, user.present and chage call one of those.
type dayField struct{ key, argument, option string }

func dayFields() [6]dayField {
	return [...]dayField{
		lastChange: {"lstchg", "date", "--lastday="},
		minDays:    {"min", "mindays", "--mindays="},
		maxDays:    {"max", "maxdays", "--maxdays="},
		warnDays:   {"warn", "warndays", "--warndays="},
		inactDays:  {"inact", "inactdays", "--inactive="},
		expiry:     {"expire", "expire", "--expiredate="},
	}
}

// describeShadow gives empty strings for an entry that is nil.
func describeShadow(s *passwd.Shadow) *value.Map {
	info := value.NewMap("name", "", "passwd", "")
	if s != nil {
		info = value.NewMap("name", s.Name, "passwd", s.Hash)
	}
	for i, field := range dayFields() {
		info.Set(field.key, "")
		if s != nil {
			info.Set(field.key, s.Days[i])
		}
	}
	return info
}

// setPassword hands the hash over on standard input, where other users cannot see it.
func (t tools) setPassword(ctx context.Context, name, hash string) error {
	if err := errors.Join(checkNames(name), checkField("password hash", hash)); err != nil {
		return err
	}
	return t.feed(ctx, name+":"+hash+"\n", "chpasswd", "--encrypted")
}

func (t tools) setLock(ctx context.Context, name string, lock bool) error {
	s, err := t.root.Shadow(name)
	if err != nil || s != nil && s.Locked() == lock {
		return err
	}
	if lock {
		return t.run(ctx, "passwd", name, "-l")
	}
	return t.run(ctx, "passwd", name, "-u")
}

func (t tools) setDays(ctx context.Context, name string, field int, d days) (bool, error) {
	if !d.set {
		return false, module.Invalidf("The %s must be a number or a date", dayFields()[field].argument)
	}
	return t.verdict(t.run(ctx, "chage", name, dayFields()[field].option+d.String()))
}

// scheme is a way to hash passwords, with the mark that its hashes begin with.
type scheme struct {
	name, mark string
	crypter    func() crypt.Crypter
}

func schemes() []scheme {
	return []scheme{{"sha512", "$6$", sha512_crypt.New}, {"sha256", "$5$", sha256_crypt.New}, {"md5", "$1$", md5_crypt.New}}
}

func hashPassword(password, salt, algorithm string) (string, error) {
	if salt == "" {
		salt = rand.Text()[:16]
	}
	for _, s := range schemes() {
		if s.name == algorithm {
			return s.crypter().Generate([]byte(password), []byte(s.mark+salt))
		}
	}
	return "", module.Invalidf("Cannot hash using '%s' hash algorithm. Supported algorithms are sha512, sha256 and md5.", algorithm)
}

// hashLike hashes a password with the scheme and salt of an old hash, if it
// can, so that the same password gives the same hash.
func hashLike(password, old string) (string, error) {
	for _, s := range schemes() {
		if rest, ok := strings.CutPrefix(strings.TrimLeft(old, "!"), s.mark); ok && strings.Count(rest, "$") == 1 {
			salt, _, _ := strings.Cut(rest, "$")
			return hashPassword(password, salt, s.name)
		}
	}
	return hashPassword(password, "", "sha512")
}

func shadowModule() module.Module[*modules.Env] {
	return module.New("shadow", append(ageingSetters(),
		module.Func("default_hash", "Return the hash of an account that has no password yet.",
			func(context.Context, *modules.Env, module.None) (string, error) { return noPassword, nil }),
		module.Func("info", "Return a user's password hash and its ageing.",
			func(_ context.Context, _ *modules.Env, a userRootArgs) (*value.Map, error) {
				s, err := passwd.Root(a.Root).Shadow(a.Name)
				return describeShadow(s), err
			}),
		module.Func("list_users", "Return the names in the shadow file.", func(_ context.Context, _ *modules.Env, a rootArg) ([]string, error) {
			text, err := passwd.Root(a.Root).Read("shadow")
			var names []string
			for line := range strings.Lines(text) {
				if name, _, ok := strings.Cut(line, ":"); ok {
					names = append(names, name)
				}
			}
			return sortedSet(names), err
		}),
		module.Func("gen_password", "Hash a password.", func(_ context.Context, _ *modules.Env, a struct {
			Password  string `salt:"password,required" doc:"The password in the clear."`
			Salt      string `salt:"crypt_salt" doc:"The salt; by default a random one."`
			Algorithm string `salt:"algorithm" default:"sha512" doc:"sha512, sha256 or md5."`
		}) (string, error) {
			return hashPassword(a.Password, a.Salt, a.Algorithm)
		}),
		module.Func("set_password", "Set a user's password hash.", func(ctx context.Context, env *modules.Env, a struct {
			userArg
			Hash       string `salt:"password,required" doc:"The hash."`
			UseUsermod bool   `salt:"use_usermod" default:"false" doc:"chpasswd is used either way, which keeps the hash out of the process list."`
			rootArg
		}) (bool, error) {
			return a.on(env).verdict(a.on(env).setPassword(ctx, a.Name, a.Hash))
		}),
		module.Func("del_password", "Make a user's password empty.", func(ctx context.Context, env *modules.Env, a userRootArgs) (bool, error) {
			return a.on(env).verdict(a.on(env).run(ctx, "passwd", a.Name, "-d"))
		}),
		module.Func("lock_password", "Lock a user's password.", func(ctx context.Context, env *modules.Env, a userRootArgs) (bool, error) {
			return a.on(env).verdict(a.on(env).setLock(ctx, a.Name, true))
		}),
		module.Func("unlock_password", "Unlock a user's password.", func(ctx context.Context, env *modules.Env, a userRootArgs) (bool, error) {
			return a.on(env).verdict(a.on(env).setLock(ctx, a.Name, false))
		}),
	)...)
}

func ageingSetters() []module.Function[*modules.Env] {
	return []module.Function[*modules.Env]{
		module.Func("set_date", "Set when a password was last changed.", func(ctx context.Context, env *modules.Env, a struct {
			userArg
			Days days `salt:"date,required" doc:"A date, or days since 1970."`
			rootArg
		}) (bool, error) {
			return a.on(env).setDays(ctx, a.Name, lastChange, a.Days)
		}),
		module.Func("set_mindays", "Set how soon a password may be changed.", func(ctx context.Context, env *modules.Env, a struct {
			userArg
			Days days `salt:"mindays,required" doc:"Days."`
			rootArg
		}) (bool, error) {
			return a.on(env).setDays(ctx, a.Name, minDays, a.Days)
		}),
		module.Func("set_maxdays", "Set how long a password lasts.", func(ctx context.Context, env *modules.Env, a struct {
			userArg
			Days days `salt:"maxdays,required" doc:"Days."`
			rootArg
		}) (bool, error) {
			return a.on(env).setDays(ctx, a.Name, maxDays, a.Days)
		}),
		module.Func("set_warndays", "Set how long before a password ends its user is warned.", func(ctx context.Context, env *modules.Env, a struct {
			userArg
			Days days `salt:"warndays,required" doc:"Days."`
			rootArg
		}) (bool, error) {
			return a.on(env).setDays(ctx, a.Name, warnDays, a.Days)
		}),
		module.Func("set_inactdays", "Set how long after a password ends it is locked.", func(ctx context.Context, env *modules.Env, a struct {
			userArg
			Days days `salt:"inactdays,required" doc:"Days."`
			rootArg
		}) (bool, error) {
			return a.on(env).setDays(ctx, a.Name, inactDays, a.Days)
		}),
		module.Func("set_expire", "Set when an account expires.", func(ctx context.Context, env *modules.Env, a struct {
			userArg
			Days days `salt:"expire,required" doc:"A date, days since 1970, or -1 for never."`
			rootArg
		}) (bool, error) {
			return a.on(env).setDays(ctx, a.Name, expiry, a.Days)
		}),
	}
}
