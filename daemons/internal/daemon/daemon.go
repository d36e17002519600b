// Package daemon is the shell around each of Brine's daemons: flags, log, pid
// file, folders, user, signals and systemd. Commands share its Flags and NewLog.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/footprint"
	"github.com/brine/brine/daemons/internal/logging"
	"github.com/brine/brine/daemons/internal/version"
	"github.com/brine/brine/framing/value"
)

// Config is a *config.Master or a *config.Minion.
type Config interface{ Shared() *config.Common }

// A Spec describes a daemon.
type Spec[C Config] struct {
	// Name is the program's name. The executable, started under this name, must
	// come to Main with this Spec, since that is how --daemon detaches.
	Name string
	// Load is config.LoadMaster or config.LoadMinion.
	Load func(dir string, overrides *value.Map) (C, error)
	// Run serves until ctx ends, and returns once all that it started has ended.
	// It runs as the configured user, with pki_dir, cachedir and sock_dir in place,
	// and calls [Serving] once it serves.
	Run func(ctx context.Context, cfg C, log *slog.Logger) error
}

// Main runs a daemon with args, which lack the program's name, and returns its
// exit code. A stop that ctx or a signal asked for is a success.
func Main[C Config](ctx context.Context, spec Spec[C], args []string, stdout, stderr io.Writer) int {
	flags := NewFlags(spec.Name, "[options]")
	flags.override("user", false, "user", "u", "run as `USER`")
	flags.override("pidfile", true, "pid-file", "", "keep the process id in `FILE`")
	background := flags.BoolP("daemon", "d", false, "run in the background")
	if code, done := flags.Parse(args, stdout, stderr); done {
		return code
	}
	if flags.NArg() > 0 {
		return flags.UsageError(stderr, fmt.Errorf("unexpected argument %q", flags.Arg(0)))
	}
	fail := func(err error) int {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			fmt.Fprintf(stderr, "%s: error: %s\n", spec.Name, line)
		}
		return exitCode(err)
	}

	ctx, stop := watchSignals(ctx)
	defer stop()
	cfg, err := spec.Load(flags.ConfigDir, flags.Overrides())
	if err != nil {
		return fail(err)
	}
	common := cfg.Shared()
	if err := common.Refusal(); err != nil {
		return fail(err)
	}
	log, err := NewLog(common, stderr)
	if err != nil {
		return fail(err)
	}
	defer log.Close()
	// A process that detaches does this too, so that the terminal sees any fault.
	site, err := prepare(spec.Name, common)
	if err != nil {
		return fail(err)
	}
	if *background {
		site.pid.release()
		if err := detach(ctx, flags, common); err != nil {
			return fail(err)
		}
		return 0
	}
	defer site.pid.release()
	supervisor, err := findSupervisor()
	if site.warn(err); supervisor != nil {
		defer supervisor.conn.Close()
		ctx = context.WithValue(ctx, supervisorKey{}, supervisor)
	}
	if err := site.enter(cfg, log); err != nil {
		return fail(err)
	}

	LogNotices(ctx, log.Logger, common)
	log.Info("Starting " + version.Line(spec.Name))
	if err := footprint.Shed(); err != nil {
		log.Debug("The pages that only the start needed stay mapped", "error", err)
	}
	if err := spec.Run(ctx, cfg, log.Logger); err != nil && (ctx.Err() == nil || !errors.Is(err, context.Canceled)) {
		log.Log(ctx, logging.LevelCritical, spec.Name+" stopped: "+err.Error())
		return exitCode(err)
	}
	log.Info(spec.Name + " stopped")
	return 0
}

// watchSignals returns a context that the first signal to stop cancels. A second
// one has its usual effect, which ends a shutdown that hangs.
func watchSignals(ctx context.Context) (context.Context, func()) {
	stoppers := []os.Signal{syscall.SIGTERM, syscall.SIGINT}
	if !signal.Ignored(syscall.SIGHUP) {
		stoppers = append(stoppers, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(ctx, stoppers...)
	cancelStop := context.AfterFunc(ctx, stop)
	// Go would otherwise exit when the reader of the console log goes away.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	return ctx, func() {
		signal.Stop(brokenPipes)
		cancelStop()
		stop()
	}
}
