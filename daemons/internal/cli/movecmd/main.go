// Package movecmd is brine move-store, which fills a cluster's database from a master that was alone.
package movecmd

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/daemons/internal/cluster"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/daemons/internal/pg"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/daemons/internal/store"
)

// Main runs the command and returns its exit code.
func Main(ctx context.Context, args []string, _ io.Reader, stdout, stderr io.Writer) int {
	flags := daemon.NewFlags("brine move-store", "[options]")
	if code, done := flags.Parse(args, stdout, stderr); done {
		return code
	} else if flags.NArg() > 0 {
		return flags.UsageError(stderr, errors.New("it takes no arguments; the database is that in database_url"))
	}
	cfg, err := config.LoadMaster(flags.ConfigDir, flags.Overrides())
	if err == nil {
		err = move(ctx, cfg, stdout)
	}
	if err != nil {
		fmt.Fprintln(stderr, "brine move-store: nothing was moved:", err)
		return daemon.ExitFailure
	}
	fmt.Fprintln(stdout, "The copy is complete. The key folders and the SQLite store are as they were, and are no longer used.")
	return 0
}

func move(ctx context.Context, cfg *config.Master, stdout io.Writer) error {
	if !cfg.Clustered() {
		return errors.New("set database_url in the master's configuration first")
	}
	if err := daemon.BecomeUser(&cfg.Common); err != nil {
		return err
	}
	pub, _ := event.MasterPaths(cfg.SockDir)
	if bus, err := event.Dial(ctx, pub); err == nil {
		bus.Close()
		return errors.New("a master is running; stop it first, or what it learns meanwhile is lost")
	}
	alone := *cfg
	alone.DatabaseURL = ""
	from, err := roster.OpenExisting(ctx, &alone)
	if err != nil {
		return err
	}
	tables := []pg.Table{cluster.KeyTable(from.Keys)}
	if from.Store != nil {
		defer from.Store.Close()
		tables = append(tables, store.Tables(ctx, from.Store)...)
	}
	db, err := pg.Open(ctx, cfg.DatabaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	return db.Fill(ctx, tables, func(table string, rows int, checked bool) {
		if checked {
			fmt.Fprintf(stdout, "%s: %d rows, copied and checked\n", table, rows)
		} else {
			fmt.Fprintf(stdout, "%s: %d rows so far\n", table, rows)
		}
	})
}
