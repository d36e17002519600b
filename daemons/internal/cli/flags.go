// Package cli holds what Salt's commands have in common: the flags for output,
// targets and arguments, and the printing of results.
package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

// maxStdinLine bounds one argument that is read from standard input.
const maxStdinLine = 64 << 20

// Alias gives the flag called name other long names, which the help leaves out.
func Alias(fs *pflag.FlagSet, name string, aliases ...string) {
	flag := fs.Lookup(name)
	for _, alias := range aliases {
		fs.AddFlag(&pflag.Flag{Name: alias, Value: flag.Value, NoOptDefVal: flag.NoOptDefVal, Hidden: true})
	}
}

// Unsupported adds one of Salt's flags that Brine lacks, so that using it is
// answered with the reason. Short may be empty.
func Unsupported(fs *pflag.FlagSet, name, short string, takesValue bool, reason string) {
	flag := fs.VarPF(refused{errors.New(reason)}, name, short, "")
	flag.Hidden = true
	if !takesValue {
		flag.NoOptDefVal = "true"
	}
}

type refused struct{ reason error }

func (r refused) Set(string) error { return r.reason }
func (refused) String() string     { return "" }
func (refused) Type() string       { return "string" }

// ArgFlags are the flags that say how a function's arguments are read.
type ArgFlags struct {
	fs      *pflag.FlagSet
	noParse string
	stdin   bool
}

// AddArgFlags adds --no-parse and --args-stdin.
func AddArgFlags(fs *pflag.FlagSet) *ArgFlags {
	f := &ArgFlags{fs: fs}
	fs.StringVar(&f.noParse, "no-parse", os.Getenv("SALT_NO_PARSE"), "keep the keyword arguments with these comma-separated `NAMES` as text")
	fs.BoolVar(&f.stdin, "args-stdin", false, "read more options and arguments from standard input, one a line")
	return f
}

// NoParse returns the names for args.Parse.
func (f *ArgFlags) NoParse() []string {
	return strings.FieldsFunc(f.noParse, func(r rune) bool { return r == ',' || r == ' ' })
}

// Words returns what is left of the parsed command line after its flags. With
// --args-stdin it first parses the lines of stdin as more of that line.
func (f *ArgFlags) Words(stdin io.Reader) ([]string, error) {
	words := f.fs.Args()
	if !f.stdin {
		return words, nil
	}
	var more []string
	lines := bufio.NewScanner(stdin)
	lines.Buffer(nil, maxStdinLine)
	for lines.Scan() {
		more = append(more, lines.Text())
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("reading arguments from standard input: %w", err)
	}
	if err := f.fs.Parse(more); err != nil || len(more) == 0 {
		return words, err
	}
	return append(words, f.fs.Args()...), nil
}
