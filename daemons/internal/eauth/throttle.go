package eauth

import (
	"crypto/sha256"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/brine/brine/daemons/internal/lru"
)

const (
	// After freeFailures, an account's attempts are spaced by firstGap, which
	// doubles with each further failure up to longestGap.
	freeFailures = 5
	firstGap     = 250 * time.Millisecond
	longestGap   = 4 * time.Second
	// An attempt whose turn is further off than longestWait is refused untried.
	longestWait = 2 * longestGap
	forgetAfter = 15 * time.Minute
	// throttledAccounts bounds the table. The least recently tried are forgotten.
	throttledAccounts = 16384
)

var errThrottled = errors.New("too many logins to this account have failed")

type accountKey [sha256.Size]byte

// throttleKey ignores case and spacing, as directories do.
func throttleKey(c Credentials) accountKey {
	return sha256.Sum256([]byte(c.Backend + "\x00" + strings.Join(strings.Fields(strings.ToLower(c.User)), " ")))
}

type failures struct {
	count      int
	last, turn time.Time // the last failure, and the last turn given
}

// throttle spaces the attempts on accounts whose logins keep failing.
type throttle struct {
	mu       sync.Mutex // makes reading and replacing an entry one step
	accounts *lru.Cache[accountKey, failures]
}

func newThrottle() *throttle {
	return &throttle{accounts: lru.New[accountKey, failures](throttledAccounts, throttledAccounts)}
}

// turn books an attempt, and returns how long it must wait.
func (t *throttle) turn(key accountKey, now time.Time) (time.Duration, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f, _ := t.accounts.Get(key)
	if f.count < freeFailures {
		return 0, nil
	}
	gap := min(firstGap<<min(f.count-freeFailures, 16), longestGap)
	wait := max(f.turn.Add(gap).Sub(now), 0)
	if wait > longestWait {
		return 0, errThrottled
	}
	f.turn = now.Add(wait)
	t.accounts.Put(key, f, 1)
	return wait, nil
}

func (t *throttle) record(key accountKey, passed bool, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if passed {
		t.accounts.Delete(key)
		return
	}
	f, _ := t.accounts.Get(key)
	if now.Sub(f.last) > forgetAfter {
		f = failures{}
	}
	f.count, f.last = f.count+1, now
	if f.turn.Before(now) {
		f.turn = now
	}
	t.accounts.Put(key, f, 1)
}
