package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

const (
	systemDir   = "/etc/salt"
	maxFileSize = 16 << 20
	// maxFiles ends includes that fan out without forming a cycle.
	maxFiles = 10000
)

// DefaultDir returns the configuration folder to use when none is named.
func DefaultDir() string {
	if dir := os.Getenv("SALT_CONFIG_DIR"); dir != "" {
		return dir
	}
	return systemDir
}

// mainFile returns the file to read first. As in Salt, SALT_MASTER_CONFIG and
// SALT_MINION_CONFIG replace it only when the folder is the system's.
func mainFile(role Role, dir string) string {
	if dir == systemDir {
		path := os.Getenv("SALT_" + strings.ToUpper(string(role)) + "_CONFIG")
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path
		}
	}
	return filepath.Join(dir, string(role))
}

// readAll makes l.given: the main file, then default_include, then include.
// Each of the three replaces whole settings of those before it.
func (l *loader) readAll() error {
	dir := l.common.ConfigDir
	path := mainFile(l.role, dir)
	l.common.ConfFile = path
	given, err := l.readFile(path)
	if err != nil {
		return err
	}
	if !given.Has("default_include") {
		given.Set("default_include", string(l.role)+".d/*.conf")
	}
	// Both are expanded first, since what they include may set them again.
	usual, err := l.includedFiles(given, "default_include", dir)
	if err != nil {
		return err
	}
	extra, err := l.includedFiles(given, "include", dir)
	if err != nil {
		return err
	}
	for _, files := range [][]string{usual, extra} {
		included, err := l.readIncluded(files, []string{path})
		if err != nil {
			return err
		}
		given.Update(included)
	}
	l.given = given
	return nil
}

// includedFiles expands the patterns of one setting, which are relative to dir.
func (l *loader) includedFiles(conf *value.Map, setting, dir string) ([]string, error) {
	if !conf.Bool(setting) {
		return nil, nil
	}
	patterns, err := toStrings(conf.Get(setting))
	if err != nil {
		return nil, l.errorf(setting, "%w", err)
	}
	var files []string
	for _, pattern := range patterns {
		matches, err := glob(dir, pattern)
		if err != nil {
			return nil, l.errorf(setting, "%q: %w", pattern, err)
		}
		if len(matches) == 0 && setting == "include" {
			l.notice(slog.LevelWarn, setting, "%q matches no files", pattern)
		}
		files = append(files, matches...)
	}
	return files, nil
}

// readIncluded merges files, and what they include in turn, into one map.
// Chain lists the files whose includes led here.
func (l *loader) readIncluded(files, chain []string) (*value.Map, error) {
	merged := value.NewMap()
	for _, path := range files {
		below := append(slices.Clone(chain), path)
		if slices.ContainsFunc(chain, func(above string) bool { return sameFile(above, path) }) {
			return nil, fmt.Errorf("files include each other: %s", strings.Join(below, " -> "))
		}
		conf, err := l.readFile(path)
		if err != nil {
			return nil, err
		}
		more, err := l.includedFiles(conf, "include", filepath.Dir(path))
		if err != nil {
			return nil, err
		}
		nested, err := l.readIncluded(more, below)
		if err != nil {
			return nil, err
		}
		conf.Update(nested)
		if err := data.Update(merged, conf, true); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return merged, nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// readFile returns one file's settings and records where each is set.
func (l *loader) readFile(path string) (*value.Map, error) {
	if l.filesRead++; l.filesRead > maxFiles {
		return nil, fmt.Errorf("%s: more than %d files are included", path, maxFiles)
	}
	src, err := readBounded(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && path == l.common.ConfFile:
		l.noticeAt(slog.LevelInfo, origin{file: path}, "", "the file does not exist")
		return value.NewMap(), nil
	case errors.Is(err, fs.ErrPermission):
		// A user's command can often do without the file. A daemon must not.
		l.noticeAt(slog.LevelError, origin{file: path}, "", "this user may not read the file")
		return value.NewMap(), nil
	case err != nil:
		return nil, err
	}
	conf, lines, err := parse(src)
	if err != nil && strings.HasSuffix(path, "_schedule.conf") {
		// The minion writes this file itself, and a crash must not keep it down.
		l.noticeAt(slog.LevelWarn, origin{file: path}, "", "the file is skipped: "+err.Error())
		return value.NewMap(), nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for key := range conf.All() {
		name := value.Str(key)
		l.origins[name] = origin{path, lines[name]}
	}
	return conf, nil
}

// readBounded reads a file of limited size, without its byte order mark.
func readBounded(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	// A link to the null device is the usual way to mask a file.
	if !info.Mode().IsRegular() && !sameFile(path, os.DevNull) {
		return nil, fmt.Errorf("%s: is not a regular file", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	src, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(src) > maxFileSize {
		return nil, fmt.Errorf("%s: is larger than %d MiB", path, maxFileSize>>20)
	}
	return bytes.TrimPrefix(src, []byte("\ufeff")), nil
}

// parse returns a file's settings and the line of each.
func parse(src []byte) (*value.Map, map[string]int, error) {
	doc, lines, err := yaml.LoadLines(src)
	if err != nil {
		return nil, nil, err
	}
	if !value.Truthy(doc) {
		return value.NewMap(), nil, nil
	}
	conf, ok := doc.(*value.Map)
	if !ok {
		return nil, nil, fmt.Errorf(`expected lines of the form "name: value", but the file holds one %s`, value.TypeName(doc))
	}
	return conf, lines, nil
}
