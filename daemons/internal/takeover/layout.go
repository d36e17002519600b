// Package takeover moves the grains, pillar and mine that a master has cached
// between Python Salt's files and Brine's store.
package takeover

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/brine/brine/daemons/internal/store"
)

// Release is a series of Python Salt. Each lays its cache out in its own way.
type Release string

// The releases whose caches are understood.
const (
	Salt3008 Release = "3008"
	Salt3006 Release = "3006"
)

var (
	releases = []Release{Salt3008, Salt3006}
	banks    = []string{store.Grains, store.Pillar, store.Mine}
)

// folder3006 has a folder for each minion. Both releases keep uploads there too.
const folder3006 = "minions"

// cacheFile is one of Salt's files. With one bank it holds that bank's value;
// with more, a map from each bank's name to its value.
type cacheFile struct {
	path  string // under cachedir
	banks []string
}

func (r Release) files(id string) []cacheFile {
	if r == Salt3006 {
		return []cacheFile{
			{path.Join(folder3006, id, "data.p"), []string{store.Grains, store.Pillar}},
			{path.Join(folder3006, id, "mine.p"), []string{store.Mine}},
		}
	}
	files := make([]cacheFile, len(banks))
	for i, bank := range banks {
		files[i] = cacheFile{path.Join(bank, id+".p"), []string{bank}}
	}
	return files
}

// Forget removes what Python Salt has cached about some minions, whose ids must
// be valid. Files that they uploaded stay.
func Forget(cacheDir string, ids []string) error {
	var failures []error
	remove := func(name string) {
		if err := os.Remove(path.Join(cacheDir, name)); err != nil && !absent(err) {
			failures = append(failures, fmt.Errorf("clearing cached data: %w", err))
		}
	}
	forgotten := make(map[string]bool, len(ids))
	for _, id := range ids {
		forgotten[id] = true
		for _, r := range releases {
			for _, f := range r.files(id) {
				remove(f.path)
			}
		}
		_ = os.Remove(path.Join(cacheDir, folder3006, id)) // only if nothing else is in it
	}
	// Salt 3008 caches a named pillar environment as ID:ENV.p.
	err := eachName(path.Join(cacheDir, store.Pillar), func(name string) {
		if id, _, ok := strings.Cut(name, ":"); ok && forgotten[id] && strings.HasSuffix(name, ".p") {
			remove(path.Join(store.Pillar, name))
		}
	})
	return errors.Join(append(failures, err)...)
}
