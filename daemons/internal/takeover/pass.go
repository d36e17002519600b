package takeover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/daemons/internal/store"
)

const (
	// workers is how many minions are handled at once. Their writes share commits.
	workers = 128
	// maxFileBytes bounds one of Salt's files, and all those being read at once.
	maxFileBytes = 64 << 20
)

// Summary counts what was done.
type Summary struct {
	Imported, Dropped int64 // entries put in the store, and deleted from it
	Written, Removed  int64 // Salt's files
	Skipped           int64 // files that could not be read or written
}

// A pass goes once over every minion that either side knows.
type pass struct {
	db      store.Store
	dir     string
	reading *semaphore.Weighted

	imported, dropped, written, removed, skipped atomic.Int64

	warning sync.Mutex
	warn    func(error)
}

func newPass(db store.Store, cacheDir string, warn func(error)) *pass {
	return &pass{db: db, dir: cacheDir, warn: warn, reading: semaphore.NewWeighted(maxFileBytes)}
}

func (p *pass) skip(file string, err error) {
	p.skipped.Add(1)
	p.warning.Lock()
	defer p.warning.Unlock()
	p.warn(fmt.Errorf("%s: %w", path.Join(p.dir, file), err))
}

// run visits each minion that has one of Salt's files, or an entry in one of some banks.
func (p *pass) run(ctx context.Context, storeBanks []string, visit func(ctx context.Context, id string) error) (Summary, error) {
	ids := p.idsOnDisk()
	for _, bank := range storeBanks {
		for id, err := range p.db.DataIDs(ctx, bank) {
			if err != nil {
				return Summary{}, err
			}
			ids[id] = true
		}
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for _, id := range slices.Sorted(maps.Keys(ids)) {
		if channel.CheckID(id) == nil && groupCtx.Err() == nil {
			group.Go(func() error { return visit(groupCtx, id) })
		}
	}
	err := errors.Join(group.Wait(), ctx.Err())
	return Summary{p.imported.Load(), p.dropped.Load(), p.written.Load(), p.removed.Load(), p.skipped.Load()}, err
}

func (p *pass) idsOnDisk() map[string]bool {
	ids := map[string]bool{}
	for _, folder := range append([]string{folder3006}, banks...) {
		err := eachName(path.Join(p.dir, folder), func(name string) {
			id, isData := strings.CutSuffix(name, ".p")
			switch {
			case folder == folder3006:
				ids[name] = true
			case folder == store.Pillar && strings.Contains(id, ":"):
				// The pillar of a named environment, which targets do not read.
			case isData:
				ids[id] = true
			}
		})
		if err != nil {
			p.skip(folder, err)
		}
	}
	return ids
}
