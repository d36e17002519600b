package packages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

func debconfFunctions() module.Module[*modules.Env] {
	return module.New("debconf",
		module.Func("get_selections", "Return every package's answers, each as question, type and value.", debconfSelections),
		module.Func("show", "Return a package's answers, each as question, type and value.", debconfShow),
		module.Func("set", "Answer a question.", debconfSet),
		module.Func("set_file", "Load a file of answers.", debconfSetFile).Positional("path saltenv"),
		module.Func("set_template", "Render a file of answers and load it.", debconfSetFile).Positional("path template context defaults saltenv"),
	)
}

func debconfStates() state.Module {
	return state.NewModule("debconf",
		state.Func("set", "Ensure that a package's questions have these answers.", planAnswers),
		state.Func("set_file", "Load a file of answers, in every run.", planAnswerFile),
	)
}

// answer is a line of debconf-get-selections.
type answer struct{ owner, question, kind, value string }

// line refuses an answer that would run into another.
func (a answer) line() (string, error) {
	if !isWord(a.owner) || !isWord(a.question) || !isWord(a.kind) || a.owner[0] == '#' {
		return "", module.Invalidf("A debconf package, question and type are one word each, unlike %q, %q and %q", a.owner, a.question, a.kind)
	}
	if strings.ContainsAny(a.value, "\r\n") || strings.HasSuffix(a.value, `\`) {
		return "", module.Invalidf("The answer to %s cannot hold a line break or end in a backslash", a.question)
	}
	return fmt.Sprintf("%s %s %s %s\n", a.owner, a.question, a.kind, a.value), nil
}

func readAnswers(ctx context.Context, env *modules.Env) ([]answer, error) {
	if !onPath("debconf-get-selections") {
		return nil, module.Failf("Reading debconf's answers needs the package debconf-utils")
	}
	out, err := env.Output(ctx, modules.Program{Args: []string{"debconf-get-selections"}})
	var all []answer
	for _, line := range lines(out) {
		if f := append(strings.SplitN(line, "\t", 4), ""); len(f) > 3 && line[0] != '#' {
			all = append(all, answer{f[0], f[1], f[2], f[3]})
		}
	}
	return all, err
}

// loadAnswers passes them as input, since they may be passwords.
func loadAnswers(ctx context.Context, env *modules.Env, text string) error {
	_, err := env.Output(ctx, modules.Program{Args: []string{"debconf-set-selections", "-"}, Stdin: text})
	return err
}

type debconfSelectionsArgs struct {
	Fetchempty bool `salt:"fetchempty" default:"true" doc:"Include questions whose answer is empty."`
}

func debconfSelections(ctx context.Context, env *modules.Env, a debconfSelectionsArgs) (*value.Map, error) {
	all, err := readAnswers(ctx, env)
	byOwner := value.NewMap()
	for _, one := range all {
		if a.Fetchempty || one.value != "" {
			byOwner.Set(one.owner, append(byOwner.List(one.owner), value.NewList(one.question, one.kind, one.value)))
		}
	}
	return byOwner, err
}

func debconfShow(ctx context.Context, env *modules.Env, a nameArgs) (any, error) {
	all, err := debconfSelections(ctx, env, debconfSelectionsArgs{Fetchempty: true})
	return all.Get(a.Name), err
}

type debconfSetArgs struct {
	Package  string `salt:"package,required" doc:"The package that asks."`
	Question string `salt:"question,required" doc:"The question's name."`
	Type     string `salt:"type,required" doc:"string, boolean, select, password and so on."`
	Value    any    `salt:"value,required" doc:"The answer."`
	Extra    []any  `salt:"extra,varargs" doc:"Further words of the answer."`
}

func answerText(kind string, v any) string {
	if kind != "boolean" {
		return value.Str(v)
	}
	return fmt.Sprint(isYes(value.Str(v)))
}

func debconfSet(ctx context.Context, env *modules.Env, a debconfSetArgs) (bool, error) {
	words := append([]string{answerText(a.Type, a.Value)}, texts(a.Extra)...)
	line, err := answer{a.Package, a.Question, a.Type, strings.Join(words, " ")}.line()
	if err != nil {
		return false, err
	}
	return true, loadAnswers(ctx, env, line)
}

type answerTemplate struct {
	Template string     `salt:"template" doc:"jinja, to render the file first."`
	Context  *value.Map `salt:"context" doc:"Variables for the template."`
	Defaults *value.Map `salt:"defaults" doc:"Variables that context overrides."`
	Saltenv  string     `salt:"saltenv" doc:"The environment of salt:// files."`
}

type answerFileArgs struct {
	Path string `salt:"path,required" doc:"The URL or path of a file in the format of debconf-set-selections."`
	answerTemplate
}

func (a answerFileArgs) read(ctx context.Context, env *modules.Env) (string, error) {
	if a.Template != "" && a.Template != "jinja" {
		return "", module.Invalidf("The template engine '%s' is not supported; Brine has jinja", a.Template)
	}
	path, err := env.Fetch(ctx, a.Path, a.Saltenv, modules.FetchOptions{})
	if err != nil {
		return "", err
	}
	content, err := hostfile.Read(path, hostfile.MaxText)
	if err != nil || a.Template == "" {
		return string(content), err
	}
	in, err := env.Template(ctx, cmp.Or(a.Saltenv, "base"), path, content)
	if err != nil {
		return "", err
	}
	in.Vars.Update(a.Defaults)
	in.Vars.Update(a.Context)
	return env.Renderer.Text(ctx, in)
}

func debconfSetFile(ctx context.Context, env *modules.Env, a answerFileArgs) (bool, error) {
	text, err := a.read(ctx, env)
	if err != nil {
		return false, err
	}
	return true, loadAnswers(ctx, env, text)
}

type answerFileStateArgs struct {
	Name   string `salt:"name,required" doc:"Has no effect."`
	Source string `salt:"source,required" doc:"The URL or path of a file in the format of debconf-set-selections."`
	answerTemplate
	state.Lenient
}

func planAnswerFile(_ context.Context, c *state.Call, a answerFileStateArgs) (state.Plan, error) {
	a.Saltenv = c.Saltenv()
	return state.Change("Debconf selections would have been set.", nil, func(ctx context.Context) (state.Result, error) {
		_, err := debconfSetFile(ctx, c.Env, answerFileArgs{a.Source, a.answerTemplate})
		if errors.Is(err, fs.ErrNotExist) {
			err = module.Failf("Unable to set debconf selections from file: %w", err)
		}
		return state.Result{Comment: "Debconf selections were set."}, err
	})
}

type answersArgs struct {
	nameArgs
	Data *value.Map `salt:"data,required" doc:"For each question, a dictionary of its type and value."`
	state.Lenient
}

func planAnswers(ctx context.Context, c *state.Call, a answersArgs) (state.Plan, error) {
	current, err := readAnswers(ctx, c.Env)
	if err != nil && (!c.Test || onPath("debconf-get-selections")) { // an earlier state may install it
		return state.Plan{}, err
	}
	var input, unchanged string
	foreseen, changes := value.NewMap(), value.NewMap()
	for question := range a.Data.All() {
		spec := a.Data.Map(value.Str(question))
		if !spec.Has("type") || !spec.Has("value") {
			return state.Plan{}, module.Invalidf("The question %s needs a type and a value", value.Str(question))
		}
		want := answer{a.Name, value.Str(question), spec.Text("type"), answerText(spec.Text("type"), spec.Get("value"))}
		line, err := want.line()
		if err != nil {
			return state.Plan{}, err
		}
		if slices.Contains(current, want) {
			unchanged += want.question + " "
			continue
		}
		input += line
		shown := either(want.kind == "password", "(password hidden)", want.value)
		foreseen.Set(question, "New value: "+shown)
		changes.Set(question, shown)
	}
	if input == "" {
		return state.Done("All specified answers are already set")
	}
	comment := either(unchanged != "", "Unchanged answers: "+unchanged, "")
	return state.Change(comment, foreseen, func(ctx context.Context) (state.Result, error) {
		if err := loadAnswers(ctx, c.Env, input); err != nil {
			return state.Result{}, module.Failf("Some settings failed to be applied: %w", err)
		}
		return state.Result{Comment: comment, Changes: changes}, nil
	})
}
