package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/brine/brine/daemons/internal/lru"
)

const (
	branchPrefix = "refs/remotes/origin/"
	tagPrefix    = "refs/tags/"
	// refsFormat gives "type id name", with an annotated tag peeled.
	refsFormat = "%(if)%(*objectname)%(then)%(*objecttype) %(*objectname)%(else)%(objecttype) %(objectname)%(end) %(refname)"
	maxSHAs    = 256
)

// Refs is what one fetch found. It never changes.
type Refs struct {
	// Branches and Tags are sorted.
	Branches, Tags []string

	ids  map[string]string          // by full name
	shas *lru.Cache[string, string] // commits by abbreviation; empty if there is none
	file fs.FileInfo
}

// Refs returns the refs as of the last good fetch by any process, at the cost of
// one stat. The pointer stays the same until they change. Before the first such
// fetch the error matches ErrNotFetched.
func (r *Repo) Refs() (*Refs, error) {
	info, err := os.Stat(r.refsFile())
	if errors.Is(err, fs.ErrNotExist) {
		if failure := r.failure.Load(); failure != nil && *failure != nil {
			return nil, fmt.Errorf("remote %s %w: %s", r.remote.URL, ErrNotFetched, (*failure).Error())
		}
		return nil, fmt.Errorf("remote %s %w", r.remote.URL, ErrNotFetched)
	} else if err != nil {
		return nil, r.wrap(err)
	}
	if refs := r.refs.Load(); refs != nil && os.SameFile(refs.file, info) && refs.file.ModTime().Equal(info.ModTime()) {
		return refs, nil
	}
	list, err := os.ReadFile(r.refsFile())
	if err != nil {
		return nil, r.wrap(err)
	}
	refs := &Refs{ids: map[string]string{}, shas: lru.New[string, string](maxSHAs, maxSHAs), file: info}
	for line := range strings.Lines(string(list)) {
		kind, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		id, full, _ := strings.Cut(rest, " ")
		if kind != "commit" && kind != "tag" || !IsSHA(id) {
			continue
		}
		refs.ids[full] = id
		if name, ok := strings.CutPrefix(full, branchPrefix); ok {
			refs.Branches = append(refs.Branches, name)
		} else if name, ok := strings.CutPrefix(full, tagPrefix); ok {
			refs.Tags = append(refs.Tags, name)
		}
	}
	r.refs.Store(refs)
	return refs, nil
}

// IsSHA reports whether ref could be a commit's id, or an abbreviation of one.
func IsSHA(ref string) bool {
	return len(ref) >= 4 && len(ref) <= 64 && strings.Trim(ref, "0123456789abcdefABCDEF") == ""
}

// resolve returns the id that ref stands for. Names are looked up here, so only
// hexadecimal digits ever reach git.
func (r *Repo) resolve(ctx context.Context, refs *Refs, ref string) (id string, err error) {
	for _, kind := range r.remote.RefTypes {
		switch {
		case kind == Branch:
			id = refs.ids[branchPrefix+ref]
		case kind == Tag:
			id = refs.ids[tagPrefix+ref]
		case IsSHA(ref):
			id, err = r.resolveSHA(ctx, refs, ref)
		}
		if id != "" || err != nil {
			return id, err
		}
	}
	return "", fmt.Errorf("%w: %.200q", ErrNoRef, ref)
}

func (r *Repo) resolveSHA(ctx context.Context, refs *Refs, sha string) (string, error) {
	if id, ok := refs.shas.Get(sha); ok {
		return id, nil
	}
	out, err := r.git(ctx, call{args: []string{"cat-file", "--batch-check=%(objectname)"}, stdin: []byte(sha + "^{commit}\n")})
	if err != nil {
		return "", err
	}
	id := strings.TrimSpace(string(out))
	// Git would also take a tag whose name is made of such digits.
	if !IsSHA(id) || !strings.HasPrefix(id, strings.ToLower(sha)) {
		id = ""
	}
	refs.shas.Put(sha, id, 1)
	return id, nil
}
