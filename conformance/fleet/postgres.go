package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// Postgres is a PostgreSQL server on a Unix socket, whose one role is postgres.
type Postgres struct {
	Dir string // of its socket

	fleet     *Fleet
	bin       string
	process   *Process
	databases atomic.Int64
}

// Postgres makes and starts a server, from Debian's package. Close it before the fleet.
func (f *Fleet) Postgres(ctx context.Context) (*Postgres, error) {
	bins, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is sound
	if len(bins) == 0 {
		return nil, errors.New("there is no /usr/lib/postgresql/*/bin/initdb; install the package postgresql")
	}
	dir, err := os.MkdirTemp("/tmp", "postgres")
	if err != nil {
		return nil, err
	}
	p := &Postgres{Dir: dir, fleet: f, bin: filepath.Dir(bins[len(bins)-1])}
	if os.Geteuid() == 0 {
		_, err = f.output(ctx, Command{Path: "chown", Args: []string{"postgres:", dir}})
	}
	if err == nil {
		_, err = f.output(ctx, p.command("initdb", "-N", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--locale=C"))
	}
	if err == nil {
		err = p.Start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// command runs a program as postgres if this is root, as whom the server refuses to run.
func (p *Postgres) command(program string, args ...string) Command {
	words := append([]string{"env", "-C", p.Dir, "PGDATA=data", filepath.Join(p.bin, program)}, args...)
	if os.Geteuid() == 0 {
		words = append([]string{"setpriv", "--reuid=postgres", "--regid=postgres", "--init-groups"}, words...)
	}
	return Command{Path: words[0], Args: words[1:]}
}

// URL returns the address of a database.
func (p *Postgres) URL(database string) string {
	return "postgres://postgres@/" + database + "?host=" + p.Dir + "&port=5432"
}

// NewDatabase makes an empty one, and returns its name.
func (p *Postgres) NewDatabase(ctx context.Context) (string, error) {
	name := fmt.Sprint("test", p.databases.Add(1))
	_, err := p.Query(ctx, "postgres", "CREATE DATABASE "+name)
	return name, err
}

// Query runs a statement, and returns the text of each row's one column.
func (p *Postgres) Query(ctx context.Context, database, sql string, args ...any) ([]string, error) {
	conn, err := pgx.Connect(ctx, p.URL(database))
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, sql, args...) // rows has the error
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// Start returns once the server answers.
func (p *Postgres) Start(ctx context.Context) (err error) {
	p.process, err = p.fleet.Start(p.command("postgres", "-k", p.Dir, "-p", "5432", "-c", "listen_addresses=", "-c", "dynamic_shared_memory_type=mmap"), nil, nil)
	if err != nil {
		return err
	}
	return Wait(ctx, "PostgreSQL to answer", func(ctx context.Context) error {
		_, err := p.Query(ctx, "postgres", "SELECT ''")
		return err
	})
}

// Crash ends the server at once, so that its next start must recover.
func (p *Postgres) Crash(ctx context.Context) error {
	if p.process == nil || !p.process.Running() {
		return nil
	}
	if err := p.process.Signal(syscall.SIGQUIT); err != nil {
		return err
	}
	_, err := p.process.Wait(ctx)
	return err
}

// Close ends the server, and removes its files.
func (p *Postgres) Close() error {
	return errors.Join(p.Crash(context.Background()), os.RemoveAll(p.Dir))
}
