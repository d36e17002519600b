package modules

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/web"
)

// FetchOptions say how Fetch gets a file.
type FetchOptions struct {
	// Sum, if set, is the hash that the file must have, or the error is a
	// *fileclient.Mismatch. A download that has it is not repeated.
	Sum           hostfile.Sum
	SkipTLSVerify bool
	// Reuse takes any earlier download without a request, if Sum is not set.
	Reuse bool
}

// Fetch returns the path of a local file with the content that source names: a
// salt://, http://, https:// or file:// URL, or an absolute path. The caller
// must not change the file. A missing one gives fs.ErrNotExist. Errors hide
// credentials; a caller that shows source passes it through web.Redact.
func (e *Env) Fetch(ctx context.Context, source, saltenv string, o FetchOptions) (string, error) {
	path, remote, err := e.locate(source, saltenv)
	if err != nil {
		return "", err
	}
	if remote != nil {
		err = e.download(ctx, remote, path, o)
	} else {
		if ref, ok := fileclient.Parse(source, cmp.Or(saltenv, "base")); ok {
			_, err = e.Files.Cache(ctx, ref)
		} else {
			_, err = os.Stat(path)
		}
		if err != nil {
			return "", err
		}
		err = verify(ctx, path, o.Sum)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", web.Redact(source), err)
	}
	return path, nil
}

// CachePath returns the path that Fetch would, without getting the file.
func (e *Env) CachePath(source, saltenv string) (string, error) {
	path, _, err := e.locate(source, saltenv)
	return path, err
}

// locate returns the local path for source, and its URL if a web server has it.
func (e *Env) locate(source, saltenv string) (path string, remote *url.URL, err error) {
	if filepath.IsAbs(source) {
		return source, nil, nil
	}
	scheme, rest, isURL := strings.Cut(source, "://")
	scheme, saltenv = strings.ToLower(scheme), cmp.Or(saltenv, "base")
	ref, isSalt := fileclient.Parse(source, saltenv)
	switch {
	case !isURL, scheme == "file" && !filepath.IsAbs(rest):
		return "", nil, fmt.Errorf("'%s' is neither a URL nor an absolute path: %w", source, fs.ErrNotExist)
	case scheme == "file":
		if plain, err := url.PathUnescape(rest); err == nil && !isFile(rest) {
			rest = plain
		}
		return rest, nil, nil
	case !isSalt && scheme != "http" && scheme != "https":
		return "", nil, fmt.Errorf("%s: only salt://, http://, https:// and file:// sources are supported", web.Redact(source))
	case e.Files == nil:
		return "", nil, lacks("a minion's file client")
	case isSalt:
		path, err = e.Files.Path(ref)
		return path, nil, err
	}
	if remote, err = web.Parse(source); err != nil {
		return "", nil, err
	}
	path, err = e.Files.ExternalPath(remote, saltenv)
	return path, remote, err
}

func (e *Env) download(ctx context.Context, u *url.URL, path string, o FetchOptions) error {
	if (o.Reuse || o.Sum.Hex != "") && isFile(path) && verify(ctx, path, o.Sum) == nil {
		fileclient.Touch(path)
		return nil
	}
	client := web.FromOpts(e.Opts)
	client.SkipTLSVerify = o.SkipTLSVerify
	return e.Files.Store(path, o.Sum, func(w io.Writer) error { return client.Get(ctx, u, w) })
}

func verify(ctx context.Context, path string, want hostfile.Sum) error {
	if want.Hex == "" {
		return nil
	}
	got, err := hostfile.Hash(ctx, path, want.Type)
	if err == nil && !strings.EqualFold(got.Hex, want.Hex) {
		return &fileclient.Mismatch{Want: want, Got: got}
	}
	return err
}

// fetchContent is Fetch for a file that is wanted in memory.
func (e *Env) fetchContent(ctx context.Context, source, saltenv string) (local string, content []byte, err error) {
	if local, err = e.Fetch(ctx, source, saltenv, FetchOptions{}); err == nil {
		content, err = hostfile.Read(local, hostfile.MaxText)
	}
	return local, content, err
}

func (e *Env) files() (*fileclient.Client, error) {
	if e.Files == nil {
		return nil, lacks("a file client")
	}
	return e.Files, nil
}
