package roster

import (
	"context"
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
	db, err := store.OpenSQLite(ctx, filepath.Join(StateDir(cfg), "store.db"))
	if err != nil {
		return nil, err
	}
	return &Roster{Keys: pki.NewDir(cfg.PKIDir), Store: db, Nodegroups: cfg.Nodegroups}, nil
}
