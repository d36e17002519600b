package takeover

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"time"

	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// errUnusable marks a fault in a file, as opposed to one in the store.
var errUnusable = errors.New("cannot be used")

// Import brings into the store what Python Salt has written or deleted since the
// last import or export, unless the store has something newer. It changes none
// of Salt's files. Each one that it cannot use is passed to warn, and skipped.
func Import(ctx context.Context, db store.Store, cacheDir string, warn func(error)) (Summary, error) {
	p := newPass(db, cacheDir, warn)
	return p.run(ctx, []string{store.Synced}, p.importMinion)
}

func (p *pass) importMinion(ctx context.Context, id string) error {
	before, err := p.loadLedger(ctx, id)
	if err != nil {
		return err
	}
	now := p.survey(id, before)
	if now.equal(before) {
		return nil
	}
	for _, f := range before.release.files(id) {
		_, had := before.times[f.path]
		if _, has := now.times[f.path]; had && !has {
			if err := p.importDeletion(ctx, id, f); err != nil {
				return err
			}
		}
	}
	for _, f := range now.release.files(id) {
		if at, has := now.times[f.path]; !has || at == before.times[f.path] {
			continue
		}
		if err := p.importFile(ctx, id, f); errors.Is(err, errUnusable) {
			p.skip(f.path, err)
			now.keep(before, f)
		} else if err != nil {
			return err
		}
	}
	// Last, so that an interrupted import is taken up again.
	return p.saveLedger(ctx, id, now)
}

// importDeletion dates a deletion by the folder that the file was in. Salt
// leaves that folder, so if it has gone too, someone was only clearing up.
func (p *pass) importDeletion(ctx context.Context, id string, f cacheFile) error {
	if folder, err := os.Stat(path.Join(p.dir, path.Dir(f.path))); err == nil {
		for _, bank := range f.banks {
			if err := p.put(ctx, bank, id, nil, folder.ModTime()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pass) importFile(ctx context.Context, id string, f cacheFile) error {
	name := path.Join(p.dir, f.path)
	info, err := os.Stat(name)
	if err == nil && (!info.Mode().IsRegular() || info.Size() > maxFileBytes) {
		err = fmt.Errorf("it is not a regular file of at most %d bytes", maxFileBytes)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errUnusable, err)
	}
	if err := p.reading.Acquire(ctx, info.Size()); err != nil {
		return err
	}
	defer p.reading.Release(info.Size())
	values, err := readBanks(name, info.Size(), f.banks)
	if err != nil {
		return fmt.Errorf("%w: %w", errUnusable, err)
	}
	for _, bank := range f.banks {
		if err := p.put(ctx, bank, id, values[bank], info.ModTime()); err != nil {
			return err
		}
	}
	return nil
}

// readBanks returns the packed map that a file holds for each bank that it has.
func readBanks(name string, size int64, banks []string) (map[string]pack.Raw, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	packed := make(pack.Raw, size)
	if _, err := io.ReadFull(file, packed); err != nil {
		return nil, err
	}
	whole, err := pack.AsMap(pack.Decode(packed, pack.Limits{}))
	if err != nil || len(banks) == 1 {
		return map[string]pack.Raw{banks[0]: packed}, err
	}
	values := map[string]pack.Raw{}
	for _, bank := range banks {
		switch v := whole.Get(bank).(type) {
		case nil:
		case *value.Map:
			values[bank] = packed.Field(bank)
		default:
			return nil, fmt.Errorf("its %s is a %s, not a map", bank, value.TypeName(v))
		}
	}
	return values, nil
}

// put sets an entry, or with nil deletes it, unless the store's is as new.
func (p *pass) put(ctx context.Context, bank, id string, packed pack.Raw, at time.Time) error {
	_, updated, err := p.db.Data(ctx, bank, id)
	missing := errors.Is(err, store.ErrNotFound)
	switch {
	case err != nil && !missing:
		return err
	case missing && packed == nil, !missing && at.UnixMicro() <= updated.UnixMicro():
		return nil
	case packed == nil:
		p.dropped.Add(1)
		return p.db.DeleteData(ctx, bank, id)
	}
	p.imported.Add(1)
	return p.db.PutData(ctx, bank, id, packed, at)
}
