package roster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/brine/brine/daemons/internal/atomicfile"
	"github.com/brine/brine/daemons/internal/cluster"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/pg"
	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/daemons/internal/store"
)

// StateDir returns the folder in the cache that holds what only Brine reads.
func StateDir(cfg *config.Master) string { return filepath.Join(cfg.CacheDir, "brine") }

// Open returns a master's roster, for the daemon or a command beside it. The
// caller closes its Store.
func Open(ctx context.Context, cfg *config.Master) (*Roster, error) {
	if cfg.Clustered() {
		db, err := pg.Open(ctx, cfg.DatabaseURL)
		if err != nil {
			return nil, fmt.Errorf("database_url: %w", err)
		}
		node := cluster.New(db)
		return &Roster{Keys: pki.NewSharedDir(cfg.PKIDir, node.Keys()), Store: store.NewPostgres(db), Cluster: node, Nodegroups: cfg.Nodegroups}, nil
	}
	db, err := store.OpenSQLite(ctx, storePath(cfg))
	if err != nil {
		return nil, err
	}
	return &Roster{Keys: pki.NewDir(cfg.PKIDir), Store: db, Nodegroups: cfg.Nodegroups}, nil
}

// Verify looks for damage in all of a master's store, and changes nothing.
func Verify(ctx context.Context, cfg *config.Master) error { return store.Verify(ctx, storePath(cfg)) }

// OpenExisting is [Open] for a command that must not make a store. Where
// Brine's master has never run, the roster's Store is nil.
func OpenExisting(ctx context.Context, cfg *config.Master) (*Roster, error) {
	if _, err := os.Stat(storePath(cfg)); errors.Is(err, fs.ErrNotExist) && !cfg.Clustered() {
		return withoutStore(cfg), nil
	}
	return Open(ctx, cfg)
}

// OpenCurrent is [OpenExisting] for a command that wants the fleet's present
// state, which the store no longer has once the fleet is back with Python.
func OpenCurrent(ctx context.Context, cfg *config.Master) (*Roster, error) {
	if _, err := os.Stat(handedBackPath(cfg)); err == nil && !cfg.Clustered() {
		return withoutStore(cfg), nil
	}
	return OpenExisting(ctx, cfg)
}

// StoreSize returns the bytes in the store and its log.
func StoreSize(cfg *config.Master) (size int64) {
	for _, suffix := range []string{"", "-wal"} {
		if info, err := os.Stat(storePath(cfg) + suffix); err == nil {
			size += info.Size()
		}
	}
	return size
}

// HandBack records that a Python master is about to serve the fleet.
func HandBack(cfg *config.Master) error { return atomicfile.Write(handedBackPath(cfg), nil, 0o600) }

// TakeOver undoes [HandBack].
func TakeOver(cfg *config.Master) error { return os.RemoveAll(handedBackPath(cfg)) }

func withoutStore(cfg *config.Master) *Roster {
	return &Roster{Keys: pki.NewDir(cfg.PKIDir), Nodegroups: cfg.Nodegroups}
}

func handedBackPath(cfg *config.Master) string { return filepath.Join(StateDir(cfg), "handed-back") }

func storePath(cfg *config.Master) string { return filepath.Join(StateDir(cfg), "store.db") }
