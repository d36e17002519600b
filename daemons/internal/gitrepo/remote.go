package gitrepo

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/brine/brine/framing/value"
)

// The kinds of ref.
const (
	Branch = "branch"
	Tag    = "tag"
	SHA    = "sha"
)

// Remote is one entry of a list of remotes, with the global settings filled in.
// Printing it shows no secret.
type Remote struct {
	// URL has had any user and password of HTTP taken out.
	URL string
	// Branch is the word before the URL, as in git_pillar's "main URL", or empty.
	Branch string
	// Name, Base, Fallback and AllSaltenvs are the options of those names.
	Name, Base, Fallback, AllSaltenvs string
	// Root and Mountpoint have no slash at either end.
	Root, Mountpoint string
	// RefTypes holds Branch, Tag and SHA, in the order in which they are tried.
	RefTypes []string
	// Interval is the time between updates.
	Interval time.Duration
	// Options holds the caller's own options that are set, here or globally.
	Options *value.Map

	refspecs []string
	access   *access
}

func (r Remote) String() string { return r.URL }

var commonOptions = []string{
	"name", "base", "fallback", "all_saltenvs", "root", "mountpoint", "ref_types", "update_interval", "refspecs", "depth",
	"user", "password", "insecure_auth", "ssl_verify", "proxy", "privkey", "pubkey", "passphrase",
}

// ParseRemotes reads a list such as gitfs_remotes. An option that a remote does
// not set comes from the setting role_option in opts. Own names the options
// that the caller takes besides the common ones; any other is an error.
func ParseRemotes(opts *value.Map, role string, list []any, own ...string) ([]Remote, error) {
	remotes := make([]Remote, len(list))
	for i, item := range list {
		var err error
		if remotes[i], err = parseRemote(opts, role, item, own); err != nil {
			return nil, fmt.Errorf("%s remote %d: %w", role, i+1, err)
		}
	}
	return remotes, nil
}

func parseRemote(opts *value.Map, role string, item any, own []string) (Remote, error) {
	set := value.NewMap(
		"base", "master", "ref_types", "branch,tag,sha", "update_interval", 60, "ssl_verify", true,
		"refspecs", "+refs/heads/*:refs/remotes/origin/*,+refs/tags/*:refs/tags/*")
	known := slices.Concat(commonOptions, own)
	for _, name := range known {
		if v := opts.Get(role + "_" + name); v != nil {
			set.Set(name, v)
		}
	}
	if m, ok := item.(*value.Map); ok && m.Len() == 1 {
		item = m.Keys()[0]
		given, err := Flatten(m.Get(item))
		if err != nil {
			return Remote{}, fmt.Errorf("its options: %w", err)
		}
		for name := range given.All() {
			if !slices.Contains(known, value.Str(name)) {
				return Remote{}, fmt.Errorf("%s is not an option; these are: %s", value.Repr(name), strings.Join(known, ", "))
			}
		}
		set.Update(given)
	}
	id, ok := item.(string)
	if !ok {
		return Remote{}, errors.New("expected a URL, or one URL with a list of options")
	}
	r := Remote{
		URL: strings.TrimSpace(id), Name: text(set, "name"), Base: text(set, "base"), Fallback: text(set, "fallback"),
		AllSaltenvs: text(set, "all_saltenvs"), Root: Folder(text(set, "root")), Mountpoint: Folder(text(set, "mountpoint")),
		RefTypes: Strings(set.Get("ref_types")), Options: value.NewMap(), refspecs: Strings(set.Get("refspecs")),
	}
	if at := strings.IndexAny(r.URL, " \t"); at > 0 && role != "gitfs" && !strings.Contains(r.URL[:at], ":") {
		r.Branch, r.URL = r.URL[:at], strings.TrimSpace(r.URL[at:])
	}
	for _, name := range own {
		if v, ok := set.Lookup(name); ok {
			r.Options.Set(name, v)
		}
	}
	return r, r.finish(set)
}

func (r *Remote) finish(set *value.Map) (err error) {
	for i, kind := range r.RefTypes {
		if r.RefTypes[i] = strings.ToLower(kind); !slices.Contains([]string{Branch, Tag, SHA}, r.RefTypes[i]) {
			return fmt.Errorf("ref_types: expected branch, tag or sha, not %q", kind)
		}
	}
	if r.Interval, err = time.ParseDuration(text(set, "update_interval") + "s"); err != nil || r.Interval <= 0 {
		return fmt.Errorf("update_interval: expected a positive number of seconds, not %q", text(set, "update_interval"))
	}
	if len(r.refspecs) == 0 {
		return errors.New("refspecs is empty")
	}
	for _, spec := range r.refspecs {
		if strings.HasPrefix(spec, "-") || !strings.Contains(spec, ":") && !strings.HasPrefix(spec, "^") {
			return fmt.Errorf("refspecs: expected source:destination, not %q", spec)
		}
	}
	r.URL, r.access, err = parseAccess(r.URL, set)
	return err
}

// Flatten joins a list of maps, which is how options are written, into one map.
// It takes a map as it is.
func Flatten(v any) (*value.Map, error) {
	if m, ok := v.(*value.Map); ok {
		return m, nil
	}
	items, ok := value.Items(v)
	if !ok {
		return nil, fmt.Errorf("expected a list of name: value, not %s; is there a stray colon?", value.TypeName(v))
	}
	flat := value.NewMap()
	for _, item := range items {
		m, ok := item.(*value.Map)
		if !ok {
			return nil, fmt.Errorf("expected name: value, not %s", value.TypeName(item))
		}
		flat.Update(m)
	}
	return flat, nil
}

// Strings reads an option that is a list, or text with commas between its items.
func Strings(v any) []string {
	var list []string
	if items, ok := value.Items(v); ok {
		for _, item := range items {
			list = append(list, value.Str(item))
		}
	} else if v != nil && v != "" {
		for item := range strings.SplitSeq(value.Str(v), ",") {
			list = append(list, strings.TrimSpace(item))
		}
	}
	return list
}

// Folder reads a root or a mountpoint, which may begin with salt://.
func Folder(option string) string {
	return strings.TrimPrefix(path.Clean("/"+strings.TrimPrefix(option, "salt://")), "/")
}

func text(m *value.Map, name string) string {
	if v := m.Get(name); v != nil {
		return value.Str(v)
	}
	return ""
}
