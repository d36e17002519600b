package config

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// glob expands pattern, relative to dir, as Python does: "~" is a home folder,
// wildcards pass over hidden files, and the matches are sorted. Unlike Python it
// reports a folder that cannot be listed, as that would drop settings unseen.
func glob(dir, pattern string) ([]string, error) {
	pattern = expandHome(pattern)
	if filepath.IsAbs(pattern) {
		dir = "/"
	}
	paths := []string{dir}
	for part := range strings.SplitSeq(pattern, "/") {
		var next []string
		for _, path := range paths {
			found, err := matchIn(path, part)
			if err != nil {
				return nil, err
			}
			next = append(next, found...)
		}
		if len(next) > maxFiles {
			return nil, errors.New("matches too many files")
		}
		paths = next
	}
	slices.Sort(paths)
	return paths, nil
}

// matchIn returns the entries of dir that match one element of a pattern.
func matchIn(dir, part string) ([]string, error) {
	if !strings.ContainsAny(part, "*?[") {
		path := filepath.Join(dir, part)
		if _, err := os.Lstat(path); err != nil {
			return nil, unlessAbsent(err)
		}
		return []string{path}, nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, unlessAbsent(err)
	}
	part = strings.NewReplacer(`\`, `\\`, "[!", "[^", "[^", `[\^`).Replace(part)
	var found []string
	for _, entry := range entries {
		if entry.Name()[0] == '.' && part[0] != '.' {
			continue
		}
		ok, err := filepath.Match(part, entry.Name())
		if err != nil {
			return nil, err
		}
		if ok {
			found = append(found, filepath.Join(dir, entry.Name()))
		}
	}
	return found, nil
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}

// expandHome replaces a leading "~" or "~name", if there is such a home.
func expandHome(path string) string {
	if !strings.HasPrefix(path, "~") {
		return path
	}
	name, rest, _ := strings.Cut(path[1:], "/")
	if name == "" {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	} else if u, err := user.Lookup(name); err == nil {
		return filepath.Join(u.HomeDir, rest)
	}
	return path
}
