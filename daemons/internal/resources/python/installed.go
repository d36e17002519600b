package python

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/web"
	"github.com/brine/brine/framing/value"
)

type installedArgs struct {
	Name   string   `salt:"name,required" doc:"A requirement such as django>=4,<5, a path or a URL; unused with pkgs, requirements or editable."`
	Pkgs   []string `salt:"pkgs" doc:"Several requirements, for one run of pip."`
	PipBin string   `salt:"pip_bin" doc:"An older name for bin_env."`
	place
	pipOptions
	_ any `salt:"repo,unsupported"`
	state.Lenient
}

// installation is one run of pip.installed.
type installation struct {
	installedArgs
	tool    pip
	saltenv string
	wanted  []requirement
	before  map[string]string
}

func planInstalled(ctx context.Context, c *state.Call, a installedArgs) (state.Plan, error) {
	a.BinEnv = cmp.Or(a.BinEnv, a.PipBin)
	in := &installation{installedArgs: a, saltenv: c.Saltenv()}
	plan, err := in.look(ctx, c)
	if err != nil {
		plan.Result = state.Result{Outcome: state.Failed, Comment: err.Error()}
	}
	name := value.NewMap("name", web.RedactText(strings.Join(a.texts(), ";")))
	plan.Extra = name
	if apply := plan.Apply; apply != nil {
		plan.Apply = func(ctx context.Context) (state.Result, error) {
			result, err := apply(ctx)
			result.Extra = name
			return result, err
		}
	}
	return plan, nil
}

func (a installedArgs) texts() []string {
	if len(a.Pkgs) == 0 {
		return []string{a.Name}
	}
	return a.Pkgs
}

func (in *installation) look(ctx context.Context, c *state.Call) (_ state.Plan, err error) {
	unable := func(err error) (state.Plan, error) {
		return state.Plan{}, module.Failf("Error installing '%s': %w", web.RedactText(in.Name), err)
	}
	if in.tool, err = in.pip(c.Env, in.EnvVars); err != nil {
		return unable(err)
	}
	if _, known := hostfile.UID(in.User); in.User != "" && !known {
		return state.Plan{}, module.Failf("User %s does not exist", in.User)
	}
	if _, err := in.installing(c.Env); err != nil {
		return unable(err)
	}
	if in.Requirements != nil || in.Editable != nil {
		return state.Change(in.about("Requirements file '%s' will be processed.",
			`Package will be installed in editable mode (i.e. setuptools "develop mode") from %s.`), nil, in.applyFiles)
	}
	for _, text := range in.texts() {
		r, problem := parseRequirement(text)
		in.wanted, err = append(in.wanted, r), errors.Join(err, problem)
	}
	if err != nil {
		return state.Plan{}, err
	}
	if in.before, err = in.tool.installed(ctx); err != nil {
		return unable(err)
	}
	return in.planPackages(ctx, c.Test)
}

func (in *installation) planPackages(ctx context.Context, test bool) (state.Plan, error) {
	// In a real run it is quicker to let pip upgrade than to ask it first.
	targets := slices.DeleteFunc(slices.Clone(in.wanted), func(r requirement) bool {
		return in.met(r) && (!in.Upgrade || test && in.newest(ctx, r))
	})
	if len(targets) == 0 {
		return state.Done(in.comment(in.wanted, ""))
	}
	forecast := "Python package " + targets[0].String() + " is set to be installed"
	if len(in.wanted) > 1 {
		forecast = "Python package(s) set to be installed:\n" + web.RedactText(strings.Join(in.Pkgs, "\n"))
	}
	return state.Change(forecast, nil, func(ctx context.Context) (state.Result, error) { return in.applyPackages(ctx, targets) })
}

// met reports whether a requirement needed nothing before the run, upgrades aside.
func (in *installation) met(r requirement) bool {
	return !in.ForceReinstall && !in.IgnoreInstalled && r.admits(in.before[r.name])
}

// newest reports whether the index has nothing better for a requirement. It is
// false if pip cannot tell.
func (in *installation) newest(ctx context.Context, r requirement) bool {
	c, err := in.searching(in.tool.env, "index", "versions", r.name)
	if err != nil {
		return false
	}
	out, err := in.tool.exec(ctx, c)
	_, rest, found := strings.Cut(out.Stdout, "Available versions: ")
	if err != nil || !found {
		return strings.Contains(out.Stderr, "No matching distribution")
	}
	offered, _, _ := strings.Cut(rest, "\n")
	newer := clause{">", in.before[r.name]}
	return !slices.ContainsFunc(strings.Split(offered, ", "), func(v string) bool { return r.admits(v) && newer.admits(v) })
}

// comment names what needed nothing, and ends in last, if anything did.
func (in *installation) comment(untouched []requirement, last string) string {
	var b strings.Builder
	for _, r := range untouched {
		fmt.Fprintf(&b, "Python package %s was already installed\n", r)
	}
	if last == "" {
		if last = "All specified packages are already installed"; in.Upgrade {
			last += " and up-to-date"
		}
	}
	return b.String() + last
}

func (in *installation) applyPackages(ctx context.Context, targets []requirement) (state.Result, error) {
	texts := make([]string, len(targets))
	for i, r := range targets {
		texts[i] = r.text
	}
	out, err := in.tool.install(ctx, in.pipOptions, texts, in.saltenv)
	if err != nil {
		return state.Result{}, err
	}
	if out.Code != 0 {
		untouched := slices.DeleteFunc(in.wanted, func(r requirement) bool { return slices.Contains(texts, r.text) })
		return state.Result{}, errors.New(in.comment(untouched,
			fmt.Sprintf("Failed to install packages: %s. Error: %s %s", web.RedactText(strings.Join(texts, ", ")), out.Stdout, out.Stderr)))
	}
	after, err := in.tool.installed(ctx)
	if err != nil {
		return state.Result{}, err
	}
	var untouched []requirement
	changes, last, unseen := value.NewMap(), "", ""
	for _, r := range in.wanted {
		switch version := after[r.name]; {
		case in.met(r) && version == in.before[r.name]:
			untouched = append(untouched, r)
			continue
		case r.name == "":
			changes.Set(r.String()+"==???", "Installed")
		case version == "":
			unseen += fmt.Sprintf("\nThere was no error installing package '%s' although it does not show when calling 'pip.freeze'.", r)
		case !idle(out):
			changes.Set(r.name+"=="+version, "Installed")
		}
		last = "All packages were successfully installed"
	}
	return state.Result{Comment: in.comment(untouched, cmp.Or(strings.TrimSpace(unseen), last)), Changes: changes}, nil
}

// about returns a sentence for the requirements files and one for the editable packages, where there are any.
func (in *installation) about(files, editable string) string {
	var sentences []string
	if in.Requirements != nil {
		sentences = append(sentences, strings.Replace(files, "%s", in.Requirements.String(), 1))
	}
	if in.Editable != nil {
		sentences = append(sentences, strings.Replace(editable, "%s", in.Editable.String(), 1))
	}
	return strings.Join(sentences, " ")
}

func (in *installation) applyFiles(ctx context.Context) (state.Result, error) {
	out, err := in.tool.install(ctx, in.pipOptions, in.Pkgs, in.saltenv)
	if err != nil || out.Code != 0 {
		problem := out.Stdout + " " + out.Stderr
		if err != nil {
			problem = err.Error()
		}
		return state.Result{}, errors.New(in.about(`Unable to process requirements file "%s"`, "Unable to install from VCS checkout %s.") + " Error: " + problem)
	}
	changes, files := value.NewMap(), "Requirements were already installed."
	if in.Requirements != nil && !idle(out) {
		changes.Set("requirements", true)
		files = "Successfully processed requirements file %s."
	}
	if in.Editable != nil {
		changes.Set("editable", true)
	}
	return state.Result{Comment: in.about(files, "Package successfully installed from VCS checkout %s."), Changes: changes}, nil
}
