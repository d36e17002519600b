package archives

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/web"
	"github.com/brine/brine/framing/value"
)

type listArgs struct {
	Name    string `salt:"name,required" doc:"The archive's path or URL."`
	Format  string `salt:"archive_format" doc:"tar or zip; by default as the name ends."`
	Options string `salt:"options" doc:"A gzip, bzip2, xz or zstd command. It is not run, as Brine reads those itself."`
	Strip   int    `salt:"strip_components" doc:"How many leading parts to drop from each name."`
	Clean   bool   `salt:"clean" default:"false" doc:"Remove a downloaded archive from the cache afterwards."`
	Verbose bool   `salt:"verbose" default:"false" doc:"Sort the names into folders, files and links, and give those of the top level."`
	Saltenv string `salt:"saltenv" default:"base" doc:"The environment of a salt:// URL."`
	Hash    string `salt:"source_hash" doc:"The archive's hash, or a file that holds it."`
	_       bool   `salt:"use_etag,unsupported" default:"false"`
}

func archiveList(ctx context.Context, env *modules.Env, a listArgs) (any, error) {
	format, err := formatOf(a.Format, a.Name)
	if err != nil {
		return nil, err
	}
	if err := checkDecompressor(a.Options); err != nil {
		return nil, module.Invalidf("'options' %w", err)
	}
	if a.Strip < 0 || a.Strip > 1<<16 {
		return nil, module.Failf("'strip_components' must be a positive integer")
	}
	f, err := a.open(ctx, env)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	all, err := list(ctx, f, format)
	if err != nil {
		return nil, module.Failf("Unable to list contents of %s: %w", web.Redact(a.Name), err)
	}
	if format == "zip" {
		all = all.withParents()
	}
	if a.Strip > 0 {
		all = all.placed(options{strip: a.Strip})
	}
	if a.Verbose {
		return all.describe(), nil
	}
	return slices.Sorted(slices.Values(all.names(entry.shown))), nil
}

func (a listArgs) open(ctx context.Context, env *modules.Env) (_ *os.File, err error) {
	var o modules.FetchOptions
	if a.Hash != "" {
		if o.Sum, err = env.SourceSum(ctx, a.Hash, a.Name, "", "", a.Saltenv); err != nil {
			return nil, err
		}
	}
	path, err := env.Fetch(ctx, a.Name, a.Saltenv, o)
	if err != nil {
		return nil, err
	}
	if a.Clean && !(source{url: a.Name}).isLocal() {
		defer os.Remove(path)
	}
	return hostfile.Open(path)
}

// commaList is a list, or one text with commas between its items.
type commaList []string

// Coerce implements module.Coercer.
func (l *commaList) Coerce(v any) error {
	if text, ok := v.(string); ok {
		for item := range strings.SplitSeq(text, ",") {
			*l = append(*l, strings.TrimSpace(item))
		}
		return nil
	}
	var items module.Opt[[]string]
	err := items.Coerce(v)
	*l = items.Value
	return err
}

func archiveUnzip(ctx context.Context, env *modules.Env, a struct {
	Path         string    `salt:"zip_file,required" doc:"The archive's path."`
	Dest         string    `salt:"dest,required" doc:"The folder to extract into."`
	Excludes     commaList `salt:"excludes" doc:"The names of members to leave out."`
	_            any       `salt:"options,unsupported"`
	_            any       `salt:"template,unsupported"`
	_            any       `salt:"runas,unsupported"`
	Trim         trim      `salt:"trim_output" default:"false" doc:"How many members to report; True for 100."`
	_            any       `salt:"password,unsupported"`
	ExtractPerms bool      `salt:"extract_perms" default:"true" doc:"Give files the modes in the archive."`
}) ([]string, error) {
	f, err := hostfile.Open(a.Path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	o := options{names: a.Excludes, noMode: !a.ExtractPerms, maxBytes: env.Opts.Int("archive_max_size")}
	all, err := list(ctx, f, "zip")
	if err != nil {
		return nil, module.Failf("Unable to list contents of %s: %w", a.Path, err)
	}
	if err := all.placed(o).check("zip", o); err != nil {
		return nil, err
	}
	if err := hostfile.MakeDirs(ctx, a.Dest, hostfile.Same); err != nil {
		return nil, err
	}
	root, err := hostfile.OpenRoot(a.Dest)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return all.reportZip(o, a.Trim), extract(ctx, f, "zip", root, o)
}

type runner struct {
	_     any    `salt:"template,unsupported"`
	Runas string `salt:"runas" doc:"The user to run the program as."`
}

// lines runs a program as cmd.run does, and returns the lines that it printed.
func (r runner) lines(ctx context.Context, env *modules.Env, cwd string, argv ...string) ([]string, error) {
	kwargs := value.NewMap("cwd", cwd, "runas", r.Runas, "python_shell", false)
	out, err := env.Funcs.Call(ctx, env, "cmd.run", []any{value.Of(argv)}, kwargs)
	if err != nil || out == "" {
		return nil, err
	}
	return strings.Split(value.Str(out), "\n"), nil
}

func archiveTar(ctx context.Context, env *modules.Env, a struct {
	Options string    `salt:"options,required" doc:"The options of tar, the last of which takes the archive's path."`
	Path    string    `salt:"tarfile,required" doc:"The archive's path."`
	Sources commaList `salt:"sources" doc:"The files to pack, of which absolute ones may be globs, or the members to extract."`
	Dest    string    `salt:"dest" doc:"The folder that tar changes to."`
	Cwd     string    `salt:"cwd" doc:"The folder to run tar in."`
	runner
}) ([]string, error) {
	if a.Options == "" {
		return nil, module.Invalidf("Tar options can not be empty")
	}
	argv := slices.Concat([]string{"tar"}, strings.Fields(a.Options), []string{a.Path})
	if a.Dest != "" {
		argv = append(argv, "-C", a.Dest)
	}
	argv = append(argv, "--")
	for _, name := range a.Sources {
		paths, err := filepath.Glob(name)
		if err != nil || paths == nil || !filepath.IsAbs(name) {
			paths = []string{name}
		}
		argv = append(argv, paths...)
	}
	return a.lines(ctx, env, a.Cwd, argv...)
}

type gzipOptions struct {
	runner
	Options string `salt:"options" doc:"Options for the program."`
}

func (o gzipOptions) run(ctx context.Context, env *modules.Env, program, path string) ([]string, error) {
	return o.lines(ctx, env, "", slices.Concat([]string{program}, strings.Fields(o.Options), []string{"--", path})...)
}

func archiveGzip(ctx context.Context, env *modules.Env, a struct {
	Path string `salt:"sourcefile,required" doc:"The file to compress."`
	gzipOptions
}) ([]string, error) {
	return a.run(ctx, env, "gzip", a.Path)
}

func archiveGunzip(ctx context.Context, env *modules.Env, a struct {
	Path string `salt:"gzipfile,required" doc:"The file to decompress."`
	gzipOptions
}) ([]string, error) {
	return a.run(ctx, env, "gunzip", a.Path)
}
