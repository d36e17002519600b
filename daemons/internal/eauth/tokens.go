package eauth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

const (
	tokenBytes = 32
	// longestLifetime, in seconds, keeps an expiry from overflowing.
	longestLifetime = 100 * 365 * 24 * 3600
	// smallStep is how far the clock may be set back before the tokens just made end.
	smallStep = 5 * time.Minute
)

var (
	// ErrToken reports a token that is unknown, has expired, or is from a backend
	// that is no longer enabled.
	ErrToken = errors.New("the token is not valid")
	// ErrLifetime reports a token_expire that a user chose and that cannot be used.
	ErrLifetime = errors.New("token_expire must be a positive number of seconds")
)

// Tokens keeps tokens in a store, which sees only their hashes.
type Tokens struct {
	Config *config.Master
	Store  store.Store
}

// Make returns a new token for a login. The lifetime that the user asked for,
// which may be nil, counts if token_expire_user_override lets them choose.
func (t Tokens) Make(ctx context.Context, login *value.Map, asked any) (*value.Map, error) {
	lifetime := t.Config.TokenExpire
	if asked != nil && t.mayChoose(login) {
		seconds, err := strconv.ParseFloat(value.Str(asked), 64)
		if valid := err == nil && seconds > 0; !valid {
			return nil, ErrLifetime
		}
		lifetime = time.Duration(min(seconds, longestLifetime) * float64(time.Second))
	}
	start := time.Now()
	expires := start.Add(lifetime)
	token := value.NewMap("start", epoch(start), "expire", epoch(expires))
	token.Update(login)
	if t.Config.KeepACLInToken {
		token.Set("auth_list", login.Get("auth_list"))
	} else {
		token.Delete("auth_list")
	}
	packed, err := pack.Encode(token)
	if err != nil {
		return nil, err
	}
	var secret [tokenBytes]byte
	rand.Read(secret[:])
	id := hex.EncodeToString(secret[:])
	token.Set("token", id)
	return token, t.Store.PutToken(ctx, hashToken(id), packed, expires)
}

func (t Tokens) mayChoose(login *value.Map) bool {
	if users, ok := t.Config.TokenExpireUserOverride.(*value.Map); ok {
		return slices.Contains(users.Strings(login.Text("eauth")), login.Text("name"))
	}
	return t.Config.TokenExpireUserOverride == true
}

// Get returns a token as Make did, or ErrToken.
func (t Tokens) Get(ctx context.Context, id string) (*value.Map, error) {
	packed, _, err := t.Store.Token(ctx, hashToken(id))
	if errors.Is(err, store.ErrNotFound) {
		return nil, ErrToken
	} else if err != nil {
		return nil, err
	}
	decoded, err := pack.Decode(packed, pack.Limits{})
	if err != nil {
		return nil, err
	}
	token, _ := decoded.(*value.Map)
	if !t.Config.ExternalAuth.Has(token.Text("eauth")) {
		return nil, ErrToken
	}
	// One made while the clock was ahead would last for that much longer.
	if start, _ := token.Get("start").(float64); start > epoch(time.Now().Add(smallStep)) {
		return nil, ErrToken
	}
	token.Set("token", id)
	return token, nil
}

// Remove ends a token. One that is unknown costs no write.
func (t Tokens) Remove(ctx context.Context, id string) error {
	hash := hashToken(id)
	if _, _, err := t.Store.Token(ctx, hash); errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return t.Store.DeleteToken(ctx, hash)
}

func hashToken(id string) string {
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:])
}

func epoch(t time.Time) float64 { return float64(t.UnixMicro()) / 1e6 }
