package takeover

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// site is a cache folder and a store. Its clock, which began a day ago, moves
// on with each change, so that tests need not wait for the file system's.
type site struct {
	t        testing.TB
	dir      string
	db       store.Store
	clock    time.Time
	warnings []string
}

func newSite(t testing.TB) *site {
	s := &site{t: t, dir: t.TempDir(), clock: time.Now().Add(-24 * time.Hour)}
	s.db = must(store.OpenSQLite(t.Context(), filepath.Join(s.dir, "brine", "store.db")))
	t.Cleanup(func() { s.check(s.db.Close()) })
	return s
}

func (s *site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) touch(name string) {
	s.clock = s.clock.Add(time.Second)
	s.check(os.Chtimes(filepath.Join(s.dir, name), s.clock, s.clock))
}

func (s *site) write(name string, content any) {
	path := filepath.Join(s.dir, name)
	s.check(os.MkdirAll(filepath.Dir(path), 0o700))
	s.check(os.WriteFile(path, must(pack.Encode(content)), 0o600))
	s.touch(name)
}

func (s *site) remove(name string) {
	s.check(os.Remove(filepath.Join(s.dir, name)))
	s.touch(filepath.Dir(name))
}

func (s *site) put(bank, id string, v any) {
	s.clock = s.clock.Add(time.Second)
	s.check(s.db.PutData(s.t.Context(), bank, id, must(pack.Encode(holding(v))), s.clock))
}

func (s *site) warn(err error) { s.warnings = append(s.warnings, err.Error()) }
func (s *site) start() Summary { return must(Import(s.t.Context(), s.db, s.dir, s.warn)) }

func (s *site) export(to Release) Summary {
	defer func() { s.clock = time.Now() }()
	return must(Export(s.t.Context(), s.db, s.dir, to, s.warn))
}

// holds compares the store with "bank/id=value" for each entry.
func (s *site) holds(want string) {
	s.t.Helper()
	var got []string
	for _, bank := range banks {
		for e, err := range s.db.EachData(s.t.Context(), bank) {
			s.check(err)
			got = append(got, fmt.Sprintf("%s/%s=%v", bank, e.ID, must(pack.AsMap(pack.Decode(e.Packed, pack.Limits{}))).Get("v")))
		}
	}
	if text := strings.Join(got, " "); text != want {
		s.t.Errorf("the store holds %q, want %q", text, want)
	}
}

func holding(v any) *value.Map { return value.NewMap("v", v) }

var mineFiles = map[Release]string{Salt3008: "mine/a.p", Salt3006: "minions/a/mine.p"}

func TestImportTakesWhatIsNewer(t *testing.T) {
	s := newSite(t)
	s.put(store.Grains, "a", "outdated")
	for _, bank := range banks {
		s.write(bank+"/a.p", holding(8))
	}
	s.write("pillar/a:dev.p", holding("of another environment"))
	s.write("minions/b/data.p", value.NewMap("grains", holding(6), "pillar", holding(6)))
	s.write("minions/b/mine.p", holding(6))
	s.put(store.Pillar, "b", "newer")
	if done := s.start(); done != (Summary{Imported: 5}) {
		t.Errorf("the first import: %+v", done)
	}
	s.holds("grains/a=8 grains/b=6 pillar/a=8 pillar/b=newer mine/a=8 mine/b=6")
	if done := s.start(); done != (Summary{}) {
		t.Errorf("the second import: %+v", done)
	}
}

func TestFilesFromBeforeAnUpgradeDoNotCount(t *testing.T) {
	s := newSite(t)
	s.write("minions/a/data.p", value.NewMap("grains", holding(6)))
	s.write("minions/a/mine.p", holding("since flushed"))
	s.write("grains/a.p", holding(8))
	s.start()
	s.holds("grains/a=8")
	s.remove("grains/a.p")
	s.start()
	s.holds("")
}

func TestAFlushedMineStaysFlushed(t *testing.T) {
	for release, file := range mineFiles {
		t.Run(string(release), func(t *testing.T) {
			s := newSite(t)
			s.write(file, holding(1))
			s.start()
			s.check(s.db.DeleteData(t.Context(), store.Mine, "a"))
			s.start()
			s.holds("")
			if done := s.export(release); done != (Summary{Removed: 1}) {
				t.Errorf("the export of a deletion: %+v", done)
			}

			s.put(store.Mine, "a", 2)
			s.export(release)
			s.clock = s.clock.Add(time.Minute)
			s.remove(file)
			if done := s.start(); done != (Summary{Dropped: 1}) {
				t.Errorf("the import of a deletion: %+v", done)
			}
			s.holds("")
			s.write(file, holding(3))
			s.start()
			s.holds("mine/a=3")
		})
	}
}

func TestClearingUpSaltsFilesLosesNothing(t *testing.T) {
	s := newSite(t)
	s.write("grains/a.p", holding(1))
	s.write("mine/a.p", holding(1))
	s.start()
	s.check(os.RemoveAll(filepath.Join(s.dir, "grains")))
	s.remove("mine/a.p")
	s.put(store.Mine, "a", "sent since")
	s.start()
	s.holds("grains/a=1 mine/a=sent since")
}

func TestDamagedFilesAreNamedAndSkipped(t *testing.T) {
	s := newSite(t)
	s.write("grains/good.p", holding(1))
	s.write("grains/cut.p", pack.Raw("\x81\xa1v"))
	s.write("grains/empty.p", pack.Raw{})
	s.write("grains/list.p", value.NewList())
	s.write("grains/deep.p", pack.Raw(strings.Repeat("\x81\xa1v", 1000)+"\x01"))
	s.write("grains/claims.p", pack.Raw("\xdf\xff\xff\xff\xff"))
	s.write("grains/huge.p", holding(1))
	s.check(os.Truncate(filepath.Join(s.dir, "grains/huge.p"), maxFileBytes+1))
	s.check(syscall.Mkfifo(filepath.Join(s.dir, "grains/pipe.p"), 0o600))
	s.write("minions/odd/data.p", value.NewMap("grains", "text"))
	if done := s.start(); done != (Summary{Imported: 1, Skipped: 8}) {
		t.Errorf("%+v: %q", done, s.warnings)
	}
	for _, name := range strings.Fields("cut.p empty.p list.p deep.p claims.p huge.p pipe.p odd/data.p") {
		if !slices.ContainsFunc(s.warnings, func(w string) bool { return strings.Contains(w, "/"+name+":") }) {
			t.Errorf("no warning names %s: %q", name, s.warnings)
		}
	}
	// A repair counts even if it keeps the file's time.
	path := filepath.Join(s.dir, "grains/cut.p")
	at := must(os.Stat(path)).ModTime()
	s.write("grains/cut.p", holding(2))
	s.check(os.Chtimes(path, at, at))
	s.start()
	s.holds("grains/cut=2 grains/good=1")
}

func TestExportWritesEachLayout(t *testing.T) {
	for release, want := range map[Release]map[string]string{
		Salt3008: {"grains/a.p": "{'v': 1}", "pillar/a.p": "{'v': 2}", "mine/a.p": "{'v': 'newer'}"},
		Salt3006: {"minions/a/data.p": "{'grains': {'v': 1}, 'pillar': {'v': 2}}", "minions/a/mine.p": "{'v': 'newer'}"},
	} {
		s := newSite(t)
		for i, bank := range banks {
			s.put(bank, "a", i+1)
		}
		s.write(mineFiles[release], holding("newer"))
		if done := s.export(release); done != (Summary{Imported: 1, Written: int64(len(want))}) {
			t.Errorf("%s: %+v", release, done)
		}
		for name, text := range want {
			path := filepath.Join(s.dir, name)
			got, mode := value.Repr(must(pack.Decode(must(os.ReadFile(path)), pack.Limits{}))), must(os.Stat(path)).Mode()
			if got != text || mode != 0o600 {
				t.Errorf("%s is %v and holds %s, want %s", name, mode, got, text)
			}
		}
		if done := s.start(); done != (Summary{}) {
			t.Errorf("%s: what was exported came back as new: %+v", release, done)
		}
	}
}

func TestExportNamesWhatItCannotWrite(t *testing.T) {
	s := newSite(t)
	s.put(store.Grains, "a", 1)
	s.put(store.Grains, "b", 1)
	s.write("minions/a", "a file in the folder's place")
	if done := s.export(Salt3006); done != (Summary{Written: 1, Skipped: 1}) || !strings.Contains(s.warnings[0], "a/data.p") {
		t.Errorf("%+v: %q", done, s.warnings)
	}
}

func TestForgetLeavesUploadsAndOtherMinions(t *testing.T) {
	s := newSite(t)
	gone := strings.Fields("grains/a.p pillar/a.p pillar/a:dev.p mine/a.p minions/a/data.p minions/a/mine.p")
	kept := strings.Fields("minions/a/files/upload grains/ab.p pillar/ab:dev.p")
	for _, name := range slices.Concat(gone, kept) {
		s.write(name, holding(1))
	}
	s.check(Forget(s.dir, []string{"a", strings.Repeat("x", 255)}))
	for _, name := range slices.Concat(gone, kept) {
		if _, err := os.Stat(filepath.Join(s.dir, name)); (err == nil) != slices.Contains(kept, name) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func BenchmarkFleet(b *testing.B) {
	s := newSite(b)
	grains := value.NewMap()
	for i := range 150 {
		grains.Set(fmt.Sprint("grain", i), "some twenty bytes...")
	}
	for i := range 9000 {
		for _, bank := range banks {
			s.write(fmt.Sprintf("%s/minion%d.p", bank, i), grains)
		}
	}
	began := time.Now()
	s.start()
	first := time.Since(began)
	s.export(Salt3008)
	export := time.Since(began) - first
	for b.Loop() {
		s.start()
	}
	b.ReportMetric(first.Seconds(), "s/first-import")
	b.ReportMetric(export.Seconds(), "s/export")
}
