package store

import (
	"context"
	"strings"

	"github.com/brine/brine/daemons/internal/pg"
)

// Tables returns all that a store in SQLite holds, as a cluster's database has it.
// Only the notes on this host's cache files are left out.
func Tables(ctx context.Context, from Store) []pg.Table {
	s := from.(*sqliteStore)
	table := func(name, columns, rest string) pg.Table {
		t := pg.Table{Name: "brine_" + name, Columns: strings.Split(columns, ", ")}
		t.Rows = func(yield func([]any, error) bool) {
			rows, err := s.db.QueryContext(ctx, "SELECT "+columns+" FROM "+name+" "+rest)
			if err != nil {
				yield(nil, s.explain(err))
				return
			}
			defer rows.Close()
			for rows.Next() {
				row, places := make([]any, len(t.Columns)), make([]any, len(t.Columns))
				for i := range row {
					places[i] = &row[i]
				}
				err := rows.Scan(places...)
				for i, v := range row {
					if text, ok := v.(string); ok {
						row[i] = []byte(text)
					}
				}
				if !yield(row, s.explain(err)) {
					return
				}
			}
			if err := rows.Err(); err != nil {
				yield(nil, s.explain(err))
			}
		}
		return t
	}
	return []pg.Table{
		table("jobs", "jid, stored, publisher, minions, load", "ORDER BY seq"),
		table("returns", "jid, minion, stored, load", ""),
		table("data", "bank, minion, updated, value", "WHERE bank <> '"+Synced+"'"),
		table("tokens", "hash, expires, value", ""),
	}
}
