package modules

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
)

// Program is a command that a function runs for its own ends. No shell reads
// it, it gets the C locale, and neither its input nor its output is logged.
type Program struct {
	Args  []string
	Dir   string
	Runas string
	Env   map[string]string // added to the job's
	Stdin string
}

// Output is what became of a Program. The texts have no white space at the end.
type Output struct {
	Code           int
	Stdout, Stderr string
}

// Exec runs a program. An exit status other than zero is not an error.
func (e *Env) Exec(ctx context.Context, p Program) (Output, error) {
	a := cmdArgs{Cmd: commandLine{words: p.Args}, CommandOptions: CommandOptions{
		Cwd: p.Dir, Runas: p.Runas, Env: p.Env, Stdin: module.Some(p.Stdin), StdinRawNewlines: true, Shell: "/bin/sh",
		PythonShell: module.Some(false), Rstrip: true, ResetLocale: true, IgnoreRetcode: true, OutputLoglevel: "quiet",
	}}
	e.Log.Info("Executing command", "command", p.Args[0])
	res, err := runCommand(module.Inner(ctx), e, a, false)
	if err != nil {
		return Output{}, fmt.Errorf("%s: %w", p.Args[0], err)
	}
	if res.truncated {
		return Output{}, fmt.Errorf("%s printed more than max_command_output", p.Args[0])
	}
	return Output{res.retcode, res.stdout, res.stderr}, nil
}

// Output runs a program that must exit with zero, and returns its standard output.
func (e *Env) Output(ctx context.Context, p Program) (string, error) {
	out, err := e.Exec(ctx, p)
	if err == nil && out.Code != 0 {
		err = fmt.Errorf("%s exited with %d: %s", p.Args[0], out.Code, strings.TrimSpace(cmp.Or(out.Stderr, out.Stdout)))
	}
	return out.Stdout, err
}
