package wheel

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/daemons/internal/takeover"
	"github.com/brine/brine/framing/value"
)

// Keys rules on minions' keys, for salt-key and for the wheel. It works on the
// files, so it needs no master, and a Brine or Python master sees what it does.
//
// A change that fails for one key goes on with the others, and returns those
// that it made together with the error.
type Keys struct {
	Config *config.Master
	// Roster's Store is nil where Brine's master has never run.
	Roster *roster.Roster
	// Fire puts an event on the master's bus, if there is one.
	Fire func(tag string, data *value.Map)
	// Preserve keeps the cached data of minions that lose their keys.
	Preserve bool
}

// Accept accepts the selected keys. A denied key takes the place of the one that its id has.
func (k *Keys) Accept(ctx context.Context, keys pki.Selection) (pki.Selection, error) {
	return k.move(ctx, keys.Only(pki.Pending, pki.Rejected, pki.Denied), pki.Accepted, "accepted")
}

// Reject rejects the selected keys. A denied key takes the place of the one that its id has.
func (k *Keys) Reject(ctx context.Context, keys pki.Selection) (pki.Selection, error) {
	return k.move(ctx, keys.Only(pki.Pending, pki.Accepted, pki.Denied), pki.Rejected, "rejected")
}

func (k *Keys) move(ctx context.Context, keys pki.Selection, to pki.State, act string) (pki.Selection, error) {
	dir := k.Roster.Keys
	if err := dir.Init(); err != nil {
		return nil, err
	}
	return k.change(ctx, keys, func(from pki.State, id string) (*value.Map, error) {
		pem, err := dir.Read(from, id)
		if err != nil {
			return nil, err
		}
		if _, err := crypt.ParsePublicKey([]byte(pem)); err != nil && to == pki.Accepted {
			return nil, fmt.Errorf("unable to accept invalid key: %w", err)
		}
		if err := dir.Move(id, from, to); err != nil {
			return nil, err
		}
		return value.NewMap("result", true, "act", act, "id", id, "pub", pem), dir.Vacate(id, to)
	})
}

// Delete deletes the selected keys.
func (k *Keys) Delete(ctx context.Context, keys pki.Selection) (pki.Selection, error) {
	return k.change(ctx, keys, func(from pki.State, id string) (*value.Map, error) {
		return value.NewMap("result", true, "act", "delete", "id", id), k.Roster.Keys.Delete(from, id)
	})
}

// install accepts a key that no minion has offered.
func (k *Keys) install(ctx context.Context, id, pem string) error {
	dir := k.Roster.Keys
	_, err := k.change(ctx, pki.Selection{pki.Accepted: {id}}, func(pki.State, string) (*value.Map, error) {
		if err := dir.Put(pki.Accepted, id, pem); err != nil {
			return nil, err
		}
		return value.NewMap("result", true, "act", "accepted", "id", id, "pub", pem), dir.Vacate(id, pki.Accepted)
	})
	return err
}

// change applies edit to each key that is still there and fires the event that
// it returns. Whatever fails, it then shuts out those who lost an accepted key.
func (k *Keys) change(ctx context.Context, keys pki.Selection, edit func(pki.State, string) (*value.Map, error)) (pki.Selection, error) {
	dir, done := k.Roster.Keys, pki.Selection{}
	var failures []error
	var gone []string
	revoked := false
	for _, state := range pki.States {
		for _, id := range keys[state] {
			if ctx.Err() != nil {
				break
			}
			before, err := dir.Read(pki.Accepted, id)
			wasAccepted := !errors.Is(err, fs.ErrNotExist)
			if wasAccepted && k.Preserve && k.Roster.Store != nil {
				// First, since a running master prunes as soon as the key has gone.
				if err := k.Roster.Preserve(ctx, id); err != nil {
					failures = append(failures, fmt.Errorf("%s: %w", id, err))
					continue
				}
			}
			event, err := edit(state, id)
			if after, _ := dir.Read(pki.Accepted, id); wasAccepted && dir.Lacks(pki.Accepted, id) {
				revoked, gone = true, append(gone, id)
			} else if wasAccepted && after != before {
				revoked = true
			}
			switch {
			case err == nil:
				done[state] = append(done[state], id)
				k.Fire("salt/key", event)
			case !errors.Is(err, fs.ErrNotExist):
				failures = append(failures, fmt.Errorf("%s: %w", id, err))
			}
		}
	}
	if revoked && k.Config.RotateAESKey {
		// Without a cache folder there is no master, and so no shared key.
		if err := dir.RequestRotation(k.Config.CacheDir, k.Config.ID); !errors.Is(err, fs.ErrNotExist) {
			failures = append(failures, err)
		}
	}
	return done, errors.Join(append(failures, k.forget(context.WithoutCancel(ctx), gone), ctx.Err())...)
}

// forget removes what either kind of master has cached about some minions.
func (k *Keys) forget(ctx context.Context, ids []string) error {
	if len(ids) == 0 || k.Preserve || k.Config.PreserveMinionCache {
		return nil
	}
	err := takeover.Forget(k.Config.CacheDir, ids)
	if k.Roster.Store == nil {
		return err
	}
	return errors.Join(err, k.Roster.Forget(ctx, ids))
}
