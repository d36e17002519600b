package fileserver

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/brine/brine/framing/value"
)

// Survey holds when each file under the roots was last changed, by full path.
type Survey map[string]int64

// Survey looks at every file of the named environments.
func (r *Roots) Survey(ctx context.Context) (Survey, error) {
	survey := Survey{}
	for env, roots := range r.roots {
		l, err := r.List(ctx, env)
		if err != nil {
			return nil, err
		}
		for _, root := range roots {
			for _, name := range l.Files {
				full := filepath.Join(root, name)
				if info, err := os.Stat(full); err == nil && info.Mode().IsRegular() {
					survey[full] = info.ModTime().UnixNano()
				}
			}
		}
	}
	return survey, nil
}

// Event returns the data of salt/fileserver/roots/update.
func (s Survey) Event(before Survey) *value.Map {
	var changed, removed, added []string
	for _, path := range slices.Sorted(maps.Keys(s)) {
		if was, ok := before[path]; !ok {
			added = append(added, path)
		} else if was != s[path] {
			changed = append(changed, path)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(before)) {
		if _, ok := s[path]; !ok {
			removed = append(removed, path)
		}
	}
	return value.NewMap("changed", !maps.Equal(s, before),
		"files", value.NewMap("changed", changed, "removed", removed, "added", added), "backend", "roots")
}
