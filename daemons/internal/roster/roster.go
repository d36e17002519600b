// Package roster is the master's view of its fleet: the accepted keys, and the
// grains and pillar that it has cached for them.
package roster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/brine/brine/daemons/internal/cluster"
	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/daemons/internal/target"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// ErrTarget marks an error in a target expression, as opposed to a fault here.
var ErrTarget = errors.New("bad target")

// Roster is safe for concurrent use.
type Roster struct {
	Keys       *pki.Dir
	Store      store.Store
	Cluster    *cluster.Node // nil for a master that is alone
	Nodegroups *value.Map
}

// Target is a target expression as it travels.
type Target struct {
	Expr      any
	Type      string // "" means glob
	Delimiter string
}

// Exact returns t with patterns on pillar values taken literally. A minion's
// targets are read this way, or it could spell out another's secrets by guessing.
func (t Target) Exact() Target {
	switch t.Type {
	case "pillar", "pillar_pcre":
		t.Type = "pillar_exact"
	case "compound":
		t.Type = "compound_pillar_exact"
	case "nodegroup":
		t.Expr, t.Type = value.NewList("N@"+value.Str(t.Expr)), "compound_pillar_exact"
	}
	return t
}

// Select returns the accepted minions that t names, and those it lists that are
// not accepted. A greedy selection includes minions that might match, for all
// that is known of them; use one to expect returns, never to grant anything.
func (r *Roster) Select(ctx context.Context, t Target, greedy bool) (minions, missing []string, err error) {
	accepted, err := r.Keys.List(pki.Accepted)
	if err != nil {
		return nil, nil, err
	}
	slices.Sort(accepted) // the store's order, in which it reads ahead
	return r.among(ctx, accepted, t, greedy)
}

// Covers reports whether t is known to name every one of ids.
func (r *Roster) Covers(ctx context.Context, t Target, ids ...string) (bool, error) {
	named, _, err := r.among(ctx, ids, t, false)
	return err == nil && len(named) == len(ids), err
}

func (r *Roster) among(ctx context.Context, ids []string, t Target, greedy bool) (minions, missing []string, err error) {
	matcher, err := target.Compile(t.Expr, t.Type, t.Delimiter, r.Nodegroups)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrTarget, err)
	}
	lookup, stop := store.NewLookup(ctx, r.Store)
	defer stop()
	return matcher.Select(ctx, ids, lookup, greedy)
}

// Data returns what is cached for a minion in a bank, or nil.
func (r *Roster) Data(ctx context.Context, bank, id string) (*value.Map, error) {
	packed, err := r.packed(ctx, bank, id)
	if packed == nil {
		return nil, err
	}
	return pack.AsMap(pack.Decode(packed, pack.Limits{}))
}

func (r *Roster) packed(ctx context.Context, bank, id string) (pack.Raw, error) {
	packed, _, err := r.Store.Data(ctx, bank, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return packed, err
}

// Prune deletes the cached data of minions that are no longer accepted.
func (r *Roster) Prune(ctx context.Context) error {
	// The list only spares a look at each key, so an error costs only time.
	accepted, _ := r.Keys.List(pki.Accepted)
	slices.Sort(accepted)
	for _, bank := range []string{store.Grains, store.Pillar, store.Mine} {
		for id, err := range r.Store.DataIDs(ctx, bank) {
			if _, listed := slices.BinarySearch(accepted, id); err == nil && !listed && r.Keys.Lacks(pki.Accepted, id) {
				err = r.deleteUnlessPreserved(ctx, id)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
