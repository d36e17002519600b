package pki

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/crypt"
)

// Policy says what becomes of keys that the operator has not ruled on.
type Policy struct {
	Open       bool // accept any key for any id, replacing the one on file
	AutoAccept bool
	Autosign   Autosign
	MaxPending int // sign-ins that would file more pending keys than this are told the master is full
	// HasRoom, if set, reports whether the master takes this minion.
	HasRoom func(ctx context.Context, id string) bool
}

// Gate is a [channel.Registry] that applies a [Policy] to a [Dir].
type Gate struct {
	*Dir
	Policy Policy
	Log    *slog.Logger
	// OnVerdict, if set, is told of each sign-in after its key has been filed.
	OnVerdict func(channel.Applicant, channel.Verdict)

	mu        sync.Mutex // orders changes, so that two keys cannot both claim a new id
	pending   int
	countedAt time.Time
}

// Admit implements [channel.Registry].
func (g *Gate) Admit(ctx context.Context, a channel.Applicant) (channel.Verdict, error) {
	verdict, err := g.admit(ctx, a)
	if err == nil && g.OnVerdict != nil {
		g.OnVerdict(a, verdict)
	}
	return verdict, err
}

func (g *Gate) admit(ctx context.Context, a channel.Applicant) (channel.Verdict, error) {
	if g.Policy.HasRoom != nil && !g.Policy.HasRoom(ctx, a.ID) {
		return channel.Full, nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	state, filed, err := g.find(a.ID)
	if err != nil {
		return 0, err
	}
	same := filed.Equal(a.Key)
	var barred bool
	if state != Accepted && state != Rejected && !g.Policy.Open {
		if barred, err = g.Policy.Autosign.rejects(a.ID, g.Log); err != nil {
			return 0, err
		}
	}
	switch {
	case state == Accepted && same:
		return channel.Accepted, nil
	case g.Policy.Open:
		if state != "" && state != Accepted {
			err = g.Delete(state, a.ID)
		}
		return channel.Accepted, errors.Join(err, g.Put(Accepted, a.ID, a.Key.PEM()))
	case state == Rejected:
		return channel.Rejected, nil
	case barred:
		return g.enter(a, state, Rejected, channel.Rejected)
	case state != "" && filed == nil:
		// A minion that is denied exits, and the damage is not its fault.
		return channel.Pending, g.Put(Denied, a.ID, a.Key.PEM())
	case state != "" && !same:
		return channel.Denied, g.Put(Denied, a.ID, a.Key.PEM())
	case g.Policy.AutoAccept || g.Policy.Autosign.accepts(g.path, a, g.Log):
		return g.enter(a, state, Accepted, channel.Accepted)
	case state == Pending:
		return channel.Pending, nil
	}
	return g.enter(a, state, Pending, channel.Pending)
}

// find returns the state of id, or "", and its key. A key that cannot be parsed
// is nil, and so matches no applicant.
func (g *Gate) find(id string) (State, *crypt.PublicKey, error) {
	// A key that was copied into place wins over one that is still pending.
	// salt-key may move the file between two looks, but not twice as fast as this.
	for _, state := range []State{Rejected, Accepted, Pending, Rejected, Accepted} {
		text, err := g.Read(state, id)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return "", nil, err
		}
		key, err := crypt.ParsePublicKey([]byte(text))
		if err != nil {
			g.Log.Error("Damaged key file; check the offered key with salt-key -f, and take it with salt-key --include-denied -a", "folder", state, "id", id, "error", err)
		}
		return state, key, nil
	}
	return "", nil, nil
}

// enter puts the applicant's id into a new state.
func (g *Gate) enter(a channel.Applicant, from, to State, verdict channel.Verdict) (channel.Verdict, error) {
	if from != "" {
		return verdict, g.Move(a.ID, from, to)
	}
	if to != Accepted {
		full, err := g.countUnaccepted()
		if err != nil {
			return 0, fmt.Errorf("counting keys: %w", err)
		}
		if full {
			g.Log.Error("Too many keys wait for a decision; accept or delete some, or raise max_pending_keys", "id", a.ID)
			if to == Pending {
				verdict = channel.Full
			}
			return verdict, nil
		}
	}
	err := g.shelf.Add(to, a.ID, a.Key.PEM())
	if errors.Is(err, fs.ErrExist) { // its next try is judged by that key
		return channel.Pending, nil
	}
	return verdict, err
}

// countUnaccepted counts one more key that a stranger had filed, unless there
// are too many already. It lists the folders at most once a second.
func (g *Gate) countUnaccepted() (full bool, err error) {
	if time.Since(g.countedAt) > time.Second {
		pending, err1 := g.List(Pending)
		rejected, err2 := g.List(Rejected)
		if err := errors.Join(err1, err2); err != nil {
			return false, err
		}
		g.pending, g.countedAt = len(pending)+len(rejected), time.Now()
	}
	if g.pending >= g.Policy.MaxPending {
		return true, nil
	}
	g.pending++
	return false, nil
}
