package git

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/brine/brine/framing/value"
)

const (
	heads = "refs/heads/"
	tags  = "refs/tags/"
)

// refs maps the full names of refs to what they point at.
type refs map[string]string

// parseRefs reads the lines of ls-remote and show-ref. An annotated tag stands for its commit.
func parseRefs(listing string) refs {
	found := refs{}
	for line := range strings.Lines(listing) {
		if fields := strings.Fields(line); len(fields) == 2 {
			found[strings.TrimSuffix(fields[1], "^{}")] = fields[0]
		}
	}
	return found
}

// under returns, in order, the rest of each name that has the prefix and that others lacks.
func (r refs) under(prefix string, others refs) []string {
	var names []string
	for ref := range r {
		if name, ok := strings.CutPrefix(ref, prefix); ok && others[ref] == "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (r repo) refs(ctx context.Context) (refs, error) {
	listing, _, err := r.ask(ctx, "show-ref", "--head", "--dereference")
	return parseRefs(listing), err
}

// commit returns the commit that a revision names, or nothing if the repository lacks it.
func (r repo) commit(ctx context.Context, rev string) (string, error) {
	hash, _, err := r.ask(ctx, "rev-parse", "--quiet", "--verify", rev+"^{commit}")
	return hash, err
}

// position is where a working tree stands.
type position struct {
	commit   string // empty before the first
	branch   string // HEAD if it is detached
	upstream string
	dirty    bool // a tracked file has changed
}

func (r repo) position(ctx context.Context) (position, error) {
	listing, err := r.run(ctx, "status", "--porcelain=v2", "--branch", "--untracked-files=no")
	var p position
	for line := range strings.Lines(listing) {
		switch f := strings.Fields(line); {
		case len(f) < 3 || f[0] != "#":
			p.dirty = true
		case f[1] == "branch.oid" && f[2] != "(initial)":
			p.commit = f[2]
		case f[1] == "branch.head":
			p.branch = strings.Replace(f[2], "(detached)", "HEAD", 1)
		case f[1] == "branch.upstream":
			p.upstream = f[2]
		}
	}
	return p, err
}

// remoteURL returns a remote's URL as it was set, or nothing if there is no such remote.
func (r repo) remoteURL(ctx context.Context, remote string) (string, error) {
	urls, err := settings{repo: r}.get(ctx, "remote."+remote+".url")
	if len(urls) == 0 {
		return "", err
	}
	return urls[0], nil
}

func (r repo) setRemote(ctx context.Context, remote, before, after string) error {
	action := "set-url"
	if before == "" {
		action = "add"
	}
	_, err := r.run(ctx, "remote", action, "--", remote, after)
	return err
}

func (r repo) updateSubmodules(ctx context.Context) error {
	_, err := r.reach(ctx, "submodule", "update", "--init", "--recursive")
	return explain("Failed to update submodules: ", err)
}

var fetchedRef = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^ . (?:([0-9a-f]+)\.{2,3}([0-9a-f]+)|\[(new tag|new branch|tag update)\]) +(\S+) +->`)
})

// fetch returns the refs that changed, by the kind of change.
func (r repo) fetch(ctx context.Context, force bool, args ...string) (*value.Map, error) {
	if force {
		args = slices.Concat([]string{"--force"}, args)
	}
	out, err := r.reach(ctx, slices.Concat([]string{"fetch"}, args)...)
	kinds := map[string]string{"new tag": "new tags", "new branch": "new branches", "tag update": "updated tags"}
	changes, moved := value.NewMap(), value.NewMap()
	for _, m := range fetchedRef().FindAllStringSubmatch(out.Stderr, -1) {
		if kind, ok := kinds[m[3]]; ok {
			appendTo(changes, kind, m[4])
		} else {
			moved.Set(m[4], oldNew(m[1], m[2]))
			changes.Set("updated branches", moved)
		}
	}
	return changes, err
}

// appendTo adds a text to the list that m has for a key.
func appendTo(m *value.Map, key, text string) {
	earlier, _ := value.Items(m.Get(key))
	m.Set(key, value.NewList(append(earlier, text)...))
}

func isHash(rev string) bool {
	return rev != "" && len(rev) <= 64 && strings.Trim(rev, "0123456789abcdefABCDEF") == ""
}

func short(hash string) string {
	if hash == "" {
		return "None"
	}
	return hash[:min(len(hash), 7)]
}

// orNone is a text for a result, where an empty one is None.
func orNone(text string) any {
	if text == "" {
		return nil
	}
	return text
}
