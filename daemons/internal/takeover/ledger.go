package takeover

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// A ledger records how one minion's files stood when the store last agreed with
// them. A deletion leaves nothing to compare times with, on either side, so it
// is the ledger that tells a file which Brine has outdated from one which Python
// has written since, and a file which Python has deleted from one it never had.
type ledger struct {
	release Release          // whose files count
	times   map[string]int64 // of each file there was, in nanoseconds
}

func (l ledger) equal(other ledger) bool { return maps.Equal(l.times, other.times) }

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG)
}

// survey returns how a minion's files stand now. An upgrade leaves the older
// release's files behind, so those of the release that wrote last count.
func (p *pass) survey(id string, before ledger) ledger {
	now, newest := ledger{times: map[string]int64{}}, int64(0)
	for _, r := range releases {
		for _, f := range r.files(id) {
			info, err := os.Stat(path.Join(p.dir, f.path))
			if err != nil {
				if !absent(err) {
					p.skip(f.path, err)
					now.keep(before, f)
				}
				continue
			}
			now.times[f.path] = info.ModTime().UnixNano()
			if now.release == "" || now.times[f.path] > newest {
				now.release, newest = r, now.times[f.path]
			}
		}
	}
	return now
}

// keep makes l say of a file what old said, so that the next pass tries it again.
func (l ledger) keep(old ledger, f cacheFile) {
	delete(l.times, f.path)
	if at, ok := old.times[f.path]; ok {
		l.times[f.path] = at
	}
}

func (p *pass) loadLedger(ctx context.Context, id string) (ledger, error) {
	l := ledger{times: map[string]int64{}}
	packed, _, err := p.db.Data(ctx, store.Synced, id)
	if errors.Is(err, store.ErrNotFound) {
		return l, nil
	} else if err != nil {
		return l, err
	}
	m, err := pack.AsMap(pack.Decode(packed, pack.Limits{}))
	l.release = Release(m.Text("release"))
	for file, at := range m.Map("times").All() {
		l.times[value.Str(file)], _ = at.(int64)
	}
	return l, err
}

func (p *pass) saveLedger(ctx context.Context, id string, l ledger) error {
	if len(l.times) == 0 {
		return p.db.DeleteData(ctx, store.Synced, id)
	}
	times := value.NewMap()
	for _, file := range slices.Sorted(maps.Keys(l.times)) {
		times.Set(file, l.times[file])
	}
	packed, err := pack.Encode(value.NewMap("release", string(l.release), "times", times))
	if err != nil {
		return err
	}
	return p.db.PutData(ctx, store.Synced, id, packed, time.Now())
}
