package files

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/web"
	"github.com/brine/brine/framing/value"
)

type cachedArgs struct {
	Name string `salt:"name,required" doc:"The URL or local path."`
	hashArgs
}

func planCached(ctx context.Context, c *state.Call, a cachedArgs) (state.Plan, error) {
	s := source{url: hostfile.ExpandHome(a.Name)}
	var want hostfile.Sum
	path, err := c.CachePath(s.url, c.Saltenv())
	switch {
	case err != nil || a.SkipVerify:
	case a.SourceHash != "":
		want, err = c.SourceSum(ctx, a.SourceHash, s.url, a.SourceHashName, "", c.Saltenv())
	case !s.isLocal() && !s.isSalt() && !a.UseEtag:
		err = module.Failf("Unable to verify upstream hash of source file %s, please set source_hash or set skip_verify or use_etag to True", web.Redact(s.url))
	}
	if err != nil {
		return state.Plan{}, err
	}
	kind := cmp.Or(want.Type, c.Opts.Text("hash_type"), "sha256")
	if s.isLocal() {
		return checkLocal(ctx, hostfile.Resolve(path), want)
	}
	var old any
	comment := "File will be cached: " + web.Redact(s.url)
	if have, err := hostfile.Hash(ctx, path, kind); err == nil {
		switch old = have.Hex; want {
		case have:
			return state.Done(fmt.Sprintf("File is already cached to %s with hash %s", path, have.Hex))
		case hostfile.Sum{}:
			comment = "No hash found. " + comment
		default:
			comment = "Hashes don't match.\nFile will be cached: " + web.Redact(s.url)
		}
	}
	return state.Change(comment, nil, func(ctx context.Context) (state.Result, error) {
		if _, err := c.Fetch(ctx, s.url, c.Saltenv(), modules.FetchOptions{Sum: want}); err != nil {
			return state.Result{}, s.explain(err)
		}
		result := state.Result{Comment: "File is cached to " + path}
		if want.Hex != "" {
			result.Comment = fmt.Sprintf("File is already cached to %s with hash %s", path, want.Hex)
		}
		now, err := hostfile.Hash(ctx, path, kind)
		if err == nil && old != now.Hex {
			result.Changes = value.NewMap("hash", value.NewMap("old", old, "new", now.Hex))
		}
		return result, err
	})
}

func checkLocal(ctx context.Context, path string, want hostfile.Sum) (state.Plan, error) {
	if !stat(path).exists() {
		return state.Plan{}, module.Failf("File %s is not present on the minion", path)
	}
	if want.Hex == "" {
		return state.Done(fmt.Sprintf("File %s is present on the minion", path))
	}
	have, err := hostfile.Hash(ctx, path, want.Type)
	if err != nil {
		return state.Plan{}, err
	}
	if have != want {
		return state.Plan{}, module.Failf("File %s is present on the minion, but the hash (%s) does not match the specified hash (%s)", path, have.Hex, want.Hex)
	}
	return state.Done(fmt.Sprintf("File %s is present on the minion and has hash %s", path, have.Hex))
}

func planNotCached(_ context.Context, c *state.Call, a struct {
	Name string `salt:"name,required" doc:"The URL."`
}) (state.Plan, error) {
	s := source{url: hostfile.ExpandHome(a.Name)}
	path, err := c.CachePath(s.url, c.Saltenv())
	switch {
	case err != nil:
		return state.Plan{}, err
	case s.isLocal():
		return state.Done(fmt.Sprintf("File %s is a local path, no action taken", hostfile.Resolve(path)))
	case !lstat(path).isFile():
		return state.Done(web.Redact(s.url) + " is not cached")
	}
	changes := value.NewMap("deleted", true)
	return state.Change(path+" would be deleted", changes, did(path+" was deleted", changes, func(context.Context) error { return os.Remove(path) }))
}
