package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/soak/internal/load"
)

// mostDrafts is how many temporary files one folder may have: one that was
// abandoned, and one that is being written.
const mostDrafts = 2

// A ledger is what the daemons have acknowledged. It is safe for concurrent use until the audit.
type ledger struct {
	mu      sync.Mutex
	jobs    map[string]*sentJob // by jid
	returns map[string][]string // by jid, the minions whose return, which is the jid, was acknowledged
	keys    []string
}

type sentJob struct {
	name         string // what it prints, and adds to the list of runs
	acknowledged bool
}

// A storedJob is what jobs.print_job says.
type storedJob struct {
	Function string
	Result   map[string]struct{ Return any }
}

func newLedger() *ledger {
	return &ledger{jobs: map[string]*sentJob{}, returns: map[string][]string{}}
}

func (l *ledger) noteJob(jid, name string, acknowledged bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if acknowledged || l.jobs[jid] == nil {
		l.jobs[jid] = &sentJob{name, acknowledged}
	}
}

func (l *ledger) noteReturn(jid, id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.returns[jid] = append(l.returns[jid], id)
}

func (l *ledger) noteKeys(ids []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.keys = append(l.keys, ids...)
}

// hasEveryKind fails until there is something for each check of the audit.
func (l *ledger) hasEveryKind(context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	acknowledged := slices.ContainsFunc(slices.Collect(maps.Values(l.jobs)), func(j *sentJob) bool { return j.acknowledged })
	return unless(acknowledged && len(l.returns) > 0 && len(l.keys) > 0, "there are %d jobs, %d returns and %d keys", len(l.jobs), len(l.returns), len(l.keys))
}

// unless returns an error if ok is false.
func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// audit tallies whether all is kept, and counts the jobs that a kill cut short.
// runs has a line for each time that the minion ran a job.
func (l *ledger) audit(tally func(name string) *load.Tally, minion, runs, pkiDir string, stored func(jid string) (storedJob, error)) (cutShort int) {
	once, times := tally("jobs run only once"), map[string]int{}
	for _, name := range strings.Fields(runs) {
		times[name]++
	}
	for name, n := range times {
		once.Count(unless(n == 1, "%s ran %d times", name, n))
	}
	kept, reported := tally("acknowledged jobs stored"), tally("jobs that ran and have a return")
	for jid, sent := range l.jobs {
		if !sent.acknowledged && times[sent.name] == 0 {
			continue
		}
		job, err := stored(jid)
		if sent.acknowledged {
			kept.Count(errors.Join(err, unless(job.Function == "cmd.run", "%s is not stored", jid)))
		}
		result := fmt.Sprint(job.Result[minion].Return)
		wasCut := strings.Contains(result, "cut short")
		if wasCut {
			cutShort++
		}
		if times[sent.name] > 0 {
			reported.Count(errors.Join(err, unless(wasCut || result == sent.name, "%s ran, and its stored return is %.200s", jid, result)))
		}
	}
	returns := tally("acknowledged returns stored")
	for jid, ids := range l.returns {
		job, err := stored(jid)
		for _, id := range ids {
			returns.Count(errors.Join(err, unless(job.Result[id].Return == jid, "the return of %s for %s is lost", id, jid)))
		}
	}
	keys := tally("accepted keys on file")
	for _, id := range l.keys {
		_, err := os.Stat(filepath.Join(pkiDir, "minions", id))
		keys.Count(err)
	}
	return cutShort
}

// A fileAudit looks at the daemons' files, which may be changing.
type fileAudit struct {
	root, keyFolder, managed string
	versions                 []string // what the managed file may hold

	sound map[string]bool // keys that have been read; none is written twice
}

// checkWhole fails if the managed file, or any minion's key, is half written.
func (a *fileAudit) checkWhole() error {
	content, err := os.ReadFile(a.managed)
	errs := []error{err, unless(slices.Contains(a.versions, string(content)), "%s has %d bytes of neither version", a.managed, len(content))}
	if a.sound == nil {
		a.sound = map[string]bool{}
	}
	keys, err := filepath.Glob(filepath.Join(a.keyFolder, "minions*", "[^.]*"))
	for _, path := range slices.DeleteFunc(keys, func(path string) bool { return a.sound[path] }) {
		text, err := os.ReadFile(path)
		if err == nil {
			_, err = crypt.ParsePublicKey(text)
		}
		if a.sound[path] = err == nil; err != nil && !errors.Is(err, fs.ErrNotExist) { // it may have been accepted just now
			errs = append(errs, fmt.Errorf("%s: %w", path, err))
		}
	}
	return errors.Join(append(errs, err)...)
}

// checkOwnKeys fails if either file of a daemon's key pair is half written.
func checkOwnKeys(base string) error {
	private, privateErr := os.ReadFile(base + ".pem")
	if privateErr == nil {
		_, privateErr = crypt.ParsePrivateKey(private)
	}
	public, publicErr := os.ReadFile(base + ".pub")
	if publicErr == nil {
		_, publicErr = crypt.ParsePublicKey(public)
	}
	for _, err := range []error{privateErr, publicErr} {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the key pair %s: %w", base, err)
		}
	}
	return nil
}

// checkTidy fails if temporary files pile up in any folder, and counts those of one.
func (a *fileAudit) checkTidy(folder string) (int, error) {
	drafts := map[string]int{}
	errs := []error{filepath.WalkDir(a.root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), ".brine-") {
			drafts[filepath.Dir(path)]++
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})}
	for dir, n := range drafts {
		errs = append(errs, unless(n <= mostDrafts, "%s has %d temporary files", dir, n))
	}
	return drafts[folder], errors.Join(errs...)
}
