package actions

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/web"
	"github.com/brine/brine/framing/value"
)

// commandArgs are the arguments of both commands and scripts.
type commandArgs struct {
	Name string `salt:"name,required" doc:"The command; or for a script its source, or any word followed by its arguments."`
	modules.CommandOptions
	Stateful      any  `salt:"stateful" default:"false" doc:"Let the output say what changed, as JSON or a last line such as changed=yes comment=text. A list with test_name gives the command for a test run."`
	IgnoreTimeout bool `salt:"ignore_timeout" default:"false" doc:"Succeed even if the timeout ends the command."`
	state.Lenient
}

type runOnly struct {
	RedirectStderr bool `salt:"redirect_stderr" default:"false" doc:"Send standard error to standard output."`
	_              any  `salt:"root,unsupported"`
}

type scriptOnly struct {
	Source   string     `salt:"source" doc:"The script: a salt://, http:// or https:// URL, or a path."`
	Args     any        `salt:"args" doc:"Its arguments: a list, or a string to split as a shell would."`
	Defaults *value.Map `salt:"defaults" doc:"Variables for the template."`
	Context  *value.Map `salt:"context" doc:"Variables for the template, which win over defaults."`
}

type runArgs struct {
	commandArgs
	runOnly
}

type scriptArgs struct {
	commandArgs
	scriptOnly
}

func cmdStates() state.Module {
	return state.NewModule("cmd",
		state.Func("run", "Run a command in a shell.", cmdRun),
		state.Func("script", "Fetch a script and run it.", cmdScript),
		state.Func("wait", "Run a command only when a watched state changes.", idle[runArgs]).Alias("watch"),
		state.Func("wait_script", "Run a script only when a watched state changes.", func(_ context.Context, _ *state.Call, a scriptArgs) (state.Plan, error) {
			a.templateVariables()
			return state.Done("")
		}),
		state.Func("mod_watch", "Run the command or script, because a watched state changed.", cmdWatch),
	)
}

// idle is the plan of a state that acts only in its mod_watch.
func idle[A any](context.Context, *state.Call, A) (state.Plan, error) { return state.Done("") }

func cmdWatch(ctx context.Context, c *state.Call, a struct {
	commandArgs
	runOnly
	scriptOnly
	Sfun string `salt:"sfun,required" doc:"The state's own function."`
}) (state.Plan, error) {
	switch a.Sfun {
	case "run", "wait", "watch":
		return cmdRun(ctx, c, runArgs{a.commandArgs, a.runOnly})
	case "script", "wait_script":
		return cmdScript(ctx, c, scriptArgs{a.commandArgs, a.scriptOnly})
	}
	return state.Plan{}, module.Failf("cmd.%s does not work with the watch requisite, please use cmd.wait or cmd.wait_script", a.Sfun)
}

func cmdRun(ctx context.Context, c *state.Call, a runArgs) (state.Plan, error) {
	a.prepare(ctx, c)
	foreseen := state.Result{Comment: `Command "` + a.Name + `" would have been executed`, Changes: value.NewMap("cmd", a.Name)}
	return a.plan(ctx, c, "cmd.run_all", foreseen, func(ctx context.Context) (*value.Map, string, error) {
		res, err := c.Shell(ctx, a.Name, a.CommandOptions, a.RedirectStderr)
		return res, `Command "` + a.Name + `" run`, err
	})
}

func cmdScript(ctx context.Context, c *state.Call, a scriptArgs) (state.Plan, error) {
	a.prepare(ctx, c)
	a.PythonShell = module.Some(true)
	first, rest, _ := strings.Cut(a.Name, " ")
	script := modules.Script{Source: cmp.Or(a.Source, first), Args: a.Args, CommandOptions: a.CommandOptions, Vars: a.templateVariables()}
	if !value.Truthy(a.Args) {
		script.Args = rest
	} else if a.Source == "" {
		script.Source = a.Name
	}
	shown := web.Redact(a.Name)
	foreseen := state.Result{Comment: "Command '" + shown + "' would have been executed"}
	return a.plan(ctx, c, "cmd.script", foreseen, func(ctx context.Context) (*value.Map, string, error) {
		res, err := c.RunScript(module.Inner(ctx), script)
		if res.Bool("cache_error") {
			return res, fmt.Sprintf("Unable to cache script %s from saltenv '%s'", web.Redact(script.Source), a.Saltenv), err
		}
		return res, "Command '" + shown + "' run", err
	})
}

// templateVariables returns the template's variables. It takes the unknown
// arguments for some, which are then not warned of.
func (a scriptArgs) templateVariables() *value.Map {
	if a.Template.Value == "" {
		return nil
	}
	vars := a.Unknown.Copy()
	*a.Unknown = *value.NewMap()
	vars.Update(a.Defaults)
	vars.Update(a.Context)
	return vars
}

// testName returns the command that stands in for this one in a test run, if any.
func (a *commandArgs) testName() string {
	if items, _ := value.Items(a.Stateful); len(items) > 0 {
		first, _ := items[0].(*value.Map)
		return first.Text("test_name")
	}
	return ""
}

func (a *commandArgs) isStateful() bool {
	items, _ := value.Items(a.Stateful)
	return a.Stateful == true || len(items) > 0
}

// prepare settles the defaults that depend on the run.
func (a *commandArgs) prepare(ctx context.Context, c *state.Call) {
	if c.Test {
		a.Name = cmp.Or(a.testName(), a.Name)
	}
	a.Saltenv = c.Saltenv()
	a.Shell = cmp.Or(a.Shell, c.Grains.Having(ctx, "shell").Text("shell"))
	if _, ok := hostfile.OwnUmask(ctx); ok { // the engine's, which may be zero
		a.Umask = module.Opt[string]{}
	}
	if c.Low.Bool("no_log") {
		a.OutputLoglevel = "quiet"
	}
}

// execution runs a command, and returns its pid, retcode and output, and a comment.
type execution func(context.Context) (res *value.Map, comment string, err error)

// plan returns the plan for an execution, which disabling the function fun forbids.
func (a *commandArgs) plan(ctx context.Context, c *state.Call, fun string, foreseen state.Result, run execution) (state.Plan, error) {
	if _, ok := c.Funcs.Lookup(fun); !ok {
		return state.Plan{}, module.Failf("'%s' is not available.", fun)
	}
	if c.Test && a.testName() != "" { // the tree's own way to look, as unless is
		r, err := a.carry(ctx, run)
		if r.Outcome == state.Succeeded && r.Changes.Len() > 0 {
			r.Outcome = state.Pending
		}
		return state.Plan{Result: r}, err
	}
	if a.isStateful() {
		foreseen = state.Result{}
	}
	return state.Change(foreseen.Comment, foreseen.Changes, func(ctx context.Context) (state.Result, error) { return a.carry(ctx, run) })
}

func (a *commandArgs) carry(ctx context.Context, run execution) (state.Result, error) {
	if info, err := os.Stat(a.Cwd); a.Cwd != "" && a.Template.Value == "" && (err != nil || !info.IsDir()) {
		return state.Result{}, module.Failf(`Desired working directory "%s" is not available`, a.Cwd)
	}
	res, comment, err := run(ctx)
	if err != nil {
		return state.Result{}, err
	}
	if a.IgnoreTimeout && res.Int("retcode") == 1 && strings.Contains(res.Text("stdout"), " : Timed out after ") {
		res.Set("retcode", 0)
	}
	r := state.Result{Comment: comment, Changes: res}
	if res.Bool("retcode") {
		r.Outcome = state.Failed
	}
	if a.isStateful() && !res.Bool("cache_error") {
		return reinterpret(r)
	}
	return r, nil
}
