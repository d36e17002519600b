// Package exportcmd is brine export-cache, which prepares a return to Python Salt.
package exportcmd

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/daemons/internal/takeover"
)

// Main runs the command and returns its exit code.
func Main(ctx context.Context, args []string, _ io.Reader, stdout, stderr io.Writer) int {
	flags := daemon.NewFlags("brine export-cache", "[options] --release 3008|3006")
	name := flags.String("release", "", "write the grains, pillar and mine as Salt `RELEASE` reads them: 3008 or 3006")
	if code, done := flags.Parse(args, stdout, stderr); done {
		return code
	}
	release := takeover.Release(*name)
	if release != takeover.Salt3008 && release != takeover.Salt3006 || flags.NArg() > 0 {
		return flags.UsageError(stderr, errors.New("give --release 3008 or --release 3006, and no arguments"))
	}
	cfg, err := config.LoadMaster(flags.ConfigDir, flags.Overrides())
	if err == nil {
		err = export(ctx, cfg, release, stdout, stderr)
	}
	if err != nil {
		fmt.Fprintln(stderr, "brine export-cache:", err)
		return daemon.ExitFailure
	}
	return 0
}

func export(ctx context.Context, cfg *config.Master, release takeover.Release, stdout, stderr io.Writer) error {
	if cfg.Clustered() {
		return errors.New("database_url is set, and a cluster's keys and data cannot be exported")
	}
	if err := daemon.BecomeUser(&cfg.Common); err != nil {
		return err
	}
	pub, _ := event.MasterPaths(cfg.SockDir)
	if bus, err := event.Dial(ctx, pub); err == nil {
		bus.Close()
		return errors.New("a master is running; stop it first, or what it learns meanwhile is lost")
	}
	r, err := roster.OpenExisting(ctx, cfg)
	if err != nil {
		return err
	}
	if r.Store == nil {
		return fmt.Errorf("there is nothing to export: Brine's master has never run on %s", cfg.CacheDir)
	}
	done, err := takeover.Export(ctx, r.Store, cfg.CacheDir, release, func(err error) { fmt.Fprintln(stderr, "Warning:", err) })
	fmt.Fprintf(stdout, "Files for Salt %s in %s: %d written, %d removed.\n", release, cfg.CacheDir, done.Written, done.Removed)
	if n := done.Imported + done.Dropped; n > 0 {
		fmt.Fprintf(stdout, "Entries that Salt had changed since Brine did, and that were kept so: %d.\n", n)
	}
	if err == nil && done.Skipped > 0 {
		err = fmt.Errorf("%d files could not be written or removed", done.Skipped)
	}
	return errors.Join(err, roster.HandBack(cfg), r.Store.Close())
}
