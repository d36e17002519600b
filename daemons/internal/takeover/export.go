package takeover

import (
	"context"
	"errors"
	"os"
	"path"

	"github.com/brine/brine/daemons/internal/atomicfile"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// Export makes a release's files say what the store does, removing those for
// which it has nothing. It imports first, so that it never replaces newer data.
// Each file is replaced whole, and an interrupted export can be run again. Each
// one that cannot be written is passed to warn, and skipped.
func Export(ctx context.Context, db store.Store, cacheDir string, to Release, warn func(error)) (Summary, error) {
	// What this import cannot read is about to be replaced, or is another release's.
	taken, err := Import(ctx, db, cacheDir, warn)
	if err != nil {
		return taken, err
	}
	p := newPass(db, cacheDir, warn)
	done, err := p.run(ctx, banks, func(ctx context.Context, id string) error { return p.exportMinion(ctx, id, to) })
	done.Imported, done.Dropped = taken.Imported, taken.Dropped
	return done, err
}

func (p *pass) exportMinion(ctx context.Context, id string, to Release) error {
	for _, f := range to.files(id) {
		content, err := p.content(ctx, id, f)
		if err != nil {
			return err
		}
		if err := p.replace(f, content); err != nil {
			p.skip(f.path, err)
		}
	}
	now := p.survey(id, ledger{})
	now.release = to
	return p.saveLedger(ctx, id, now)
}

// content returns what a file should hold, or nil if it should not exist.
func (p *pass) content(ctx context.Context, id string, f cacheFile) ([]byte, error) {
	whole := value.NewMap()
	for _, bank := range f.banks {
		switch packed, _, err := p.db.Data(ctx, bank, id); {
		case errors.Is(err, store.ErrNotFound):
		case err != nil || len(f.banks) == 1:
			return packed, err
		default:
			whole.Set(bank, packed)
		}
	}
	if whole.Len() == 0 {
		return nil, nil
	}
	return pack.Encode(whole)
}

func (p *pass) replace(f cacheFile, content []byte) error {
	name := path.Join(p.dir, f.path)
	if content == nil {
		err := os.Remove(name)
		if absent(err) {
			return nil
		} else if err == nil {
			p.removed.Add(1)
		}
		return err
	}
	if err := os.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	err := atomicfile.Write(name, content, 0o600)
	if err == nil {
		p.written.Add(1)
	}
	return err
}
