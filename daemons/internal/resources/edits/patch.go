package edits

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/web"
	"github.com/brine/brine/framing/value"
)

type patchArgs struct {
	Name       string   `salt:"name,required" doc:"The file or folder to patch."`
	Source     []string `salt:"source,required" doc:"The patch, or a list of which the first that exists is used."`
	Hash       string   `salt:"source_hash" doc:"The hash that the patch must have."`
	HashName   string   `salt:"source_hash_name" doc:"The name to look for in a file of hashes."`
	SkipVerify bool     `salt:"skip_verify" default:"false" doc:"Check no hash."`
	Template   string   `salt:"template" doc:"jinja, if the patch is a template."`
	templateVars
	Options    string          `salt:"options" default:"" doc:"Further options for the patch program."`
	RejectFile string          `salt:"reject_file" doc:"Where to save the hunks that do not apply."`
	Strip      module.Opt[int] `salt:"strip" doc:"How many leading folders to drop from the patch's paths."`
	Saltenv    string          `salt:"saltenv" doc:"The environment of a salt:// source."`
	state.Lenient
}

// A patcher runs the patch program on one target with one patch.
type patcher struct {
	env  *modules.Env
	args []string
	text string
}

// An attempt is what cmd.run_all returned for one run of patch.
type attempt struct{ *value.Map }

func (a attempt) code() int64 { return a.Int("retcode") }

func (a attempt) output() string {
	return strings.TrimSpace(a.Text("stdout") + "\n" + a.Text("stderr"))
}

// run puts its flags first, where no option of the user's can swallow them.
func (p patcher) run(ctx context.Context, flags ...string) (attempt, error) {
	argv := value.Of(slices.Concat([]string{"patch"}, flags, p.args))
	out, err := p.env.Funcs.Call(ctx, p.env, "cmd.run_all", []any{argv}, value.NewMap(
		"stdin", p.text, "stdin_raw_newlines", true, "python_shell", false, "ignore_retcode", true, "output_loglevel", "quiet"))
	m, _ := out.(*value.Map)
	return attempt{m}, err
}

func planPatch(ctx context.Context, c *state.Call, a patchArgs) (state.Plan, error) {
	args, err := a.arguments()
	if err != nil {
		return state.Plan{}, err
	}
	text, err := a.fetch(ctx, c)
	if err != nil {
		return state.Plan{}, err
	}
	p := patcher{c.Env, args, text}
	trial, err := p.run(ctx, "--dry-run", "--batch", "--forward")
	switch {
	case err != nil:
		return state.Plan{}, err
	case trial.code() == 0:
		return state.Change("The patch would be applied", trial.Map, p.apply)
	case trial.code() > 1:
		return state.Plan{}, errors.New(trial.output())
	}
	reverse, err := p.run(ctx, "--dry-run", "--force", "--reverse")
	switch {
	case err != nil:
		return state.Plan{}, err
	case reverse.code() == 0:
		return state.Done("Patch was already applied")
	}
	return p.planFailure(trial, a.RejectFile), nil
}

func (p patcher) apply(ctx context.Context) (state.Result, error) {
	out, err := p.run(ctx, "--batch", "--forward", "--reject-file=-")
	if err == nil && out.code() != 0 {
		err = module.Failf("Failed to apply patch")
	}
	return said("Patch successfully applied", out.Map), err
}

// planFailure plans nothing but the saving of rejects, which a trial run does not write.
func (p patcher) planFailure(trial attempt, rejectFile string) state.Plan {
	comment := "Patch would not apply cleanly, no changes made. Results of dry-run are below."
	if rejectFile == "" {
		comment += " Run state again using the reject_file option to save rejects to a persistent file."
	}
	failed := state.Result{Outcome: state.Failed, Comment: comment + "\n\n" + trial.output()}
	if rejectFile == "" {
		return state.Plan{Result: failed}
	}
	return state.Plan{Result: failed, Apply: func(ctx context.Context) (state.Result, error) {
		_, err := p.run(ctx, "--batch", "--forward", "--reject-file="+rejectFile, "--output="+os.DevNull)
		return failed, err
	}}
}

// arguments checks the paths and options, and returns those that every run of patch gets.
func (a patchArgs) arguments() ([]string, error) {
	target := hostfile.ExpandHome(a.Name)
	info, err := os.Stat(target)
	switch {
	case !filepath.IsAbs(target):
		return nil, module.Failf("%s is not an absolute path", target)
	case errors.Is(err, fs.ErrNotExist):
		return nil, module.Failf("%s does not exist", target)
	case err != nil:
		return nil, err
	case a.RejectFile != "" && !filepath.IsAbs(a.RejectFile):
		return nil, module.Failf("'%s' is not an absolute path", a.RejectFile)
	}
	options, err := modules.SplitWords(a.Options)
	if err = cmp.Or(err, hostfile.CheckLinks(target), hostfile.CheckLinks(a.RejectFile)); err != nil {
		return nil, err
	}
	if ours := slices.DeleteFunc(slices.Clone(options), func(o string) bool { return !isReserved(o) }); len(ours) > 0 {
		return nil, module.Failf("The following CLI options are not allowed: %s", strings.Join(ours, ", "))
	}
	if !info.IsDir() {
		return append(options, target), nil
	}
	// A -p among the options comes later, and so wins.
	return slices.Concat([]string{"--strip=" + strconv.Itoa(a.Strip.Value), "--directory=" + target}, options), nil
}

// isReserved reports whether an option would undo the state's own, or write in a trial run.
func isReserved(option string) bool {
	if long, ok := strings.CutPrefix(option, "--"); ok {
		name, _, _ := strings.Cut(long, "=") // which may be abbreviated
		return slices.ContainsFunc([]string{"forward", "reject-file", "output", "input", "dry-run"},
			func(full string) bool { return strings.HasPrefix(full, name) })
	}
	letters, ok := strings.CutPrefix(option, "-")
	letters = strings.TrimLeft(letters, "bceEflnRstTuZ") // those that take no value
	return ok && letters != "" && strings.Contains("Nroi", letters[:1])
}

func (a patchArgs) fetch(ctx context.Context, c *state.Call) (string, error) {
	from := source{hashName: a.HashName, saltenv: cmp.Or(a.Saltenv, c.Saltenv()), template: a.Template, templateVars: a.templateVars}
	if !a.SkipVerify {
		from.hash = a.Hash
	}
	for _, from.url = range a.Source {
		if a.Hash == "" && !a.SkipVerify && strings.HasPrefix(strings.ToLower(from.url), "http") {
			return "", module.Failf("Unable to verify upstream hash of source file %s, please set source_hash or set skip_verify to True", web.Redact(from.url))
		}
		if text, err := from.text(ctx, c.Env); !errors.Is(err, fs.ErrNotExist) {
			return text, err
		}
	}
	if len(a.Source) == 1 {
		return "", module.Failf("Source file %s not found in saltenv '%s'", web.Redact(from.url), from.saltenv)
	}
	return "", module.Failf("none of the specified sources were found")
}
