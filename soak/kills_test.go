package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/sim"
	"github.com/brine/brine/soak/internal/verdict"
)

// An aftermath is what a run of kills has left.
type aftermath struct {
	dir, runs string
	store     map[string]storedJob
}

func (a *aftermath) write(name, content string) error {
	return fleet.WriteFile(filepath.Join(a.dir, name), content)
}

func TestEachCheckOfTheKillsFailsForItsOwnFault(t *testing.T) {
	for want, plant := range map[string]func(*aftermath) error{
		"":                                func(*aftermath) error { return nil },
		"jobs run only once":              func(a *aftermath) error { a.runs += "first\n"; return nil },
		"acknowledged jobs stored":        func(a *aftermath) error { delete(a.store, "missed"); return nil },
		"jobs that ran and have a return": func(a *aftermath) error { clear(a.store["ran"].Result); return nil },
		"acknowledged returns stored":     func(a *aftermath) error { clear(a.store["returned"].Result); return nil },
		"accepted keys on file":           func(a *aftermath) error { return os.Remove(filepath.Join(a.dir, "minions/new")) },
		"whole: a key":                    func(a *aftermath) error { return os.Truncate(filepath.Join(a.dir, "minions/new"), 200) },
		"whole: the managed file":         func(a *aftermath) error { return a.write("file", "ne") },
		"whole: a daemon's own key":       func(a *aftermath) error { return a.write("minion.pem", "-----BEGIN RSA") },
		"tidy": func(a *aftermath) error {
			return errors.Join(a.write(".brine-1", ""), a.write(".brine-2", ""))
		},
	} {
		type results = map[string]struct{ Return any }
		a := &aftermath{dir: t.TempDir(), runs: "first\n", store: map[string]storedJob{
			"ran":      {"cmd.run", results{"minion": {"first"}}},
			"missed":   {Function: "cmd.run"},
			"returned": {Result: results{"sim": {"returned"}}},
		}}
		err := errors.Join(sim.Accept(&fleet.Master{Daemon: &fleet.Daemon{PKIDir: a.dir}}, []string{"new"}), a.write("file", "new"), a.write(".brine-0", ""))
		if err := errors.Join(err, plant(a)); err != nil {
			t.Fatal(err)
		}
		l, r := newLedger(), new(rig)
		l.noteJob("ran", "first", true)
		l.noteJob("missed", "second", true)
		l.noteJob("never sent", "third", false)
		l.noteReturn("returned", "sim")
		l.noteKeys([]string{"new"})
		l.audit(r.tally, "minion", a.runs, a.dir, func(jid string) (storedJob, error) { return a.store[jid], nil })
		files := &fileAudit{root: a.dir, keyFolder: a.dir, managed: filepath.Join(a.dir, "file"), versions: []string{"old", "new"}}
		r.tally("whole").Count(errors.Join(files.checkWhole(), checkOwnKeys(filepath.Join(a.dir, "minion"))))
		_, err = files.checkTidy(a.dir)
		r.tally("tidy").Count(err)

		var failed []string
		for _, tally := range r.tallies {
			if check := tally.Work().Judge(); check.Outcome != verdict.Passed {
				failed = append(failed, tally.Work().Name)
			}
		}
		if name, _, _ := strings.Cut(want, ":"); !slices.Equal(failed, slices.DeleteFunc([]string{name}, func(s string) bool { return s == "" })) {
			t.Errorf("for %q, what failed is %q", want, failed)
		}
	}
}
