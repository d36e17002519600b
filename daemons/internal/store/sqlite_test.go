package store

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	if path := os.Getenv(writerEnv); path != "" {
		writeUntilKilled(path)
	}
	goleak.VerifyTestMain(m)
}

func scratch(t testing.TB) string { return filepath.Join(t.TempDir(), "store.db") }

func open(t testing.TB, path string) *sqliteStore {
	t.Helper()
	s, err := OpenSQLite(t.Context(), path)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s.(*sqliteStore)
}

func runSQL(t *testing.T, path, script string) {
	t.Helper()
	db := sql.OpenDB(connector(path))
	_, err := db.Exec(script)
	check(t, errors.Join(err, db.Close()))
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return content
}

func size(t *testing.T, path string) int64 {
	t.Helper()
	info, err := os.Stat(path)
	check(t, err)
	return info.Size()
}

func TestSQLite(t *testing.T) {
	testStore(t, func(t *testing.T) Store { return open(t, scratch(t)) })
}

func TestOpensFormat1(t *testing.T) {
	path := scratch(t)
	runSQL(t, path, string(read(t, "testdata/format1.sql")))
	s := open(t, path)
	job := collect(t, s.Jobs(t.Context(), NewestFirst))[0]
	ret := collect(t, s.Returns(t.Context(), job.JID))[0]
	entry := collect(t, s.EachData(t.Context(), Grains))[0]
	token, _, err := s.Token(t.Context(), "hash")
	got := fmt.Sprintf("%v %v %s %t %v %x %x %v", job.Load, job.Minions, job.Publisher, job.Stored.Equal(noon), ret.Load, entry.Packed, token, err)
	if got != "{'fun': 'x'} [a] peer true {'return': True} 01 02 <nil>" {
		t.Error(got)
	}
	check(t, saveReturn(t, s, "2", "a", 1))
}

func TestFilesArePrivateAndClosed(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "odd ?#%41 name")
	s := open(t, filepath.Join(dir, "store.db"))
	check(t, saveReturn(t, s, "1", "a", 1))
	together(t, 50, func(string) error { _, err := s.Job(t.Context(), "1"); return err })
	for _, name := range []string{"store.db", "store.db-wal", "store.db-shm"} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode() != 0o600 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	descriptors := func() (n int) {
		links, _ := filepath.Glob("/proc/self/fd/*")
		for _, link := range links {
			if target, _ := os.Readlink(link); strings.Contains(target, "odd ?#%41 name") {
				n++
			}
		}
		return n
	}
	if n := descriptors(); n == 0 || n > 2*(1+maxReaders)+1 {
		t.Errorf("%d descriptors are open", n)
	}
	if check(t, s.Close()); descriptors() != 0 {
		t.Errorf("%d descriptors outlive the store", descriptors())
	}
}

func TestUnusableFilesAreLeftAlone(t *testing.T) {
	overwrite := func(from, to int) func(*testing.T, string) {
		return func(t *testing.T, path string) {
			content := read(t, path)
			copy(content[from:to], bytes.Repeat([]byte{0xff}, to))
			check(t, os.WriteFile(path, content, 0o600))
		}
	}
	for name, c := range map[string]struct {
		spoil func(*testing.T, string)
		want  string
	}{
		"newer":    {func(t *testing.T, p string) { runSQL(t, p, "PRAGMA user_version = 2") }, ErrNewer.Error()},
		"foreign":  {func(t *testing.T, p string) { runSQL(t, p, "PRAGMA application_id = 7") }, "not a Brine store"},
		"header":   {overwrite(0, 16), ErrDamaged.Error()},
		"schema":   {overwrite(100, 4096), ErrDamaged.Error()},
		"one page": {func(t *testing.T, p string) { check(t, os.Truncate(p, 4096)) }, ErrDamaged.Error()},
		"one byte": {func(t *testing.T, p string) { check(t, os.Truncate(p, 1)) }, ErrDamaged.Error()},
		"only a log": {func(t *testing.T, p string) {
			check(t, errors.Join(os.Truncate(p, 0), os.WriteFile(p+"-wal", []byte("log"), 0o600)))
		}, ErrDamaged.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			path := scratch(t)
			check(t, open(t, path).Close())
			c.spoil(t, path)
			before := read(t, path)
			if _, err := OpenSQLite(t.Context(), path); err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), path) {
				t.Errorf("got %v", err)
			}
			if !bytes.Equal(read(t, path), before) {
				t.Error("the file changed")
			}
		})
	}
	t.Run("table", func(t *testing.T) {
		path := scratch(t)
		check(t, open(t, path).Close())
		overwrite(4096, int(size(t, path)))(t, path)
		s := open(t, path)
		_, err := s.Job(t.Context(), "1")
		wantError(t, err, ErrDamaged)
		wantError(t, saveReturn(t, s, "1", "a", 1), ErrDamaged)
	})
}

func TestFullDiskFailsOnlyWhatDoesNotFit(t *testing.T) {
	s := open(t, scratch(t))
	setRoom := func(pages int) {
		check(t, s.write(t.Context(), 0, func(t tx) error {
			return t.row(fmt.Sprint("PRAGMA max_page_count = ", pages)).Scan(&pages)
		}))
	}
	setRoom(50)
	large := make([]byte, 1<<20)
	// The writer is idle, so a batch of known members can be committed here.
	var batch []*write
	for i, load := range [][]byte{{0x80}, {0x80}, large, {0x80}, {0x80}} {
		row := jobRow{jid: fmt.Sprint(min(i, 3)), minions: []byte{0x90}, load: load}
		batch = append(batch, &write{ctx: t.Context(), apply: row.insert})
	}
	s.commit(batch)
	for i, want := range []error{nil, nil, ErrFull, nil, ErrExists} {
		wantError(t, batch[i].err, want)
	}
	wantError(t, saveReturn(t, s, "large", "a", large), ErrFull)
	if jobs := collect(t, s.Jobs(t.Context(), OldestFirst)); len(jobs) != 3 {
		t.Errorf("stored %v", jobs)
	}
	setRoom(5000)
	check(t, saveReturn(t, s, "large", "a", large))
}

func TestFileLevelsOff(t *testing.T) {
	path := scratch(t)
	var sizes []int64
	for round := range 4 {
		s := open(t, path)
		together(t, many, func(key string) error { return saveReturn(t, s, fmt.Sprint(round, key), "a", make([]byte, 2000)) })
		_, err := s.ExpireJobs(t.Context(), time.Now().Add(time.Hour))
		check(t, errors.Join(err, s.Close()))
		sizes = append(sizes, size(t, path))
	}
	if sizes[3] > sizes[0]*11/10 {
		t.Errorf("the file grew: %v", sizes)
	}
}

func TestUnchangedDataIsNotRewritten(t *testing.T) {
	path, large := scratch(t), packed(make([]byte, 200_000))
	s := open(t, path)
	check(t, s.PutData(t.Context(), Pillar, "a", large, noon))
	before := size(t, path+"-wal")
	check(t, s.PutData(t.Context(), Pillar, "a", large, noon.Add(time.Hour)))
	if grown := size(t, path+"-wal") - before; grown == 0 || grown > 20_000 {
		t.Errorf("the log grew by %d bytes", grown)
	}
}

func TestExpiryScansNoTable(t *testing.T) {
	s := open(t, scratch(t))
	for _, query := range []string{expireReturns, expireJobs, expireTokens} {
		plan, _, err := page(t.Context(), s, func(rows *sql.Rows) (step string, n int, err error) {
			err = rows.Scan(&n, &n, &n, &step)
			return step, 0, err
		}, "EXPLAIN QUERY PLAN "+query, 0, 1)
		if text := strings.Join(plan, "; "); err != nil || strings.Contains(text, "SCAN") || !strings.Contains(text, "_by_") {
			t.Errorf("%s: %s, %v", query, text, err)
		}
	}
}

func TestOpenedByManyAtOnce(t *testing.T) {
	path := scratch(t)
	together(t, 8, func(key string) error {
		s, err := OpenSQLite(t.Context(), path)
		if err != nil {
			return err
		}
		return errors.Join(saveReturn(t, s, "1", key, 1), s.Close())
	})
	if got := collect(t, open(t, path).Returns(t.Context(), "1")); len(got) != 8 {
		t.Errorf("got %v", got)
	}
}
