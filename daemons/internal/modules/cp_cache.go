package modules

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

func cpCacheFile(ctx context.Context, env *Env, a struct {
	sourceArg
	saltenvArg
	sourceHashArg
	VerifySSL bool `salt:"verify_ssl" default:"true" doc:"Check the server's certificate."`
	_         any  `salt:"use_etag,unsupported" default:"false"`
}) (any, error) {
	local, err := a.fetch(ctx, env, a.Path, a.in(env), FetchOptions{SkipTLSVerify: !a.VerifySSL})
	return orAbsent(env, local, err, false)
}

func cpCacheFiles(ctx context.Context, env *Env, a struct {
	Paths commaList `salt:"paths,required" doc:"The URLs, in a list or with commas between."`
	saltenvArg
}) (*value.List, error) {
	cached := value.NewList()
	for _, source := range a.Paths {
		local, err := env.Fetch(ctx, source, a.in(env), FetchOptions{})
		result, err := orAbsent(env, local, err, false)
		if err != nil {
			return nil, err
		}
		cached.Append(result)
	}
	return cached, nil
}

func cpCacheDir(ctx context.Context, env *Env, a struct {
	sourceArg
	saltenvArg
	IncludeEmpty bool     `salt:"include_empty" default:"false" doc:"Make the empty folders too."`
	Include      []string `salt:"include_pat" doc:"Globs, or regular expressions after E@, for the paths to take."`
	Exclude      []string `salt:"exclude_pat" doc:"The same, for the paths to leave."`
}) (cached []string, err error) {
	ref, files, empty, err := env.folder(ctx, a.Path, a.in(env))
	if err != nil {
		return nil, err
	}
	for _, ref.Path = range files {
		included, err1 := matchesAny(a.Include, ref.Path)
		excluded, err2 := matchesAny(a.Exclude, ref.Path)
		if err := cmp.Or(err1, err2); err != nil {
			return nil, err
		} else if excluded || !included && len(a.Include) > 0 {
			continue
		}
		local, err := env.Files.Cache(ctx, ref)
		if err != nil {
			return nil, err
		}
		cached = append(cached, local)
	}
	if !a.IncludeEmpty {
		return cached, nil
	}
	for _, ref.Path = range empty {
		local, err := env.Files.Path(ref)
		if err := cmp.Or(err, os.MkdirAll(local, 0o700)); err != nil {
			return nil, err
		}
		cached = append(cached, local)
	}
	return cached, nil
}

func matchesAny(patterns []string, name string) (bool, error) {
	for _, pattern := range patterns {
		expr, isRegexp := strings.CutPrefix(pattern, "E@")
		if !isRegexp {
			if pyre.Glob(pattern, name) {
				return true, nil
			}
			continue
		}
		re, err := pyre.Compile(expr, 0)
		if err != nil {
			return false, err
		}
		if m, err := re.Search(name); m != nil || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}
