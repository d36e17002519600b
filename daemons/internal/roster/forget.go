package roster

import (
	"context"
	"errors"
	"time"

	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/pack"
)

// Preserve keeps a minion's cached data from [Roster.Prune] after its key has
// gone, until the next [Roster.Forget].
func (r *Roster) Preserve(ctx context.Context, id string) error {
	const packedTrue = "\xc3"
	return r.Store.PutData(ctx, store.Preserved, id, pack.Raw(packedTrue), time.Now())
}

// Forget deletes the cached data of some minions and, as in Salt, ends the
// preservation of any others.
func (r *Roster) Forget(ctx context.Context, ids []string) error {
	for _, id := range ids {
		if err := errors.Join(r.Store.DeleteMinion(ctx, id), r.Store.DeleteData(ctx, store.Synced, id)); err != nil {
			return err
		}
	}
	for id, err := range r.Store.DataIDs(ctx, store.Preserved) {
		if err == nil {
			err = r.Store.DeleteData(ctx, store.Preserved, id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Roster) deleteUnlessPreserved(ctx context.Context, id string) error {
	if _, _, err := r.Store.Data(ctx, store.Preserved, id); !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return r.Store.DeleteMinion(ctx, id)
}
