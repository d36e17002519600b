package git

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/web"
	"github.com/brine/brine/framing/value"
)

// optionList is a list of options, or a text that is split as a shell would.
type optionList []string

func (l *optionList) Coerce(v any) (err error) {
	var list module.Opt[[]string]
	if text, ok := v.(string); ok {
		list.Value, err = modules.SplitWords(text)
	} else {
		err = list.Coerce(v)
	}
	if *l = list.Value; len(*l) > 0 && list.Value[len(*l)-1] == "--" {
		*l = list.Value[:len(*l)-1]
	}
	return err
}

type optionArgs struct {
	Opts    optionList `salt:"opts" default:"" doc:"Further options for the subcommand."`
	GitOpts optionList `salt:"git_opts" default:"" doc:"Options for git itself, which go before the subcommand."`
}

// command returns the words of a subcommand, less the operands that are empty.
func (o optionArgs) command(name string, operands ...word) []string {
	args := slices.Concat(o.GitOpts, []string{name}, o.Opts)
	for _, operand := range operands {
		if operand != "" {
			args = append(args, string(operand))
		}
	}
	return args
}

type repoArgs struct {
	Cwd string `salt:"cwd,required" doc:"The repository's folder."`
	account
	retcode
}

func (a repoArgs) repo(env *modules.Env) repo { return a.open(env, a.Cwd) }

type revArgs struct {
	repoArgs
	Rev word `salt:"rev" default:"HEAD" doc:"The revision."`
}

type reachArgs struct {
	optionArgs
	keys
	Saltenv string `salt:"saltenv" default:"base" doc:"The environment of a salt:// identity."`
}

func (a reachArgs) from(r repo) repo {
	r.access = access{identities: a.Identity, saltenv: a.Saltenv}
	return r
}

func clone(ctx context.Context, env *modules.Env, a struct {
	repoArgs
	URL  word   `salt:"url" doc:"What to clone."`
	Name string `salt:"name" doc:"A folder to make in cwd for the clone; by default cwd is the clone."`
	reachArgs
	login
}) (bool, error) {
	if a.URL == "" {
		return false, module.Invalidf("Missing 'url' argument")
	}
	r := a.from(a.repo(env))
	address, err := r.logIn(string(a.URL), a.login)
	if err != nil {
		return false, err
	}
	dir := a.Name
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(r.dir, dir)
	}
	_, err = r.in("").reach(ctx, append(a.command("clone"), "--", address, dir)...)
	return true, err
}

func fetch(ctx context.Context, env *modules.Env, a struct {
	repoArgs
	Remote   word      `salt:"remote" doc:"The remote's name; by default the current branch's."`
	Force    bool      `salt:"force" default:"false" doc:"Accept branches whose history was rewritten."`
	Refspecs commaList `salt:"refspecs" doc:"What to fetch, as a list or with commas between the items."`
	reachArgs
}) (*value.Map, error) {
	r := a.from(a.repo(env))
	r.options = a.GitOpts
	args := append([]string(a.Opts), "--")
	if address, err := r.logIn(string(a.Remote), login{}); err != nil {
		return nil, err
	} else if address != "" {
		args = append(args, address)
	}
	return r.fetch(ctx, a.Force, append(args, a.Refspecs...)...)
}

func pull(ctx context.Context, env *modules.Env, a struct {
	repoArgs
	reachArgs
}) (string, error) {
	out, err := a.from(a.repo(env)).reach(ctx, a.command("pull")...)
	return out.Stdout, err
}

func lsRemote(ctx context.Context, env *modules.Env, a struct {
	Cwd    string `salt:"cwd" doc:"The repository, which is not needed if remote is a URL."`
	Remote word   `salt:"remote" default:"origin" doc:"A remote's name or URL."`
	Ref    word   `salt:"ref" doc:"A pattern for the refs to return."`
	account
	retcode
	reachArgs
	login
}) (*value.Map, error) {
	r := a.from(a.open(env, a.Cwd))
	address, err := r.logIn(string(a.Remote), a.login)
	if err != nil {
		return nil, err
	}
	out, err := r.reach(ctx, a.command("ls-remote", word(address), a.Ref)...)
	found := value.NewMap()
	for line := range strings.SplitSeq(out.Stdout, "\n") {
		if hash, name, ok := strings.Cut(line, "\t"); ok {
			found.Set(name, hash)
		}
	}
	return found, err
}

func checkout(ctx context.Context, env *modules.Env, a struct {
	repoArgs
	Rev   word `salt:"rev" doc:"The branch or revision; optional if opts has -b or -B."`
	Force bool `salt:"force" default:"false" doc:"Discard local changes."`
	optionArgs
}) (string, error) {
	if a.Rev == "" && !slices.Contains(a.Opts, "-b") && !slices.Contains(a.Opts, "-B") {
		return "", module.Invalidf("'rev' argument is required unless -b or -B in opts")
	}
	if a.Force {
		a.Opts = slices.Insert(a.Opts, 0, "--force")
	}
	out, err := a.repo(env).must(ctx, a.command("checkout", a.Rev)...)
	return strings.TrimSpace(out.Stderr + "\n" + out.Stdout), err
}

func initialize(ctx context.Context, env *modules.Env, a struct {
	repoArgs
	Bare bool `salt:"bare" default:"false" doc:"Make it without a working tree."`
	initOptions
	optionArgs
}) (string, error) {
	r := a.repo(env)
	r.options = a.GitOpts
	return a.init(ctx, r, a.Bare, a.Opts...)
}

func revision(ctx context.Context, env *modules.Env, a struct {
	revArgs
	Short bool `salt:"short" default:"false" doc:"Abbreviate the hash."`
}) (string, error) {
	if a.Short {
		return a.repo(env).run(ctx, "rev-parse", "--short", string(a.Rev))
	}
	return a.repo(env).run(ctx, "rev-parse", string(a.Rev))
}

func revParse(ctx context.Context, env *modules.Env, a struct {
	repoArgs
	Rev word `salt:"rev" doc:"The revision, if opts needs one."`
	optionArgs
}) (string, error) {
	return a.repo(env).run(ctx, a.command("rev-parse", a.Rev)...)
}

func currentBranch(ctx context.Context, env *modules.Env, a repoArgs) (string, error) {
	return a.repo(env).run(ctx, "rev-parse", "--abbrev-ref", "HEAD")
}

func describe(ctx context.Context, env *modules.Env, a revArgs) (string, error) {
	return a.repo(env).run(ctx, "describe", "--always", string(a.Rev))
}

func status(ctx context.Context, env *modules.Env, a repoArgs) (*value.Map, error) {
	listing, err := a.repo(env).run(ctx, "status", "-z", "--porcelain")
	kinds := map[string]string{"M": "modified", "A": "new", "D": "deleted", "??": "untracked"}
	files := value.NewMap()
	for entries := strings.Split(listing, "\x00"); len(entries) > 1 && len(entries[0]) > 3; entries = entries[1:] {
		code := strings.TrimSpace(entries[0][:2])
		appendTo(files, cmp.Or(kinds[code], code), entries[0][3:])
		if strings.ContainsAny(code, "RC") {
			entries = entries[1:] // the file's former name
		}
	}
	return files, err
}

type remotesArgs struct {
	repoArgs
	RedactAuth bool `salt:"redact_auth" default:"true" doc:"Hide the credentials in URLs."`
}

func remotes(ctx context.Context, env *modules.Env, a remotesArgs) (*value.Map, error) {
	listing, err := a.repo(env).run(ctx, "remote", "--verbose")
	if a.RedactAuth {
		listing = web.RedactText(listing)
	}
	all := value.NewMap()
	for line := range strings.SplitSeq(listing, "\n") {
		name, rest, _ := strings.Cut(line, "\t")
		for _, use := range []string{"fetch", "push"} {
			if address, _, ok := strings.Cut(rest, " ("+use+")"); ok {
				urls, known := all.Get(name).(*value.Map)
				if !known {
					urls = value.NewMap()
					all.Set(name, urls)
				}
				urls.Set(use, address)
			}
		}
	}
	return all, err
}

func remoteGet(ctx context.Context, env *modules.Env, a struct {
	remotesArgs
	Remote string `salt:"remote" default:"origin" doc:"The remote's name."`
}) (any, error) {
	all, err := remotes(ctx, env, a.remotesArgs)
	if err == nil && all.Get(a.Remote) == nil {
		err = module.Failf("Remote '%s' not present in git checkout located at %s", a.Remote, a.Cwd)
	}
	return all.Get(a.Remote), err
}

func isWorktree(ctx context.Context, env *modules.Env, a struct {
	Cwd string `salt:"cwd,required" doc:"The folder."`
	account
}) (bool, error) {
	r := a.open(env, a.Cwd)
	if info, _ := os.Stat(r.dir); info == nil || !info.IsDir() {
		return false, nil
	}
	top, err := r.exec(ctx, "rev-parse", "--show-toplevel")
	if err != nil || top.Code != 0 {
		return false, err
	}
	link, _ := hostfile.Read(filepath.Join(top.Stdout, ".git"), 1<<16) // a folder in the main working tree
	return strings.HasPrefix(string(link), "gitdir: /"), nil
}

func version(ctx context.Context, env *modules.Env, a struct {
	Versioninfo bool `salt:"versioninfo" default:"false" doc:"Return a list of its parts."`
}) (any, error) {
	line, err := repo{env: env}.run(ctx, "--version")
	text, _, _ := strings.Cut(strings.TrimPrefix(line, "git version "), " ")
	if err != nil || !a.Versioninfo {
		return text, err
	}
	var parts []any
	for part := range strings.SplitSeq(text, ".") {
		if n, err := strconv.ParseInt(part, 10, 64); err == nil {
			parts = append(parts, n)
		} else {
			parts = append(parts, part)
		}
	}
	return parts, nil
}
