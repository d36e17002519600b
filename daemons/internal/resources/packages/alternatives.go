package packages

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// group is the programs that can stand behind one generic name.
type group struct {
	tools
	name   string
	redHat bool
}

type groupArgs struct {
	Name string `salt:"name,required" doc:"The generic name, such as editor."`
}

type choiceArgs struct {
	groupArgs
	Path string `salt:"path,required" doc:"The program that can stand behind the name."`
}

type newChoiceArgs struct {
	groupArgs
	Link     string `salt:"link,required" doc:"The generic name's path, such as /usr/bin/editor."`
	Path     string `salt:"path,required" doc:"The program that can stand behind the name."`
	Priority int    `salt:"priority,required" doc:"The highest wins, unless one is set by hand."`
}

// inGroup is arguments that name a group, and some paths.
type inGroup interface {
	operands() (name string, paths []string)
}

func (a groupArgs) operands() (string, []string)     { return a.Name, nil }
func (a choiceArgs) operands() (string, []string)    { return a.Name, []string{a.Path} }
func (a newChoiceArgs) operands() (string, []string) { return a.Name, []string{a.Link, a.Path} }

func (h host) group(ctx context.Context, env *modules.Env, a inGroup) (group, error) {
	name, paths := a.operands()
	if !isWord(name) || strings.Contains(name, "/") {
		return group{}, module.Invalidf("%q is not the name of an alternative", name)
	}
	for _, path := range paths {
		if !filepath.IsAbs(path) || strings.ContainsFunc(path, unicode.IsControl) {
			return group{}, module.Invalidf("%q is not an absolute path", path)
		}
	}
	return group{tools{host: h, env: env}, name, env.Grains.Having(ctx, "os_family").Text("os_family") == "RedHat"}, nil
}

func (g group) command(args ...string) modules.Program {
	return modules.Program{Args: append([]string{either(g.redHat, "alternatives", "update-alternatives")}, args...)}
}

// do carries out an action that takes the group's name and then any paths.
func (g group) do(ctx context.Context, action string, paths ...string) (string, error) {
	return g.run(ctx, g.command(append([]string{action, g.name}, paths...)...))
}

func (g group) add(ctx context.Context, a newChoiceArgs) (string, error) {
	return g.run(ctx, g.command("--install", a.Link, g.name, a.Path, strconv.Itoa(a.Priority)))
}

// display returns the tool's description, or its complaint if there is no such group.
func (g group) display(ctx context.Context) (string, error) {
	out, err := g.env.Exec(ctx, g.command("--display", g.name))
	return either(out.Code != 0 && out.Stderr != "", out.Stderr, out.Stdout), err
}

func (g group) has(ctx context.Context, path string) (bool, error) {
	text, err := g.display(ctx)
	return slices.ContainsFunc(lines(text), func(line string) bool { return strings.HasPrefix(line, path+" - ") }), err
}

// current is empty if there is no such group.
func (g group) current() string {
	path, _ := os.Readlink(g.path("etc/alternatives", g.name))
	return path
}

func (g group) link() string {
	record, _ := hostfile.Read(g.path("var/lib", either(g.redHat, "", "dpkg"), "alternatives", g.name), hostfile.MaxText)
	if rows := lines(string(record)); len(rows) > 1 {
		return rows[1]
	}
	return ""
}

func orFalse(text string) any { return either[any](text != "", text, false) }

func groupFunc[A inGroup, R any](h host, name, doc string, fn func(group, context.Context, A) (R, error)) function {
	return module.Func(name, doc, func(ctx context.Context, env *modules.Env, a A) (r R, err error) {
		g, err := h.group(ctx, env, a)
		if err != nil {
			return r, err
		}
		return fn(g, ctx, a)
	})
}

func (h host) alternativesFunctions() module.Module[*modules.Env] {
	return module.New("alternatives",
		groupFunc(h, "display", "Describe a generic name and its alternatives.", func(g group, ctx context.Context, _ groupArgs) (string, error) {
			return g.display(ctx)
		}),
		groupFunc(h, "show_link", "Return the path of a generic name, or False.", func(g group, _ context.Context, _ groupArgs) (any, error) {
			return orFalse(g.link()), nil
		}),
		groupFunc(h, "show_current", "Return the program behind a generic name, or False.", func(g group, _ context.Context, _ groupArgs) (any, error) {
			return orFalse(g.current()), nil
		}),
		groupFunc(h, "check_exists", "Say whether a program is one of the alternatives.", func(g group, ctx context.Context, a choiceArgs) (bool, error) {
			return g.has(ctx, a.Path)
		}),
		groupFunc(h, "check_installed", "Say whether a program is the one behind a generic name.", func(g group, _ context.Context, a choiceArgs) (bool, error) {
			return g.current() == a.Path, nil
		}),
		groupFunc(h, "install", "Register an alternative.", group.add),
		groupFunc(h, "remove", "Remove an alternative.", func(g group, ctx context.Context, a choiceArgs) (string, error) {
			return g.do(ctx, "--remove", a.Path)
		}),
		groupFunc(h, "set", "Choose an alternative by hand.", func(g group, ctx context.Context, a choiceArgs) (string, error) {
			return g.do(ctx, "--set", a.Path)
		}),
		groupFunc(h, "auto", "Let priority choose the alternative.", func(g group, ctx context.Context, _ groupArgs) (string, error) {
			return g.do(ctx, "--auto")
		}),
	)
}

// groupState describes a state whose results repeat its arguments, as Salt's do.
func groupState[A inGroup](h host, name, doc string, plan func(group, context.Context, A) (state.Plan, error)) state.Function {
	return state.Func(name, doc, func(ctx context.Context, c *state.Call, a A) (state.Plan, error) {
		g, err := h.group(ctx, c.Env, a)
		if err != nil {
			return state.Plan{}, err
		}
		p, err := plan(g, ctx, a)
		p.Extra = value.NewMap()
		for _, key := range []string{"link", "path", "priority"} {
			if v, ok := c.Low.Lookup(key); ok {
				p.Extra.Set(key, v)
			}
		}
		if apply := p.Apply; apply != nil {
			p.Apply = func(ctx context.Context) (state.Result, error) {
				r, err := apply(ctx)
				r.Extra = p.Extra
				return r, err
			}
		}
		return p, err
	})
}

func (h host) alternativesStates() state.Module {
	return state.NewModule("alternatives",
		groupState(h, "install", "Ensure that a program is registered as an alternative.", group.planAdd),
		groupState(h, "remove", "Ensure that a program is not an alternative.", group.planRemove),
		groupState(h, "set", "Ensure that a program is the chosen alternative.", group.planSet),
		groupState(h, "auto", "Ensure that priority chooses the alternative.", group.planAuto),
	)
}

func (g group) planAdd(ctx context.Context, a newChoiceArgs) (state.Plan, error) {
	if has, err := g.has(ctx, a.Path); err != nil {
		return state.Plan{}, err
	} else if has {
		return state.Done(fmt.Sprintf("Alternative %s for %s is already registered", a.Path, g.name))
	}
	comment := fmt.Sprintf("Alternative will be set for %s to %s with priority %d", g.name, a.Path, a.Priority)
	return state.Change(comment, nil, func(ctx context.Context) (r state.Result, _ error) {
		if _, err := g.add(ctx, a); err != nil {
			return r, module.Failf("Alternative for %s not installed: %w", g.name, err)
		}
		r.Changes = value.NewMap("name", g.name, "link", a.Link, "path", a.Path, "priority", a.Priority)
		r.Comment = fmt.Sprintf("Alternative for %s set to path %s with priority %d", g.name, a.Path, a.Priority)
		if g.current() != a.Path {
			r.Comment = fmt.Sprintf("Alternative %s for %s registered with priority %d and not set to default", a.Path, g.name, a.Priority)
		}
		return r, nil
	})
}

func failing(format string, a ...any) (state.Plan, error) {
	return state.Plan{Result: state.Result{Outcome: state.Failed, Comment: fmt.Sprintf(format, a...)}}, nil
}

func (g group) planRemove(ctx context.Context, a choiceArgs) (state.Plan, error) {
	switch has, err := g.has(ctx, a.Path); {
	case err != nil:
		return state.Plan{}, err
	case !has && g.current() == "":
		return failing("Alternative for %s doesn't exist", g.name)
	case !has:
		return state.Done(fmt.Sprintf("Alternative for %s is set to it's default path %s", g.name, g.current()))
	}
	return state.Change(fmt.Sprintf("Alternative for %s will be removed", g.name), nil, func(ctx context.Context) (r state.Result, _ error) {
		if _, err := g.do(ctx, "--remove", a.Path); err != nil {
			return r, err
		}
		r.Comment = fmt.Sprintf("Alternative for %s removed", g.name)
		if current := g.current(); current != "" {
			r.Comment, r.Changes = r.Comment+". Falling back to path "+current, value.NewMap("path", current)
		}
		return r, nil
	})
}

func (g group) planSet(ctx context.Context, a choiceArgs) (state.Plan, error) {
	if g.current() == a.Path {
		return state.Done(fmt.Sprintf("Alternative for %s already set to %s", g.name, a.Path))
	}
	if has, err := g.has(ctx, a.Path); err != nil {
		return state.Plan{}, err
	} else if !has {
		return failing("Alternative %s for %s doesn't exist", a.Path, g.name)
	}
	return state.Change(fmt.Sprintf("Alternative for %s will be set to path %s", g.name, a.Path), nil, func(ctx context.Context) (r state.Result, _ error) {
		if _, err := g.do(ctx, "--set", a.Path); err != nil {
			return r, err
		}
		return state.Result{Comment: fmt.Sprintf("Alternative for %s set to path %s", g.name, a.Path), Changes: value.NewMap("path", a.Path)}, nil
	})
}

func (g group) planAuto(ctx context.Context, _ groupArgs) (state.Plan, error) {
	text, err := g.display(ctx)
	if err != nil {
		return state.Plan{}, err
	}
	if first, _, _ := strings.Cut(text, "\n"); strings.HasSuffix(first, " auto mode") || strings.HasSuffix(first, " status is auto.") {
		return state.Done(g.name + " already in auto mode")
	}
	return state.Change(g.name+" will be put in auto mode", nil, func(ctx context.Context) (state.Result, error) {
		out, err := g.do(ctx, "--auto")
		if err != nil {
			return state.Result{}, err
		}
		return state.Result{Changes: value.NewMap("result", out)}, nil
	})
}
