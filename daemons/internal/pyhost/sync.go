package pyhost

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/brine/brine/daemons/internal/atomicfile"
	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// Sync says what to copy from the file server into extension_modules.
type Sync struct {
	// Kinds are named as in saltutil.sync_KIND.
	Kinds []string
	// Of two files with one name, that of the later environment counts.
	Saltenvs []string
	Filters
}

// Filters are the arguments that choose among files.
type Filters struct {
	Whitelist any `salt:"extmod_whitelist" doc:"The only files to sync: names with commas between them, or lists of names by kind."`
	Blacklist any `salt:"extmod_blacklist" doc:"Files not to sync, in the same form."`
}

// Synced is what a sync did.
type Synced struct {
	// Copied lists the new and changed modules of each kind, as Salt does.
	Copied *value.Map
	// Changed are the kinds of which a file was copied or removed.
	Changed []Kind
	// Unrun are the file server's files of kinds that Brine does not run. They are not copied.
	Unrun []string
}

// Refusal says which files were left, or is nil.
func (s Synced) Refusal() error {
	if len(s.Unrun) == 0 {
		return nil
	}
	return module.Failf("Brine does not run these kinds of Python code, so they were not synced: %s", strings.Join(s.Unrun, ", "))
}

// Report returns the result of sync_all.
func (s Synced) Report() *value.Map {
	report := s.Copied.Copy()
	if len(s.Unrun) > 0 {
		report.Set("not_supported", s.Unrun)
	}
	return report
}

// syncing keeps a sync from removing what another is writing.
var syncing sync.Mutex

// Sync brings the site's code up to date, for this session too. Nothing is
// removed unless the file server has answered for every environment.
func (h *Host) Sync(ctx context.Context, client *fileclient.Client, s Sync) (Synced, error) {
	done := Synced{Copied: value.NewMap()}
	var served []fileclient.Ref
	for _, saltenv := range s.Saltenvs {
		files, err := client.Files(ctx, saltenv, "_")
		if err != nil {
			return done, err
		}
		for _, file := range files {
			if slices.Contains([]string{".py", ".pyx", ".so", ".zip"}, path.Ext(file)) {
				served = append(served, fileclient.Ref{Saltenv: saltenv, Path: file})
			}
		}
	}
	for _, name := range s.Kinds {
		wanted, err := h.choose(served, name, s.Filters)
		if err != nil {
			return done, err
		}
		var copied []string
		if kind := Kind(name); slices.Contains(Kinds(), kind) {
			var removed bool
			if copied, removed, err = h.syncKind(ctx, client, kind, wanted); removed || len(copied) > 0 {
				done.Changed = append(done.Changed, kind)
				Reload(ctx)
			}
			if err != nil {
				return done, fmt.Errorf("cannot sync %s: %w", name, err)
			}
		} else {
			for _, ref := range wanted {
				done.Unrun = append(done.Unrun, ref.Path)
			}
		}
		done.Copied.Set(name, copied)
	}
	return done, nil
}

// within returns a file's path within its kind's folder.
func within(ref fileclient.Ref) string {
	_, rest, _ := strings.Cut(ref.Path, "/")
	return rest
}

func dotted(ref fileclient.Ref) string {
	return strings.ReplaceAll(strings.TrimSuffix(within(ref), path.Ext(ref.Path)), "/", ".")
}

func (h *Host) choose(served []fileclient.Ref, kind string, f Filters) (wanted []fileclient.Ref, err error) {
	switch kind {
	case "proxymodules":
		kind = "proxy"
	case "eauth_tokens":
		kind = "tokens"
	}
	only, limited, err := listed(f.Whitelist, h.cfg.ExtmodWhitelist, kind)
	if err != nil {
		return nil, module.Invalidf("extmod_whitelist %w", err)
	}
	never, _, err := listed(f.Blacklist, h.cfg.ExtmodBlacklist, kind)
	if err != nil {
		return nil, module.Invalidf("extmod_blacklist %w", err)
	}
	place := map[string]int{}
	for _, ref := range served {
		if !strings.HasPrefix(ref.Path, "_"+kind+"/") || limited && !slices.Contains(only, dotted(ref)) || slices.Contains(never, dotted(ref)) {
			continue
		}
		if !fs.ValidPath(ref.Path) {
			return nil, fmt.Errorf("the file server lists %q, which leads out of its folder", ref.Path)
		}
		if i, ok := place[ref.Path]; ok {
			wanted[i] = ref
		} else {
			place[ref.Path], wanted = len(wanted), append(wanted, ref)
		}
	}
	return wanted, nil
}

// listed returns the names that a filter has for a kind, and whether it mentions the kind.
func listed(given any, setting *value.Map, kind string) ([]string, bool, error) {
	if byKind, ok := given.(*value.Map); ok {
		setting, given = byKind, nil
	}
	if given == nil {
		if given = setting.Get(kind); given == nil {
			return nil, setting.Has(kind), nil
		} else if _, isList := value.Items(given); isList {
			return setting.Strings(kind), true, nil
		}
	}
	if text, ok := given.(string); ok {
		return strings.Split(text, ","), true, nil
	}
	return nil, false, fmt.Errorf("must be a string or a dictionary of lists, not %s", value.TypeName(given))
}

func (h *Host) syncKind(ctx context.Context, client *fileclient.Client, kind Kind, wanted []fileclient.Ref) (copied []string, removed bool, err error) {
	if !filepath.IsAbs(h.cfg.ExtensionModules) {
		return nil, false, errors.New("extension_modules is not set to a folder")
	}
	dir, keep := filepath.Join(h.cfg.ExtensionModules, string(kind)), map[string]bool{}
	for _, ref := range wanted {
		content, err := client.Read(ctx, ref)
		if err != nil {
			return copied, false, err
		}
		dest := filepath.Join(dir, within(ref))
		keep[dest] = true
		if have, err := os.ReadFile(dest); err == nil && bytes.Equal(have, content) {
			continue
		}
		if err := install(dest, content); err != nil {
			return copied, false, err
		}
		copied = append(copied, string(kind)+"."+dotted(ref))
	}
	if h.cfg.CleanDynamicModules {
		syncing.Lock()
		defer syncing.Unlock()
		removed, err = prune(dir, keep)
	}
	return copied, removed, err
}

// install writes a file that only this user can read, since code may hold secrets.
func install(dest string, content []byte) error {
	syncing.Lock()
	defer syncing.Unlock()
	if err := os.MkdirAll(filepath.Dir(dest), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(dest, content, 0o600)
}

// prune removes all below dir but the files to keep. It follows no link there.
func prune(dir string, keep map[string]bool) (removed bool, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		switch {
		case entry.IsDir():
			below, fault := prune(name, keep)
			removed, err = removed || below && entry.Name() != "__pycache__", errors.Join(err, fault)
			_ = os.Remove(name) // if it is empty
		case !keep[name] && !strings.HasPrefix(entry.Name(), ".brine-"): // which another process is writing
			if fault := os.Remove(name); !errors.Is(fault, fs.ErrNotExist) {
				removed, err = true, errors.Join(err, fault)
			}
		}
	}
	return removed, err
}
