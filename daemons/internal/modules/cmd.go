package modules

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/framing/value"
)

// CommandOptions are the arguments that every function which runs a command takes.
type CommandOptions struct {
	Cwd              string              `salt:"cwd" doc:"The working folder; by default the user's home."`
	Stdin            module.Opt[string]  `salt:"stdin" doc:"Text for standard input, in which \\n is a newline."`
	Runas            string              `salt:"runas" doc:"The user to run as."`
	Group            string              `salt:"group" doc:"The group to run as."`
	Shell            string              `salt:"shell" doc:"The shell; by default $SHELL, or else /bin/sh."`
	PythonShell      module.Opt[bool]    `salt:"python_shell" doc:"Whether a shell reads the command. By default it does in a job, and not in a template."`
	Env              environment         `salt:"env" doc:"Variables to set: a dictionary, or a list of them."`
	CleanEnv         bool                `salt:"clean_env" default:"false" doc:"Inherit no variables."`
	PrependPath      string              `salt:"prepend_path" doc:"Folders to put before those in PATH."`
	Rstrip           bool                `salt:"rstrip" default:"true" doc:"Drop white space from the end of the output."`
	Umask            module.Opt[string]  `salt:"umask" doc:"The umask, in octal."`
	Timeout          module.Opt[float64] `salt:"timeout" doc:"Seconds after which the command and its children are killed."`
	OutputLoglevel   string              `salt:"output_loglevel" default:"debug" doc:"The level at which output is logged; quiet logs nothing."`
	HideOutput       bool                `salt:"hide_output" default:"false" doc:"Leave the output out of the result."`
	ResetLocale      bool                `salt:"reset_system_locale" default:"true" doc:"Use the C locale."`
	IgnoreRetcode    bool                `salt:"ignore_retcode" default:"false" doc:"Do not fail the job for the exit status."`
	SuccessRetcodes  commaList           `salt:"success_retcodes" doc:"Exit statuses that count as 0."`
	SuccessStdout    commaList           `salt:"success_stdout" doc:"Texts that mean success when found in standard output."`
	SuccessStderr    commaList           `salt:"success_stderr" doc:"Texts that mean success when found in standard error."`
	StdinRawNewlines bool                `salt:"stdin_raw_newlines" default:"false" doc:"Leave \\n in stdin as it is."`
	Bg               bool                `salt:"bg" default:"false" doc:"Do not wait for the command, and discard its output."`
	Template         module.Opt[string]  `salt:"template" doc:"The engine, which must be jinja, that renders the command and cwd, or a script."`
	Saltenv          string              `salt:"saltenv" doc:"The environment of a script, and of what a template imports."`

	_ any `salt:"output_encoding,unsupported"`
	_ any `salt:"log_callback,unsupported"`
	_ any `salt:"password,unsupported"`
	_ any `salt:"use_vt,unsupported" default:"false"`
	_ any `salt:"encoded_cmd,unsupported" default:"false"`
}

type cmdArgs struct {
	Cmd commandLine `salt:"cmd,required" doc:"The command, as a string or a list of words."`
	CommandOptions
}

type cmdRunArgs struct {
	cmdArgs
	RedirectStderr bool `salt:"redirect_stderr" default:"true" doc:"Send standard error to standard output."`
	RaiseErr       bool `salt:"raise_err" default:"false" doc:"Make an exit status other than 0 an error."`
}

type cmdRunAllArgs struct {
	cmdArgs
	RedirectStderr bool `salt:"redirect_stderr" default:"false" doc:"Send standard error to standard output."`
}

func cmdModule() module.Module[*Env] {
	const (
		start   = "cmd cwd stdin runas group shell "
		middle  = " env clean_env template rstrip umask output_encoding output_loglevel log_callback hide_output timeout reset_system_locale ignore_retcode saltenv use_vt "
		usual   = start + "python_shell" + middle
		script  = "source args cwd stdin runas group shell python_shell env template "
		success = " success_retcodes success_stdout success_stderr"
	)
	return module.New("cmd",
		module.Func("run", "Run a command and return its output.", cmdRun).
			Positional(usual+"redirect_stderr bg password encoded_cmd raise_err prepend_path"+success),
		module.Func("shell", "Run a command in a shell, even from a template, and return its output.", cmdShell).
			Positional(start+middle+"bg password prepend_path"+success),
		module.Func("run_stdout", "Run a command and return its standard output.", cmdStdout).
			Positional(usual+"password prepend_path"+success),
		module.Func("run_stderr", "Run a command and return its standard error.", cmdStderr).
			Positional(usual+"password prepend_path"+success),
		module.Func("run_all", "Run a command and return its pid, retcode, stdout and stderr.", cmdRunAll).
			Positional(usual+"redirect_stderr password encoded_cmd prepend_path"+success),
		module.Func("retcode", "Run a command and return its exit status.", cmdRetcode).
			Positional(start+"python_shell env clean_env template umask output_encoding output_loglevel log_callback timeout reset_system_locale ignore_retcode saltenv use_vt password"+success),
		module.Func("run_bg", "Start a command and return its pid without waiting.", cmdRunBg).
			Positional("cmd cwd runas group shell python_shell env clean_env template umask timeout output_encoding output_loglevel log_callback reset_system_locale ignore_retcode saltenv password prepend_path"+success),
		module.Func("script", "Fetch a script, run it and return what cmd.run_all would.", cmdScript).
			Positional(script+"umask output_encoding output_loglevel log_callback hide_output timeout reset_system_locale saltenv use_vt bg password"+success),
		module.Func("script_retcode", "Fetch a script, render it with jinja unless told otherwise, run it and return its exit status.", cmdScriptRetcode).Default("template", "jinja").
			Positional(script+"umask timeout reset_system_locale saltenv output_encoding output_loglevel log_callback use_vt password"+success),
		module.Func("exec_code", "Run source code with an interpreter and return its standard output.", cmdExecCode).
			Positional("lang code cwd args"),
		module.Func("exec_code_all", "Run source code with an interpreter and return what cmd.run_all would.", cmdExecCodeAll).
			Positional("lang code cwd args"),
		module.Func("which", "Return the path of a program, or None.", cmdWhich),
		module.Func("which_bin", "Return the path of the first of several programs that exists, or None.", cmdWhichBin),
		module.Func("has_exec", "Report whether a program exists.", cmdHasExec),
	)
}

func cmdRun(ctx context.Context, env *Env, a cmdRunArgs) (string, error) {
	res, err := runCommand(ctx, env, a.cmdArgs, a.RedirectStderr)
	if err == nil && a.RaiseErr && !a.IgnoreRetcode && res.retcode != 0 {
		err = errors.New(res.stdout)
	}
	return res.stdout, err
}

func cmdShell(ctx context.Context, env *Env, a cmdRunArgs) (string, error) {
	a.PythonShell = module.Some(a.PythonShell.Or(true))
	return cmdRun(ctx, env, a)
}

func cmdStdout(ctx context.Context, env *Env, a cmdArgs) (string, error) {
	res, err := runCommand(ctx, env, a, false)
	return res.stdout, err
}

func cmdStderr(ctx context.Context, env *Env, a cmdArgs) (string, error) {
	res, err := runCommand(ctx, env, a, false)
	return res.stderr, err
}

func cmdRetcode(ctx context.Context, env *Env, a cmdArgs) (any, error) {
	res, err := runCommand(ctx, env, a, true)
	return res.fields().Get("retcode"), err
}

func cmdRunAll(ctx context.Context, env *Env, a cmdRunAllArgs) (*value.Map, error) {
	res, err := runCommand(ctx, env, a.cmdArgs, a.RedirectStderr)
	return res.fields(), err
}

func cmdRunBg(ctx context.Context, env *Env, a cmdArgs) (*value.Map, error) {
	a.Bg = true
	res, err := runCommand(ctx, env, a, false)
	return value.NewMap("pid", res.pid), err
}

// Shell runs a line in a shell for a state, and returns what cmd.run_all would.
func (e *Env) Shell(ctx context.Context, line string, o CommandOptions, mergeStderr bool) (*value.Map, error) {
	o.PythonShell = module.Some(true)
	return cmdRunAll(module.Inner(ctx), e, cmdRunAllArgs{cmdArgs{commandLine{text: line}, o}, mergeStderr})
}

type execCodeArgs struct {
	Lang string   `salt:"lang,required" doc:"The interpreter, such as python3."`
	Code string   `salt:"code,required" doc:"The source code."`
	Args []string `salt:"args" doc:"Arguments for the code."`
	CommandOptions
	RedirectStderr bool `salt:"redirect_stderr" default:"false" doc:"Send standard error to standard output."`
}

func cmdExecCode(ctx context.Context, env *Env, a execCodeArgs) (string, error) {
	res, err := cmdExecCodeAll(ctx, env, a)
	return res.Text("stdout"), err
}

func cmdExecCodeAll(ctx context.Context, env *Env, a execCodeArgs) (*value.Map, error) {
	if a.Bg || a.PythonShell.Value || a.Template.Value != "" {
		return nil, module.Invalidf("bg, python_shell and template cannot be used to run code")
	}
	who, err := lookupAccount(a.Runas, a.Group)
	if err != nil {
		return nil, err
	}
	f, err := os.CreateTemp("", "brine-code-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(f.Name())
	if _, err = f.WriteString(a.Code); err == nil && who.credential != nil {
		err = f.Chown(int(who.credential.UID), -1)
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return nil, err
	}
	a.PythonShell = module.Some(false)
	line := commandLine{words: append([]string{a.Lang, f.Name()}, a.Args...)}
	return cmdRunAll(ctx, env, cmdRunAllArgs{cmdArgs{line, a.CommandOptions}, a.RedirectStderr})
}

type programArgs struct {
	Cmd string `salt:"cmd,required" doc:"The program's name."`
}

func cmdWhich(_ context.Context, _ *Env, a programArgs) (any, error) { return which(a.Cmd), nil }

func cmdHasExec(_ context.Context, _ *Env, a programArgs) (bool, error) {
	return which(a.Cmd) != nil, nil
}

func cmdWhichBin(_ context.Context, _ *Env, a struct {
	Cmds []string `salt:"cmds,required" doc:"The programs' names, best first."`
}) (any, error) {
	return which(a.Cmds...), nil
}

// which looks in PATH and then in the standard folders that PATH may lack.
func which(names ...string) any {
	folders := filepath.SplitList(os.Getenv("PATH") + ":/sbin:/bin:/usr/sbin:/usr/bin:/usr/local/sbin:/usr/local/bin")
	for _, name := range names {
		if strings.Contains(name, "/") {
			if executable(name) {
				return name
			}
			continue
		}
		for _, dir := range folders {
			if path := filepath.Join(dir, name); filepath.IsAbs(dir) && executable(path) {
				return path
			}
		}
	}
	return nil
}

func executable(path string) bool { return isFile(path) && sys.Access(path, sys.X_OK) == nil }
