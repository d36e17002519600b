// Package stockclient provides what Python Salt's own client looks for on the
// master's disk: a sign that the master is up, and a sign that its job exists.
package stockclient

import (
	"crypto"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

const (
	// Life is how long a job is shown. The client looks once, as it begins to
	// wait, and from then on reads only the bus, however long the job takes.
	Life = time.Minute
	// maxJobs bounds the jobs shown. Past it the oldest goes early.
	maxJobs = 4096

	loadFile    = ".load.p"
	minionsFile = ".minions.p" // the client warns if it is missing, and makes no use of it
	// pythonMark is in every job folder that Python makes, and in none of ours.
	pythonMark = "jid"
)

// Jobs shows jobs in Salt's job cache for a short while. Before it makes a
// folder there it notes the name in a folder of its own, so that what a crash
// leaves is found without reading Salt's. It is safe for concurrent use.
type Jobs struct {
	dir, notes string
	hash       crypto.Hash
	limit      int

	mu    sync.Mutex
	shown map[string]time.Time // by the digest of the jid
}

// Open takes on what an earlier run left. dir is Salt's job cache, and notes is
// for this package alone. The caller must Close the result.
func Open(dir, notes string, hash crypto.Hash) (*Jobs, error) {
	j := &Jobs{dir: dir, notes: notes, hash: hash, limit: maxJobs, shown: map[string]time.Time{}}
	if err := os.MkdirAll(notes, 0o700); err != nil {
		return nil, err
	}
	left, err := os.ReadDir(notes)
	if err != nil {
		return nil, err
	}
	for _, note := range left {
		if digest, err := hex.DecodeString(note.Name()); err == nil && len(digest) > 1 {
			j.shown[note.Name()] = time.Time{} // for the first Expire
		}
	}
	return j, nil
}

func (j *Jobs) folder(digest string) string { return filepath.Join(j.dir, digest[:2], digest[2:]) }

// Show makes a job visible for [Life] from now. The client only tests that the
// load is not empty, so it holds the jid alone, and anyone may read it.
func (j *Jobs) Show(jid string, now time.Time) error {
	h := j.hash.New()
	h.Write([]byte(jid))
	digest := hex.EncodeToString(h.Sum(nil))
	folder := j.folder(digest)
	load, err := pack.Encode(value.NewMap("jid", jid))
	if err != nil {
		return err
	}

	j.mu.Lock()
	defer j.mu.Unlock()
	if exists(filepath.Join(folder, pythonMark)) {
		return nil
	}
	if _, again := j.shown[digest]; !again && len(j.shown) >= j.limit {
		if err := j.remove(j.oldest()); err != nil {
			return err
		}
	}
	j.shown[digest] = now
	if exists(filepath.Join(folder, loadFile)) { // the next part of a batch
		return nil
	}
	if err := os.WriteFile(filepath.Join(j.notes, digest), nil, 0o600); err != nil {
		return err
	}
	for _, dir := range []string{j.dir, filepath.Dir(folder), folder} {
		if err := makeFolder(dir); err != nil {
			return err
		}
	}
	const emptyList = "\x90"
	if err := errors.Join(writePublic(folder, minionsFile, []byte(emptyList)), writePublic(folder, loadFile, load)); err != nil {
		return errors.Join(err, j.remove(digest))
	}
	return nil
}

// writePublic syncs nothing: the file is of no use after a crash, or before Show returns.
func writePublic(folder, name string, content []byte) error {
	path := filepath.Join(folder, name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		return err
	}
	return os.Chmod(path, 0o644)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// makeFolder lets the users in publisher_acl through a new folder, whatever the umask.
func makeFolder(path string) error {
	err := os.Mkdir(path, 0o700)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.Chmod(path, 0o711)
}

func (j *Jobs) oldest() (digest string) {
	for d, at := range j.shown {
		if digest == "" || at.Before(j.shown[digest]) {
			digest = d
		}
	}
	return digest
}

// remove withdraws a job, unless Python has since made its folder its own. After
// a failure the note stays, for the next start.
func (j *Jobs) remove(digest string) error {
	delete(j.shown, digest)
	paths := []string{filepath.Join(j.notes, digest)}
	if folder := j.folder(digest); !exists(filepath.Join(folder, pythonMark)) {
		paths = []string{filepath.Join(folder, loadFile), filepath.Join(folder, minionsFile), folder, paths[0]}
	}
	for _, path := range paths {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Expire withdraws the jobs that have been shown for [Life].
func (j *Jobs) Expire(now time.Time) error {
	return j.withdraw(func(shown time.Time) bool { return now.Sub(shown) >= Life })
}

// Close withdraws every job.
func (j *Jobs) Close() error { return j.withdraw(func(time.Time) bool { return true }) }

func (j *Jobs) withdraw(due func(shown time.Time) bool) (first error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for digest, at := range j.shown {
		if !due(at) {
			continue
		}
		if err := j.remove(digest); first == nil {
			first = err
		}
	}
	return first
}
