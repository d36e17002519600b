package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/output"
	"github.com/brine/brine/framing/value"
)

// OutputFlags are the flags that say how results are printed.
type OutputFlags struct {
	out, indent, file         string
	stateOutput, stateVerbose string
	appendFile, diff          bool
	noColor, forceColor       bool
}

// AddOutputFlags adds --out and its relatives.
func AddOutputFlags(fs *pflag.FlagSet) *OutputFlags {
	f := &OutputFlags{}
	fs.StringVar(&f.out, "out", "", "print with the outputter `NAME`: nested, json, yaml, txt, raw, pprint, highstate, key or quiet")
	fs.StringVar(&f.indent, "out-indent", "", "indent by `N` spaces; a negative number gives one line")
	fs.StringVar(&f.file, "out-file", "", "write results to `FILE`")
	fs.BoolVar(&f.appendFile, "out-file-append", false, "add to that file rather than replace it")
	fs.BoolVar(&f.noColor, "no-color", false, "never colour the output")
	fs.BoolVar(&f.forceColor, "force-color", false, "colour the output even if it is not a terminal")
	fs.StringVar(&f.stateOutput, "state-output", "", "show states in `MODE`: full, terse, mixed, changes or filter, each also with _id")
	fs.StringVar(&f.stateVerbose, "state-verbose", "", "whether to show states that changed nothing: `True` or False")
	fs.BoolVar(&f.diff, "output-diff", false, "show only the states that changed or failed")
	for _, suffix := range []string{"", "-indent", "-file", "-file-append"} {
		Alias(fs, "out"+suffix, "output"+suffix)
	}
	Alias(fs, "no-color", "no-colour")
	Alias(fs, "force-color", "force-colour")
	Alias(fs, "state-output", "state_output")
	Alias(fs, "state-verbose", "state_verbose")
	return f
}

// A Printer prints results as the flags and settings ask. It holds nothing open.
type Printer struct {
	// Chosen is the outputter that --out or the output setting names, if any.
	Chosen string

	stdout io.Writer
	file   string
	opts   output.Options
}

// Printer checks the parsed flags and empties the file of --out-file. Call it
// before doing the work, so that a mistake in them cannot lose a result.
func (f *OutputFlags) Printer(c *config.Common, stdout io.Writer) (*Printer, error) {
	p := &Printer{Chosen: cmp.Or(f.out, c.Output), stdout: stdout, file: f.file}
	if _, err := output.Format(p.Chosen, value.NewMap(), p.opts); err != nil {
		return nil, err
	}
	var err error
	if p.opts.Indent, err = f.indentation(c); err != nil {
		return nil, err
	}
	if p.opts.State, err = f.stateOptions(c); err != nil {
		return nil, err
	}
	p.opts.KeepEscapes = !c.StripColors
	p.opts.Color = f.forceColor || !f.noColor && c.Color && f.file == "" && isTerminal(stdout)
	if f.file == "" {
		return p, nil
	}
	mode := os.O_TRUNC
	if f.appendFile {
		mode = os.O_APPEND
	}
	return p, p.toFile(mode, func(io.Writer) error { return nil })
}

func (f *OutputFlags) indentation(c *config.Common) (*int, error) {
	text := f.indent
	if text == "" && c.OutputIndent != nil {
		text = value.Str(c.OutputIndent)
	}
	if text == "" {
		return nil, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n > 1000 {
		return nil, fmt.Errorf("--out-indent and output_indent take a whole number up to 1000, not %q", text)
	}
	return &n, nil
}

func (f *OutputFlags) stateOptions(c *config.Common) (output.StateOptions, error) {
	verbose, err := strconv.ParseBool(cmp.Or(f.stateVerbose, strconv.FormatBool(c.StateVerbose)))
	if err != nil {
		return output.StateOptions{}, fmt.Errorf("--state-verbose takes True or False, not %q", f.stateVerbose)
	}
	mode := strings.ToLower(cmp.Or(f.stateOutput, c.StateOutput))
	if !slices.Contains([]string{"full", "terse", "mixed", "changes", "filter"}, strings.TrimSuffix(mode, "_id")) {
		return output.StateOptions{}, fmt.Errorf("--state-output and state_output take full, terse, mixed, changes or filter, not %q", mode)
	}
	return output.StateOptions{
		Output: mode, HideClean: !verbose || f.diff || c.StateOutputDiff,
		NoProfile: !c.StateOutputProfile, Percent: c.StateOutputPct, Tabular: c.StateTabular,
		Terse: results(c.StateOutputTerse), Exclude: results(c.StateOutputExclude),
	}, nil
}

// results reads a list of state results, or text with commas between them.
func results(setting any) (names []string) {
	items, ok := value.Items(setting)
	if !ok && setting != nil {
		return strings.Split(value.Str(setting), ",")
	}
	for _, item := range items {
		names = append(names, value.Str(item))
	}
	return names
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	_, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ)
	return err == nil
}

// Print prints one result. Out is the outputter that came with it, which gives
// way to the chosen one; if it is empty or unknown, nested is used. A retcode
// other than 0 shows in the colours.
func (p *Printer) Print(data any, out string, retcode int) error {
	// As in Salt, choosing highstate does not force it on what is not a state run.
	if p.Chosen != "" && p.Chosen != "highstate" {
		out = p.Chosen
	}
	if !output.Has(out) {
		out = "nested"
	}
	opts := p.opts
	opts.Retcode = retcode
	write := func(w io.Writer) error { return output.Write(w, out, data, opts) }
	if p.file != "" {
		return p.toFile(os.O_APPEND, write)
	}
	return write(p.stdout)
}

func (p *Printer) toFile(mode int, write func(io.Writer) error) error {
	file, err := os.OpenFile(p.file, os.O_WRONLY|os.O_CREATE|mode, 0o666) // the user's own file, under their umask
	if err != nil {
		return fmt.Errorf("--out-file: %w", err)
	}
	return errors.Join(write(file), file.Close())
}

// OutGiven reports whether the command line names an outputter.
func (f *OutputFlags) OutGiven() bool { return f.out != "" }
