package archives

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type extractedArgs struct {
	Name           string             `salt:"name,required" doc:"The folder to extract into."`
	Source         sources            `salt:"source,required" doc:"The archive, or a list of which the first that exists is used."`
	Hash           string             `salt:"source_hash" doc:"The archive's hash, or a file that holds it."`
	HashName       string             `salt:"source_hash_name" doc:"The name to look for in a file of hashes."`
	HashUpdate     bool               `salt:"source_hash_update" default:"false" doc:"Extract again when source_hash changes."`
	SkipListVerify bool               `salt:"skip_files_list_verify" default:"false" doc:"Look at nothing if an archive with this source_hash was extracted here."`
	SkipVerify     bool               `salt:"skip_verify" default:"false" doc:"Check no hash."`
	_              any                `salt:"password,unsupported"`
	Options        module.Opt[string] `salt:"options" doc:"For tar: --strip-components, --exclude, --no-same-owner, --numeric-owner, --no-same-permissions, --touch, and those that name a compression. For zip: -o and -q."`
	ListOptions    string             `salt:"list_options" doc:"A gzip, bzip2, xz or zstd command. It is not run, as Brine reads those itself."`
	Force          bool               `salt:"force" default:"false" doc:"Remove what has a member's name but another type."`
	Overwrite      bool               `salt:"overwrite" default:"false" doc:"Extract even if every member is there."`
	Clean          bool               `salt:"clean" default:"false" doc:"Remove the archive's top-level names before extracting."`
	CleanParent    bool               `salt:"clean_parent" default:"false" doc:"Remove the whole folder before extracting."`
	User           any                `salt:"user" doc:"The owner of what is extracted."`
	Group          any                `salt:"group" doc:"Its group."`
	IfMissing      string             `salt:"if_missing" doc:"Do nothing if this path exists."`
	Trim           trim               `salt:"trim_output" default:"false" doc:"How many members to report; True for 100."`
	UseCmdUnzip    bool               `salt:"use_cmd_unzip" doc:"Keep a zip's modes whatever extract_perms says, as unzip does. That program is not run."`
	ExtractPerms   bool               `salt:"extract_perms" default:"true" doc:"Give files the modes in a zip."`
	EnforceTop     bool               `salt:"enforce_toplevel" default:"true" doc:"Refuse an archive that is not one folder."`
	OwnershipOn    string             `salt:"enforce_ownership_on" doc:"The path to give user and group, in place of the archive's top-level names."`
	Format         string             `salt:"archive_format" doc:"tar or zip; by default as the source's name ends."`
	UseEtag        bool               `salt:"use_etag" default:"false" doc:"Accept a web source without a hash. It is downloaded on every run."`
	_              any                `salt:"signature,unsupported"`
	_              any                `salt:"source_hash_sig,unsupported"`
	_              any                `salt:"signed_by_any,unsupported"`
	_              any                `salt:"signed_by_all,unsupported"`
	_              any                `salt:"keyring,unsupported"`
	_              any                `salt:"gnupghome,unsupported"`
	_              string             `salt:"sig_backend,unsupported" default:"gpg"`
	KeepSource     module.Opt[bool]   `salt:"keep_source" doc:"Keep the downloaded archive in the cache; True by default."`
	Keep           module.Opt[bool]   `salt:"keep" doc:"An older name for keep_source."`
	state.Lenient
}

// check refuses arguments that make no sense, and makes OwnershipOn relative to Name.
func (a *extractedArgs) check() error {
	switch info, err := os.Stat(a.Name); {
	case a.SkipListVerify && a.SkipVerify:
		return module.Failf(`Only one of "skip_files_list_verify" and "skip_verify" can be set to True`)
	case !filepath.IsAbs(a.Name):
		return module.Failf("%s is not an absolute path", a.Name)
	case err == nil && !info.IsDir():
		return module.Failf("%s exists and is not a directory", a.Name)
	case a.IfMissing != "" && !filepath.IsAbs(a.IfMissing):
		return module.Failf("Value for 'if_missing' is not an absolute path")
	case a.OwnershipOn != "" && !filepath.IsAbs(a.OwnershipOn):
		return module.Failf("Value for 'enforce_ownership_on' is not an absolute path")
	case a.Clean && a.CleanParent:
		return module.Failf("Only one of 'clean' and 'clean_parent' can be set to True")
	case a.CleanParent && filepath.Clean(a.Name) == "/":
		return module.Failf("'clean_parent' cannot remove /")
	}
	if err := checkDecompressor(a.ListOptions); err != nil {
		return module.Failf("'list_options' %w", err)
	}
	if a.OwnershipOn != "" {
		if a.OwnershipOn, _ = filepath.Rel(a.Name, a.OwnershipOn); !filepath.IsLocal(a.OwnershipOn) {
			return module.Failf("Value for 'enforce_ownership_on' must be within %s", a.target())
		}
	}
	return nil
}

// target returns the folder as comments show it.
func (a *extractedArgs) target() string { return strings.TrimRight(a.Name, "/") + "/" }

// A source is a place where the archive may be, with its own source_hash if it has one.
type source struct{ url, hash string }

func (s source) isLocal() bool { return filepath.IsAbs(s.url) || strings.HasPrefix(s.url, "file://") }

type sources []source

// Coerce implements module.Coercer.
func (s *sources) Coerce(v any) error {
	items, ok := value.Items(v)
	if !ok && v != nil {
		items = []any{v}
	}
	for _, item := range items {
		if url, ok := item.(string); ok {
			*s = append(*s, source{url: url})
		} else if m, ok := item.(*value.Map); ok && m.Len() == 1 {
			url := value.Str(m.Keys()[0])
			*s = append(*s, source{url, m.Text(url)})
		} else {
			return errors.New("must be a URL or path, or a list of these, each alone or with its hash")
		}
	}
	return nil
}

// trim is how many names to report, or 0 for all.
type trim int

// Coerce implements module.Coercer.
func (t *trim) Coerce(v any) error {
	var n module.Opt[int]
	if v == true {
		v = int64(100)
	}
	if err := n.Coerce(v); err != nil || n.Value < 0 {
		return errors.New("must be True, False or a whole number")
	}
	*t = trim(n.Value)
	return nil
}
