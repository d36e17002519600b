// Command brine is every one of Brine's programs. It acts as the program that
// it was started as, through a link such as salt-master, or that its first
// argument names.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"syscall"

	"github.com/brine/brine/daemons/internal/api"
	"github.com/brine/brine/daemons/internal/cli/callcmd"
	"github.com/brine/brine/daemons/internal/cli/checkcmd"
	"github.com/brine/brine/daemons/internal/cli/cpcmd"
	"github.com/brine/brine/daemons/internal/cli/exportcmd"
	"github.com/brine/brine/daemons/internal/cli/keycmd"
	"github.com/brine/brine/daemons/internal/cli/movecmd"
	"github.com/brine/brine/daemons/internal/cli/runcmd"
	"github.com/brine/brine/daemons/internal/cli/saltcmd"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/daemons/internal/eauth"
	"github.com/brine/brine/daemons/internal/master"
	"github.com/brine/brine/daemons/internal/minion"
	"github.com/brine/brine/daemons/internal/monitor"
	"github.com/brine/brine/daemons/internal/version"
)

type mainFunc func(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int

var programs = []struct {
	name, summary string
	main          mainFunc
}{
	{"salt-master", "run the master", serve(daemon.Spec[*config.Master]{Name: "salt-master", Load: config.LoadMaster, Run: master.Run})},
	{"salt-minion", "run a minion", thrifty(25, serve(daemon.Spec[*config.Minion]{Name: "salt-minion", Load: config.LoadMinion, Run: minion.Run}))},
	{"salt-api", "serve the REST API", thrifty(50, serve(daemon.Spec[*config.API]{Name: "salt-api", Load: config.LoadAPI, Run: api.Run}))},
	{"salt", "run a function on minions", command(saltcmd.Main)},
	{"salt-key", "list, accept and delete minions' keys", command(keycmd.Main)},
	{"salt-run", "run a function on the master", command(runcmd.Main)},
	{"salt-call", "run a function on this minion", command(callcmd.Main)},
	{"salt-cp", "copy files to minions", command(cpcmd.Main)},
	{"check", "report what a site needs that Brine has or lacks", command(checkcmd.Main)},
	{"move-store", "copy a master's keys and store into a cluster's database", command(movecmd.Main)},
	{"export-cache", "write cached grains, pillar and mine for a return to Python Salt", command(exportcmd.Main)},
}

func main() {
	monitor.StopHeapSampling()
	os.Exit(run(os.Args, os.Stdin, os.Stdout, os.Stderr))
}

func run(argv []string, stdin io.Reader, stdout, stderr io.Writer) int {
	argv[0] = filepath.Base(argv[0])
	if argv[0] == eauth.PAMProgram {
		return eauth.PAMMain(stdin, stdout, stderr)
	}
	for i, name := range argv[:min(2, len(argv))] {
		for _, p := range programs {
			if p.name == name {
				return p.main(context.Background(), argv[i+1:], stdin, stdout, stderr)
			}
		}
	}
	if len(argv) < 2 {
		usage(stderr)
		return daemon.ExitUsage
	}
	switch argv[1] {
	case "-h", "--help", "help":
		usage(stdout)
	case "--version", "version":
		fmt.Fprintln(stdout, version.Line("brine"))
	default:
		fmt.Fprintf(stderr, "brine: there is no program %q\n\n", argv[1])
		usage(stderr)
		return daemon.ExitUsage
	}
	return 0
}

func usage(w io.Writer) {
	fmt.Fprint(w, "Usage: brine PROGRAM [options]\n\nPrograms, each with its own --help:\n")
	for _, p := range programs {
		fmt.Fprintf(w, "  %-12s %s\n", p.name, p.summary)
	}
}

func serve[C daemon.Config](spec daemon.Spec[C]) mainFunc {
	return func(ctx context.Context, args []string, _ io.Reader, stdout, stderr io.Writer) int {
		return daemon.Main(ctx, spec, args, stdout, stderr)
	}
}

// thrifty gives GOGC a lower default. It is for a daemon whose heap is so small
// that a collection costs little.
func thrifty(percent int, main mainFunc) mainFunc {
	return func(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(percent)
		}
		return main(ctx, args, stdin, stdout, stderr)
	}
}

// command lets a first signal end a command's context, and a second its process.
func command(main mainFunc) mainFunc {
	return func(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop)
		return main(ctx, args, stdin, stdout, stderr)
	}
}
