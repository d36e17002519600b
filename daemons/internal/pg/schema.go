package pg

import (
	"context"
	_ "embed" // for the schema
	"fmt"

	"github.com/jackc/pgx/v5"
)

const (
	format = 1
	// oldestServer has idle_session_timeout, by which a frozen leader loses its lock.
	oldestServer = 14_0000
)

// Advisory locks have LockSpace as their first key, and one of these as their second.
const (
	LockSpace  = 0x4252494e // "BRIN"
	schemaLock = 1
	LeaderLock = 2
)

//go:embed schema.sql
var schema string

// prepare makes the tables, unless they exist. It changes nothing in a database of a newer format.
func prepare(ctx context.Context, conn *pgx.Conn) error {
	const look = `SELECT current_setting('server_version_num')::int,
		EXISTS (SELECT FROM pg_tables WHERE tablename = 'brine_cluster' AND schemaname = current_schema())`
	var server, found int
	var exists bool
	if err := conn.QueryRow(ctx, look).Scan(&server, &exists); err != nil {
		return err
	} else if server < oldestServer {
		return fmt.Errorf("a cluster needs PostgreSQL 14 or later, and this is %d", server/1_0000)
	}
	if !exists {
		err := pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1, $2)`, LockSpace, schemaLock); err != nil {
				return err
			}
			if err := tx.QueryRow(ctx, look).Scan(&server, &exists); err != nil || exists {
				return err
			}
			_, err := tx.Exec(ctx, schema)
			return err
		})
		if err != nil {
			return fmt.Errorf("cannot make Brine's tables: %w", err)
		}
	}
	if err := conn.QueryRow(ctx, `SELECT format FROM brine_cluster`).Scan(&found); err != nil {
		return fmt.Errorf("cannot read the table brine_cluster: %w", err)
	} else if found != format {
		return fmt.Errorf("the database has the format %d of a newer Brine, and this one has %d: run that version", found, format)
	}
	return nil
}
