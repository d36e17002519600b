// Package mine keeps the data that minions publish for one another.
package mine

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/brine/brine/daemons/internal/acl"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// An entry that its minion restricts is a map with these two keys, and allow_tgt.
const (
	aclMark = "__saltmine_acl__"
	aclData = "__data__"
)

// maxBytes bounds all the entries of one minion.
const maxBytes = 64 << 20

// Mine is safe for concurrent use.
type Mine struct {
	roster     *roster.Roster
	readers    *value.Map // the mine_get setting
	restricted bool       // whether it applies
}

// New returns the mine of a master.
func New(cfg *config.Master, r *roster.Roster) *Mine {
	return &Mine{r, cfg.MineGet, cfg.MineRestricted}
}

// Put adds entries to a minion's mine, or with replace puts them in its place.
func (m *Mine) Put(ctx context.Context, id string, entries *value.Map, replace bool) error {
	return m.change(ctx, id, func(old *value.Map) *value.Map {
		if replace {
			return entries
		}
		old.Update(entries)
		return old
	})
}

// Delete removes one function from a minion's mine.
func (m *Mine) Delete(ctx context.Context, id, fun string) error {
	return m.change(ctx, id, func(old *value.Map) *value.Map {
		old.Delete(fun)
		return old
	})
}

// Flush empties a minion's mine.
func (m *Mine) Flush(ctx context.Context, id string) error {
	return m.roster.Store.DeleteData(ctx, store.Mine, id)
}

func (m *Mine) change(ctx context.Context, id string, edit func(old *value.Map) *value.Map) error {
	return m.roster.Store.UpdateData(ctx, store.Mine, id, time.Now(), func(packed pack.Raw) (_ pack.Raw, err error) {
		old := value.NewMap()
		if packed != nil {
			if old, err = pack.AsMap(pack.Decode(packed, pack.Limits{})); err != nil {
				return nil, err
			}
		}
		if packed, err = pack.Encode(edit(old)); err != nil {
			return nil, err
		}
		return packed, pack.Check(packed, pack.Limits{MaxBytes: maxBytes})
	})
}

// Get answers a query as the minion reader may see it. An empty reader is the
// master, which sees everything. For one function the answer is by minion; for
// a list, or names with commas between, it is by function and then by minion.
func (m *Mine) Get(ctx context.Context, reader string, t roster.Target, funs any) (*value.Map, error) {
	names, byFunction := functionNames(funs)
	if reader != "" {
		t = t.Exact()
		names = m.readable(reader, names)
	}
	answer := value.NewMap()
	minions, _, err := m.roster.Select(ctx, t, false)
	if err != nil || len(names) == 0 {
		return answer, err
	}
	for _, id := range minions {
		packed, _, err := m.roster.Store.Data(ctx, store.Mine, id)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
		for _, name := range names {
			if err := ctx.Err(); err != nil { // the reader chooses how many names there are
				return nil, err
			}
			entry, ok, err := m.entry(ctx, reader, packed.Field(name))
			switch {
			case err != nil:
				return nil, err
			case !ok:
			case !byFunction:
				answer.Set(id, entry)
			case answer.Has(name):
				answer.Map(name).Set(id, entry)
			default:
				answer.Set(name, value.NewMap(id, entry))
			}
		}
	}
	return answer, nil
}

func functionNames(funs any) (names []string, many bool) {
	items, ok := value.Items(funs)
	if !ok {
		names = strings.Split(value.Str(funs), ",")
		return names, len(names) > 1
	}
	for _, item := range items {
		names = append(names, value.Str(item))
	}
	return names, true
}

func (m *Mine) readable(reader string, names []string) []string {
	if !m.restricted {
		return names
	}
	grants := acl.ForMinion(m.readers, reader)
	var allowed []string
	for _, name := range names {
		if grants.Names(name) {
			allowed = append(allowed, name)
		}
	}
	return allowed
}

// entry decodes one entry, if there is one and its owner lets reader see it.
func (m *Mine) entry(ctx context.Context, reader string, packed pack.Raw) (entry any, ok bool, err error) {
	if packed == nil {
		return nil, false, nil
	}
	if entry, err = pack.Decode(packed, pack.Limits{}); err != nil {
		return nil, false, err
	}
	wrapper, _ := entry.(*value.Map)
	if !wrapper.Has(aclMark) {
		return entry, true, nil
	}
	if allow := wrapper.Get("allow_tgt"); allow != nil && reader != "" {
		t := roster.Target{Expr: allow, Type: cmp.Or(wrapper.Text("allow_tgt_type"), "glob")}
		ok, err := m.roster.Covers(ctx, t, reader)
		if errors.Is(err, roster.ErrTarget) {
			return nil, false, nil // one minion's mistake must not spoil the whole query
		}
		if !ok {
			return nil, false, err
		}
	}
	return wrapper.Get(aclData), true, nil
}
