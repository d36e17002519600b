package cluster

import (
	"context"
	"fmt"
	"io/fs"

	"github.com/brine/brine/daemons/internal/pg"
	"github.com/brine/brine/daemons/internal/pki"
)

// keys is the minions' keys in the database, where an id has one row, and perhaps a denied one.
type keys struct{ n *Node }

// Keys returns the minions' keys. They can be used without Join.
func (n *Node) Keys() pki.SharedShelf { return keys{n} }

type blob struct{ Bytes []byte }

// change runs a statement, and returns otherwise if that touches no row.
func (k keys) change(otherwise error, sql, id string, args ...any) error {
	n, err := k.n.db.Exec(context.Background(), sql, append([]any{[]byte(id)}, args...)...)
	if err == nil && n == 0 {
		err = fmt.Errorf("the key of %s: %w", id, otherwise)
	}
	return err
}

func (k keys) IDs(state pki.State) ([]string, error) {
	rows, err := pg.Rows[blob](context.Background(), k.n.db, `SELECT id FROM brine_keys WHERE state = $1 ORDER BY id`, state)
	ids := make([]string, len(rows))
	for i, row := range rows {
		ids[i] = string(row.Bytes)
	}
	return ids, err
}

func (k keys) Read(state pki.State, id string) (string, error) {
	rows, err := pg.Rows[blob](context.Background(), k.n.db, `SELECT pem FROM brine_keys WHERE id = $1 AND state = $2`, []byte(id), state)
	if err != nil {
		return "", err
	} else if len(rows) == 0 {
		return "", fmt.Errorf("the key of %s: %w", id, fs.ErrNotExist)
	}
	return string(rows[0].Bytes), nil
}

func (k keys) Look(state pki.State, id string) error {
	_, err := k.Read(state, id)
	return err
}

const (
	insertKey  = `INSERT INTO brine_keys (id, state, pem) `
	replaceKey = ` ON CONFLICT (id, denied) DO UPDATE SET state = excluded.state, pem = excluded.pem`
)

func (k keys) Put(state pki.State, id, pem string) error {
	return k.change(fs.ErrInvalid, insertKey+`VALUES ($1, $2, $3)`+replaceKey, id, state, []byte(pem))
}

func (k keys) Add(state pki.State, id, pem string) error {
	return k.change(fs.ErrExist, insertKey+`VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, id, state, []byte(pem))
}

func (k keys) Move(id string, from, to pki.State) error {
	sql := `UPDATE brine_keys SET state = $3 WHERE id = $1 AND state = $2`
	if from == pki.Denied {
		sql = `WITH old AS (DELETE FROM brine_keys WHERE id = $1 AND state = $2 RETURNING pem) ` + insertKey + `SELECT $1, $3, pem FROM old` + replaceKey
	}
	return k.change(fs.ErrNotExist, sql, id, from, to)
}

func (k keys) Delete(state pki.State, id string) error {
	return k.change(fs.ErrNotExist, `DELETE FROM brine_keys WHERE id = $1 AND state = $2`, id, state)
}

func (k keys) Version() (int64, bool) {
	k.n.mu.Lock()
	defer k.n.mu.Unlock()
	return k.n.version, k.n.current()
}

func (k keys) Rotate() error { return k.n.rotate(context.Background(), 0, 0) }

// KeyTable returns the keys in a folder as the database has them. Where an id is
// in several states, it has the one that a master would go by.
func KeyTable(dir *pki.Dir) pg.Table {
	return pg.Table{Name: "brine_keys", Columns: []string{"id", "state", "pem"}, Rows: func(yield func([]any, error) bool) {
		filed := map[string]bool{}
		for _, state := range []pki.State{pki.Rejected, pki.Accepted, pki.Pending, pki.Denied} {
			ids, err := dir.List(state)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, id := range ids {
				if filed[id] && state != pki.Denied {
					continue
				}
				filed[id] = true
				if pem, err := dir.Read(state, id); !yield([]any{[]byte(id), string(state), []byte(pem)}, err) {
					return
				}
			}
		}
	}}
}
