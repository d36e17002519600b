package config

import (
	"errors"
	"strings"
)

// MasterCluster makes a master one of several.
type MasterCluster struct {
	DatabaseURL string `salt:"database_url" doc:"PostgreSQL that the masters of a cluster share, as postgres://USER:PASSWORD@HOST/NAME. Without it, keys are files and the store is SQLite."`
}

// Clustered reports whether the keys and the store are in PostgreSQL.
func (c *MasterCluster) Clustered() bool { return c.DatabaseURL != "" }

// finish takes only the form in which a password can be told from the rest, and hidden.
func (c *MasterCluster) finish(*loader) error {
	if c.Clustered() && !strings.HasPrefix(c.DatabaseURL, "postgres://") && !strings.HasPrefix(c.DatabaseURL, "postgresql://") {
		return errors.New("database_url must begin with postgres://")
	}
	return nil
}
