package pki

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

// stubFolder, in the pki folder, holds a file for each id to accept once.
const stubFolder = "minions_autosign"

// Autosign names the files that rule on new keys. They are read at each
// sign-in that needs them, so an edit counts at once.
type Autosign struct {
	AcceptFile string // globs or regular expressions of ids, one a line
	RejectFile string // the same; it wins over every way to be accepted
	GrainsDir  string // a file for each grain, with one accepted value a line
	// StubLife is how long a file in minions_autosign counts; 0 means for ever.
	StubLife time.Duration
}

// rejects fails if the list cannot be read, as for want of descriptors, since
// to go on without it would let in those that it names.
func (p Autosign) rejects(id string, log *slog.Logger) (bool, error) {
	// Whoever else can write this list can only keep minions out, so it counts
	// whatever its mode.
	patterns, err := readList(p.RejectFile, 0)
	if err != nil {
		return false, fmt.Errorf("autoreject_file: %w", err)
	}
	return matchesAny(id, patterns, log), nil
}

func (p Autosign) accepts(pkiDir string, a channel.Applicant, log *slog.Logger) bool {
	trusted := func(path string) []string {
		lines, err := readList(path, 0o022)
		if err != nil {
			log.Error("A list of keys to accept is not used", "error", err)
		}
		return lines
	}
	if matchesAny(a.ID, trusted(p.AcceptFile), log) || p.takeStub(filepath.Join(pkiDir, stubFolder, a.ID)) {
		return true
	}
	if p.GrainsDir == "" || a.Grains.Len() == 0 {
		return false
	}
	// The folder is listed so that no name from the applicant reaches a path.
	files, err := os.ReadDir(p.GrainsDir)
	if err != nil {
		log.Error("Cannot read autosign_grains_dir", "error", err)
	}
	return slices.ContainsFunc(files, func(f fs.DirEntry) bool {
		offered, ok := a.Grains.Lookup(f.Name())
		return ok && slices.Contains(trusted(filepath.Join(p.GrainsDir, f.Name())), value.Str(offered))
	})
}

func (p Autosign) takeStub(path string) bool {
	info, err := os.Stat(path)
	return err == nil && os.Remove(path) == nil && (p.StubLife <= 0 || time.Since(info.ModTime()) <= p.StubLife)
}

// readList returns a file's lines less blanks and comments. A file that is
// missing is empty, and one that has any of the unsafe mode bits is an error.
func readList(path string, unsafe fs.FileMode) ([]string, error) {
	if path == "" {
		return nil, nil
	}
	info, err := os.Stat(path)
	if err == nil && info.Mode()&unsafe != 0 {
		err = fmt.Errorf("%s has mode %#o, so others could add to it", path, info.Mode().Perm())
	}
	var text []byte
	if err == nil {
		text, err = os.ReadFile(path)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var lines []string
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines, nil
}

func matchesAny(id string, patterns []string, log *slog.Logger) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, err := pyre.ExprMatch(id, pattern)
		if err != nil {
			log.Error("Bad pattern in a list of keys to accept or reject", "pattern", pattern, "error", err)
		}
		return ok
	})
}
