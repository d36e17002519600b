package daemon

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/brine/brine/daemons/internal/version"
	"github.com/brine/brine/framing/value"
)

// Flags is a command line with the flags that all of Salt's programs have. A
// program adds its own to the embedded set before it calls Parse.
type Flags struct {
	*pflag.FlagSet
	// ConfigDir is for config.LoadMaster or LoadMinion. It is empty by default.
	ConfigDir string

	usage                 string
	help, version, report bool
	settings              []settingFlag
}

// A settingFlag is a flag that overrides a setting.
type settingFlag struct {
	setting string
	isPath  bool
	value   *string
}

// NewFlags returns the flags of a program. Usage is what follows the program's
// name in its help, such as "[options] TARGET FUNCTION".
func NewFlags(program, usage string) *Flags { return newFlags(program, usage, "l") }

// NewLongFlags is [NewFlags] for a program that has its own use for -l.
func NewLongFlags(program, usage string) *Flags { return newFlags(program, usage, "") }

func newFlags(program, usage, levelShort string) *Flags {
	f := &Flags{FlagSet: pflag.NewFlagSet(program, pflag.ContinueOnError), usage: usage}
	f.SetOutput(io.Discard)
	f.SortFlags = false
	f.BoolVarP(&f.help, "help", "h", false, "print this help")
	f.BoolVar(&f.version, "version", false, "print the version")
	f.BoolVarP(&f.report, "versions-report", "V", false, "print the versions of the program and its libraries")
	f.StringVarP(&f.ConfigDir, "config-dir", "c", "", "read the configuration in `DIR` (default $SALT_CONFIG_DIR or /etc/salt)")
	f.override("log_level", false, "log-level", levelShort,
		"console log `LEVEL`: all, garbage, trace, debug, profile, info, warning, error, critical or quiet")
	f.override("log_file", true, "log-file", "", "write the log to `FILE`")
	f.override("log_level_logfile", false, "log-file-level", "", "`LEVEL` for the log file")
	return f
}

func (f *Flags) override(setting string, isPath bool, name, short, help string) {
	f.settings = append(f.settings, settingFlag{setting, isPath, f.StringP(name, short, "", help)})
}

// Parse reads args, which lack the program's name. If it has answered them
// itself, with help, a version or a complaint, done is true and the program
// should exit with code.
func (f *Flags) Parse(args []string, stdout, stderr io.Writer) (code int, done bool) {
	switch err := f.FlagSet.Parse(args); {
	case err != nil:
		return f.UsageError(stderr, err), true
	case f.help:
		// The shells' completion reads this list. pflag shows each switch with a value, which none needs.
		const noise = "[=true|false]"
		options := strings.ReplaceAll(f.FlagUsagesWrapped(100), noise, strings.Repeat(" ", len(noise)))
		fmt.Fprintf(stdout, "Usage: %s %s\n\nOptions:\n%s", f.Name(), f.usage, options)
	case f.version:
		fmt.Fprintln(stdout, version.Line(f.Name()))
	case f.report:
		fmt.Fprint(stdout, version.Report())
	default:
		return 0, false
	}
	return 0, true
}

// UsageError reports a mistake in the command line, and returns the exit code.
func (f *Flags) UsageError(stderr io.Writer, err error) int {
	fmt.Fprintf(stderr, "Usage: %s %s\n\n%s: error: %v\n", f.Name(), f.usage, f.Name(), err)
	return ExitUsage
}

// Overrides returns a new map of the settings that the parsed flags give.
func (f *Flags) Overrides() *value.Map {
	overrides := value.NewMap()
	for _, s := range f.settings {
		text := *s.value
		if text == "" {
			continue
		}
		if s.isPath && !strings.Contains(text, "://") {
			// Without a working folder, the path stays relative to root_dir.
			if abs, err := filepath.Abs(text); err == nil {
				text = abs
			}
		}
		overrides.Set(s.setting, text)
	}
	return overrides
}
