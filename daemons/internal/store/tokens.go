package store

import (
	"cmp"
	"context"
	"time"

	"github.com/brine/brine/framing/pack"
)

const expireTokens = `DELETE FROM tokens WHERE rowid IN (SELECT rowid FROM tokens WHERE expires <= ?1 LIMIT ?2)`

func (s *sqliteStore) PutToken(ctx context.Context, hash string, packed pack.Raw, expires time.Time) error {
	if err := cmp.Or(checkKey("token hash", hash), checkPacked(packed)); err != nil {
		return err
	}
	_, err := s.exec(ctx, len(packed), `INSERT OR REPLACE INTO tokens (hash, expires, value) VALUES (?, ?, ?)`,
		hash, expires.UnixMicro(), []byte(packed))
	return err
}

func (s *sqliteStore) Token(ctx context.Context, hash string) (pack.Raw, time.Time, error) {
	e, err := one(ctx, s, scanEntry, `SELECT hash, expires, value FROM tokens WHERE hash = ? AND expires > ?`, hash, time.Now().UnixMicro())
	return e.Packed, e.Updated, err
}

func (s *sqliteStore) DeleteToken(ctx context.Context, hash string) error {
	_, err := s.exec(ctx, 0, `DELETE FROM tokens WHERE hash = ?`, hash)
	return err
}

func (s *sqliteStore) ExpireTokens(ctx context.Context, now time.Time) (int, error) {
	for total := 0; ; {
		n, err := s.exec(ctx, 0, expireTokens, now.UnixMicro(), expiryBatch)
		if total += n; err != nil || n < expiryBatch {
			return total, err
		}
	}
}
