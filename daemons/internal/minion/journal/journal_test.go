package journal

import (
	"encoding/hex"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/brine/brine/framing/value"
)

var quiet = slog.New(slog.DiscardHandler)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sample() *Record {
	return &Record{
		Master: "a:4506", Job: value.NewMap("jid", "1", "fun", "test.ping"), Extra: value.NewMap("jid", "req"),
		Result: value.NewMap("return", []byte{0xff}), Finished: time.UnixMilli(1700000000000),
	}
}

func describe(r *Record) string {
	if r.Result == nil {
		return "unfinished " + r.Job.Text("jid")
	}
	return value.Repr(value.NewList(r.Master, r.Job, r.Extra, r.Result, r.Finished.Unix()))
}

// recovered returns what a journal makes of one file, and what it does with it.
func recovered(t *testing.T, content []byte) (what string, kept, aside bool) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "1.job"), content, 0o600))
	j := Open(dir, quiet)
	defer j.Close()
	for _, r := range j.Recover() {
		what += describe(r)
	}
	_, keptErr := os.Stat(filepath.Join(dir, "1.job"))
	_, asideErr := os.Stat(filepath.Join(dir, asideDir, "1.job"))
	return what, keptErr == nil, asideErr == nil
}

// versionOne is a file of the first format. It must never be changed to suit the code.
const versionOne = "6272696e652d6a6f6220310a000000374b17fe7783a66d6173746572a6613a34353036a36a6f6282a36a6964a131a366756ea9746573742e70696e67" +
	"a5657874726181a36a6964a372657100000025ebf8c8c682a866696e6973686564cf0000018bcfe56800a6726573756c7481a672657475726ec401ff"

func TestTheFirstFormatStillOpens(t *testing.T) {
	content, err := hex.DecodeString(versionOne)
	check(t, err)
	if what, kept, _ := recovered(t, content); what != describe(sample()) || !kept {
		t.Errorf("got %s", what)
	}
	if what, kept, _ := recovered(t, []byte("brine-job 2\nanything")); what != "" || !kept {
		t.Errorf("a newer format gave %q, and is kept: %v", what, kept)
	}
}

// seenOne is the start of a file of jids in the first format. It too must never be changed.
const seenOne = "6272696e652d7365656e20310a00000000000000000000000000000000000000" +
	"0000000000000000000000000000000000000000000000000000000000000000" +
	"0000000000000001b2adcfa8ccb33fad3644f11f2f8f2d73e9bceb4ff802be86"

func TestTheFirstFormatOfJIDsStillOpens(t *testing.T) {
	content, err := hex.DecodeString(seenOne)
	check(t, err)
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "seen"), content, 0o600))
	j := Open(dir, quiet)
	defer j.Close()
	if !j.Seen("20260102030405060708") || j.Seen("1") {
		t.Error("the file was misread")
	}
}

func TestAFileCutOrChangedAnywhereIsNeverBelieved(t *testing.T) {
	whole, resultAt, err := sample().encode()
	check(t, err)
	for n := range whole {
		want := ""
		if n >= resultAt {
			want = "unfinished 1"
		}
		if what, _, aside := recovered(t, whole[:n]); what != want || aside == (n == resultAt) {
			t.Errorf("cut at %d: got %q, set aside: %v", n, what, aside)
		}
		changed := slices.Clone(whole)
		changed[n] ^= 0x40
		if what, _, aside := recovered(t, changed); what != want || !aside {
			t.Errorf("changed at %d: got %q, set aside: %v", n, what, aside)
		}
	}
}

func TestAResultIsWrittenAfterTheCacheIsCleared(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "returns")
	j := Open(dir, quiet)
	defer j.Close()
	e := j.NewEntry()
	check(t, e.Save(&Record{Job: sample().Job}))
	check(t, os.RemoveAll(dir))
	check(t, e.Save(sample()))
	r, err := e.Read()
	if check(t, err); describe(r) != describe(sample()) {
		t.Errorf("got %s", describe(r))
	}
}

func TestAResultFollowsAJobWhoseMasterHasChanged(t *testing.T) {
	for _, master := range []string{"", "a-longer-name:4506"} {
		j := Open(t.TempDir(), quiet)
		defer j.Close()
		e, begun, ended := j.NewEntry(), sample(), sample()
		begun.Result, ended.Master = nil, master
		check(t, e.Save(begun))
		check(t, e.Save(ended))
		r, err := e.Read()
		if check(t, err); describe(r) != describe(sample()) {
			t.Errorf("got %s", describe(r))
		}
	}
}

func TestFilesSetAsideAreBounded(t *testing.T) {
	j := Open(t.TempDir(), quiet)
	defer j.Close()
	setAside := func(size int64) int {
		e := j.NewEntry()
		check(t, e.Save(sample()))
		check(t, os.Truncate(e.path(), size))
		files, err := os.ReadDir(filepath.Dir(e.SetAside()))
		check(t, err)
		return len(files)
	}
	for i := range maxAsideFiles + 2 {
		if n := setAside(1); n != min(i+1, maxAsideFiles) {
			t.Fatalf("%d files after %d", n, i+1)
		}
	}
	if n := setAside(maxAsideBytes - 2); n != 3 {
		t.Errorf("%d files beside a large one", n)
	}
}

func TestTheLatestJIDsAreRememberedAcrossRestarts(t *testing.T) {
	dir, next := t.TempDir(), 0
	for _, count := range []int{10, Remembered - 10, 5} {
		j := Open(dir, quiet)
		for range count {
			if next++; j.Seen(strconv.Itoa(next)) {
				t.Fatalf("%d is taken for a repeat", next)
			}
		}
		j.Close()
	}
	j := Open(dir, quiet)
	for i := 6; i <= next; i++ {
		if !j.Seen(strconv.Itoa(i)) {
			t.Fatalf("%d is forgotten", i)
		}
	}
	if j.Seen("5") {
		t.Error("more than the latest are kept")
	}
	j.Close()

	check(t, os.WriteFile(filepath.Join(dir, "seen"), []byte("junk"), 0o600))
	for _, want := range []bool{false, true} {
		j := Open(dir, quiet)
		if j.Seen("6") != want {
			t.Errorf("after damage, want %v", want)
		}
		j.Close()
	}
}

func TestTwoMinionsNeverShareAJournal(t *testing.T) {
	dir := t.TempDir()
	first, second := Open(dir, quiet), Open(dir, quiet)
	defer first.Close()
	defer second.Close()
	check(t, first.NewEntry().Save(sample()))
	for range second.Recover() {
		t.Error("the second took the first's job")
	}
	if second.NewEntry().Save(sample()) == nil {
		t.Error("the second wrote")
	}
}

// BenchmarkJob is all that the journal adds to a job whose master is there.
func BenchmarkJob(b *testing.B) {
	j := Open(b.TempDir(), quiet)
	defer j.Close()
	begun, ended := sample(), sample()
	begun.Result = nil
	for i := 0; b.Loop(); i++ {
		j.Seen(strconv.Itoa(i))
		e := j.NewEntry()
		check(b, e.Save(begun))
		check(b, e.Save(ended))
		e.Remove()
	}
}
