package pg

import (
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"strings"

	"github.com/jackc/pgx/v5"
)

// A Table is rows to copy in. Their values are []byte, string and int64.
type Table struct {
	Name    string
	Columns []string
	Rows    iter.Seq2[[]any, error]
}

// progressRows is how many rows lie between two reports.
const progressRows = 10_000

// Fill copies tables into empty ones, reads them back, and commits only if all
// of them match. progress is told of the rows so far, and last that they matched.
func (db *DB) Fill(ctx context.Context, tables []Table, progress func(table string, rows int, checked bool)) error {
	conn, err := db.Connect(ctx, map[string]string{"idle_in_transaction_session_timeout": "0", "statement_timeout": "0"})
	if err != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		for _, t := range tables {
			var used bool
			if _, err := tx.Exec(ctx, "LOCK TABLE "+t.Name+" IN EXCLUSIVE MODE"); err != nil {
				return err
			} else if err := tx.QueryRow(ctx, "SELECT EXISTS (SELECT FROM "+t.Name+")").Scan(&used); err != nil {
				return err
			} else if used { // to merge would bring back keys that have since been deleted
				return fmt.Errorf("the table %s is not empty, so the database is in use or has been filled already", t.Name)
			}
		}
		for _, t := range tables {
			if err := t.copy(ctx, tx, progress); err != nil {
				return fmt.Errorf("%s: %w", t.Name, err)
			}
		}
		return nil
	})
}

// A digest stands for a set of rows, whatever their order.
type digest struct {
	rows int
	sum  [sha256.Size]byte
}

func (d *digest) add(row []any) {
	h := sha256.New()
	for _, v := range row {
		if blob, ok := v.([]byte); ok {
			fmt.Fprintf(h, "%d:", len(blob))
			h.Write(blob)
		} else {
			fmt.Fprintf(h, "%#v,", v)
		}
	}
	for i, b := range h.Sum(nil) {
		d.sum[i] ^= b
	}
	d.rows++
}

func (t Table) copy(ctx context.Context, tx pgx.Tx, progress func(string, int, bool)) error {
	var sent, stored digest
	next, stop := iter.Pull2(t.Rows)
	defer stop()
	_, err := tx.CopyFrom(ctx, pgx.Identifier{t.Name}, t.Columns, pgx.CopyFromFunc(func() ([]any, error) {
		row, err, more := next()
		if more && err == nil {
			if sent.add(row); sent.rows%progressRows == 0 {
				progress(t.Name, sent.rows, false)
			}
		}
		return row, err
	}))
	if err != nil {
		return err
	}
	rows, _ := tx.Query(ctx, "SELECT "+strings.Join(t.Columns, ", ")+" FROM "+t.Name) // rows has the error
	defer rows.Close()
	for rows.Next() {
		row, err := rows.Values()
		if err != nil {
			return err
		}
		stored.add(row)
	}
	if err := rows.Err(); err != nil {
		return err
	} else if stored != sent {
		return fmt.Errorf("the %d rows that were read back are not the %d that were sent", stored.rows, sent.rows)
	}
	progress(t.Name, sent.rows, true)
	return nil
}
