package roster

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/daemons/internal/store"
)

// StateDir returns the folder in the cache that holds what only Brine reads.
func StateDir(cfg *config.Master) string { return filepath.Join(cfg.CacheDir, "brine") }

// Open returns a master's roster, for the daemon or a command beside it. The
// caller closes its Store.
func Open(ctx context.Context, cfg *config.Master) (*Roster, error) {
	db, err := store.OpenSQLite(ctx, storePath(cfg))
	if err != nil {
		return nil, err
	}
	return &Roster{Keys: pki.NewDir(cfg.PKIDir), Store: db, Nodegroups: cfg.Nodegroups}, nil
}

// OpenExisting is [Open] for a command that must not make a store. Where
// Brine's master has never run, the roster's Store is nil.
func OpenExisting(ctx context.Context, cfg *config.Master) (*Roster, error) {
	if _, err := os.Stat(storePath(cfg)); errors.Is(err, fs.ErrNotExist) {
		return &Roster{Keys: pki.NewDir(cfg.PKIDir), Nodegroups: cfg.Nodegroups}, nil
	}
	return Open(ctx, cfg)
}

func storePath(cfg *config.Master) string { return filepath.Join(StateDir(cfg), "store.db") }
