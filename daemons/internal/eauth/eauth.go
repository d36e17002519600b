// Package eauth checks passwords against the backends of external_auth, and
// keeps the tokens that stand for them.
//
// A login is described by a map in Salt's form: name, eauth, and perhaps groups
// and auth_list. A token adds start, expire and token. No error or log line from
// here holds a password or a token.
package eauth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/brine/brine/core/pool"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/framing/value"
)

const (
	// Each backend checks this many passwords at once, and lets this many wait.
	backendWorkers, backendQueue = 16, 256
	// loginTimeout covers waiting and checking, and is less than a client waits.
	loginTimeout = 25 * time.Second
	// refusalFloor is the least time that a refusal takes, so that its speed does
	// not tell an unknown user from a wrong password.
	refusalFloor = 250 * time.Millisecond

	maxNameBytes, maxPasswordBytes = 256, 16 << 10
)

var (
	// ErrBusy reports a login that was not tried, since too many wait for its backend.
	ErrBusy = errors.New("too many logins are waiting")

	errDenied = errors.New("the user or the password is wrong")
)

// Credentials are what a user logs in with.
type Credentials struct{ Backend, User, Password string }

// CredentialsIn reads eauth, username and password.
func CredentialsIn(fields *value.Map) Credentials {
	text := func(key string) string {
		if n, ok := fields.Get(key).(int64); ok { // YAML and JSON make numbers of digits
			return value.Str(n)
		}
		return fields.Text(key)
	}
	return Credentials{text("eauth"), text("username"), text("password")}
}

// usable keeps from every backend what one of them might cut short or take for
// an anonymous login.
func (c Credentials) usable() bool {
	return c.User != "" && len(c.User) <= maxNameBytes && utf8.ValidString(c.User) && !strings.ContainsFunc(c.User, unicode.IsControl) &&
		c.Password != "" && len(c.Password) <= maxPasswordBytes && !strings.Contains(c.Password, "\x00")
}

// account is what a backend knows of a user whose password is right.
type account struct {
	groups []string
	grants []any // if there are any, they replace those in external_auth
}

// A checker is a backend. Any error refuses the login.
type checker func(ctx context.Context, user, password string) (account, error)

type backend struct {
	check   checker
	workers *pool.Pool
	places  chan struct{} // one for each login that runs or waits
}

// Logins checks passwords. It is safe for concurrent use.
type Logins struct {
	backends map[string]backend
	throttle *throttle
}

// NewLogins prepares the backends in external_auth, each with a pool from
// newPool, which the caller closes.
func NewLogins(cfg *config.Master, newPool func(name string, workers int) *pool.Pool) (*Logins, error) {
	l := &Logins{backends: map[string]backend{}, throttle: newThrottle()}
	for key := range cfg.ExternalAuth.All() {
		name := value.Str(key)
		check, err := newChecker(cfg, name)
		if err != nil {
			return nil, fmt.Errorf("external_auth: %s: %w", name, err)
		}
		if check != nil {
			l.backends[name] = backend{check, newPool(name+" logins", backendWorkers), make(chan struct{}, backendWorkers+backendQueue)}
		}
	}
	return l, nil
}

// newChecker returns nil for an unknown backend, of which the configuration warns.
func newChecker(cfg *config.Master, name string) (check checker, err error) {
	switch table := cfg.ExternalAuth.Map(name); name {
	case "file":
		return newFile(table)
	case "rest":
		return newREST(table)
	case "ldap":
		check, err = newLDAP(cfg.MasterLDAP)
		err = errors.Join(err, checkOptions(table))
	case "pam":
		check, err = newPAM(cfg.PAMService, ""), checkOptions(table)
	case "sharedsecret":
		check, err = sharedSecret(cfg.SharedSecret), checkOptions(table)
	}
	return check, err
}

// Check returns the login that c proves. It may wait long, though never on a
// worker, so the caller should hold none either.
func (l *Logins) Check(ctx context.Context, c Credentials) (*value.Map, error) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	start := time.Now()
	found, err := l.try(ctx, c)
	if err != nil {
		if !errors.Is(err, ErrBusy) {
			sleep(ctx, refusalFloor-time.Since(start))
		}
		return nil, err
	}
	login := value.NewMap("name", c.User, "eauth", c.Backend)
	if len(found.grants) > 0 {
		login.Set("auth_list", value.NewList(found.grants...))
	}
	if len(found.groups) > 0 {
		login.Set("groups", value.Of(found.groups))
	}
	return login, nil
}

func (l *Logins) try(ctx context.Context, c Credentials) (account, error) {
	b, ok := l.backends[c.Backend]
	if !ok {
		return account{}, fmt.Errorf("the backend %.40q is not enabled", c.Backend)
	}
	if !c.usable() {
		return account{}, errors.New("the user or the password is missing or malformed")
	}
	key := throttleKey(c)
	check := func(ctx context.Context) (account, error) {
		found, err := b.check(ctx, c.User, c.Password)
		// A backend that is down is not the user's failure. Hanging up before the answer is.
		if err == nil || errors.Is(err, errDenied) || ctx.Err() != nil {
			l.throttle.record(key, err == nil, time.Now())
		}
		return found, err
	}
	// The turn is taken on a worker, so that a burst of guesses meets its own first failures.
	var wait time.Duration
	found, err := b.run(ctx, func(ctx context.Context) (_ account, err error) {
		if wait, err = l.throttle.turn(key, time.Now()); err != nil || wait > 0 {
			return account{}, err
		}
		return check(ctx)
	})
	if wait == 0 {
		return found, err
	}
	sleep(ctx, wait)
	return b.run(ctx, check)
}

func (b backend) run(ctx context.Context, fn func(context.Context) (account, error)) (account, error) {
	select {
	case b.places <- struct{}{}:
		defer func() { <-b.places }()
		return pool.Do(ctx, b.workers, fn)
	default:
		return account{}, ErrBusy
	}
}

func sleep(ctx context.Context, d time.Duration) {
	if d <= 0 {
		return
	}
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// sameSecret takes a time that tells neither the content nor the length of a secret.
func sameSecret(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(x[:], y[:]) == 1
}

func sharedSecret(secret string) checker {
	return func(_ context.Context, _, password string) (account, error) {
		switch {
		case secret == "":
			return account{}, errors.New("sharedsecret is not set")
		case !sameSecret(secret, password):
			return account{}, errDenied
		}
		return account{}, nil
	}
}
