// Package checkcmd is brine check, which tells whether Brine can run a site.
package checkcmd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/pflag"

	"github.com/brine/brine/daemons/internal/check"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/daemons/internal/version"
)

// Exit codes, besides daemon.ExitUsage. The last two are from sysexits.h.
const (
	exitUnsupported = 1
	exitUnfinished  = 70
	exitUnreadable  = 78
)

const usage = "Usage: brine check [-c DIR] [--file-root DIR] [--pillar-root DIR] [--out json] [options]\n"

const help = `
Reads a site's settings and trees, and reports what Brine runs natively, what it
runs through Python, and what is unsupported. It changes nothing, fetches nothing
and runs none of the site's code. It says what it did not read or could not decide.

Exit status: 0 if nothing is unsupported, 1 if something is, 64 for bad usage,
70 if the check did not finish, and 78 if the site cannot be read.

Options:
`

// Main runs the command and returns its exit code.
func Main(ctx context.Context, args []string, _ io.Reader, stdout, stderr io.Writer) int {
	var o check.Options
	flags := pflag.NewFlagSet("brine check", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SortFlags = false
	flags.StringVarP(&o.ConfigDir, "config-dir", "c", "", "read the configuration in `DIR` (default $SALT_CONFIG_DIR or /etc/salt, or none if a root is given)")
	flags.StringArrayVar(&o.FileRoots, "file-root", nil, "read the states in `DIR`, in place of file_roots; may be repeated")
	flags.StringArrayVar(&o.PillarRoots, "pillar-root", nil, "read the pillars in `DIR`, in place of pillar_roots; may be repeated")
	flags.StringArrayVar(&o.Exclude, "exclude", nil, "leave out the files and folders whose names in a root match `GLOB`; may be repeated")
	flags.StringVar(&o.Python, "python", "", "take `PROGRAM` as the interpreter, in place of python_executable")
	out := flags.String("out", "text", "write the report as `FORMAT`: text or json")
	all := flags.BoolP("all", "a", false, "in text, give every file and line, for what is native too")
	wantsVersion := flags.Bool("version", false, "print the version")
	wantsHelp := flags.BoolP("help", "h", false, "print this help")
	err := flags.Parse(args)
	switch {
	case err != nil:
	case *wantsHelp:
		fmt.Fprint(stdout, usage, help, flags.FlagUsagesWrapped(100))
		return 0
	case *wantsVersion:
		fmt.Fprintln(stdout, version.Line("brine check"))
		return 0
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q; give a folder with -c or --file-root", flags.Arg(0))
	case *out != "text" && *out != "json":
		err = fmt.Errorf("--out must be text or json, not %q", *out)
	}
	if err != nil {
		fmt.Fprintf(stderr, "%s\nbrine check: error: %v\n", usage, err)
		return daemon.ExitUsage
	}
	report, err := check.Run(ctx, o)
	if err == nil && *out == "json" {
		encoder := json.NewEncoder(stdout)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(report)
	} else if err == nil {
		err = report.WriteText(stdout, *all)
	}
	if err != nil {
		fmt.Fprintln(stderr, "brine check:", err)
	}
	switch {
	case errors.Is(err, check.ErrInput):
		return exitUnreadable
	case err != nil:
		return exitUnfinished
	case report.Verdict == check.Unsupported:
		return exitUnsupported
	}
	return 0
}
