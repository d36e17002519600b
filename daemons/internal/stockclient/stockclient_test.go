package stockclient

import (
	"crypto"
	_ "crypto/sha256" // for crypto.SHA256
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// The folders of the jids "1", "2" and "3".
const (
	one   = "6b/86b273ff34fce19d6b804eff5a3f5747ada4eaa22f1d49c01e52ddb7875b4b"
	two   = "d4/735e3a265e16eee03f59718b9b5d03019c07d8b6c51f90da3a666eec13ab35"
	three = "4e/07408562bedb8b60ce05c1decfe3ad16b72230967de01f640b7e4729b49fce"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, root string) *Jobs {
	j, err := Open(filepath.Join(root, "jobs"), filepath.Join(root, "notes"), crypto.SHA256)
	check(t, err)
	return j
}

func (j *Jobs) wantFolders(t *testing.T, want ...string) {
	t.Helper()
	if got, err := fs.Glob(os.DirFS(j.dir), "*/*"); err != nil || !slices.Equal(got, want) {
		t.Errorf("the job cache has %v (%v), want %v", got, err, want)
	}
}

func TestJobsAreShownForAMinuteAndBounded(t *testing.T) {
	j, now := open(t, t.TempDir()), time.Now()
	j.limit = 2
	check(t, j.Show("1", now))
	check(t, j.Show("2", now.Add(time.Second)))
	if load, err := os.ReadFile(filepath.Join(j.dir, one, ".load.p")); string(load) != "\x81\xa3jid\xa11" {
		t.Errorf("the load is %q (%v)", load, err)
	}
	check(t, j.Show("1", now.Add(2*time.Second))) // a batch goes on
	check(t, j.Show("3", now.Add(3*time.Second)))
	j.wantFolders(t, three, one)
	check(t, j.Expire(now.Add(2*time.Second+Life-1)))
	j.wantFolders(t, three, one)
	check(t, j.Expire(now.Add(2*time.Second+Life)))
	j.wantFolders(t, three)
	check(t, j.Close())
	j.wantFolders(t)
	if notes, _ := os.ReadDir(j.notes); len(notes) > 0 {
		t.Errorf("notes are left: %v", notes)
	}
}

func TestCleaningAfterACrashSparesPythonsFolders(t *testing.T) {
	root := t.TempDir()
	crashed := open(t, root)
	pythonSaves := func(folder string) {
		check(t, os.MkdirAll(filepath.Join(crashed.dir, folder), 0o700))
		for _, name := range []string{"jid", ".load.p"} {
			check(t, os.WriteFile(filepath.Join(crashed.dir, folder, name), []byte("Python's"), 0o600))
		}
	}
	pythonSaves(one)
	for _, jid := range []string{"1", "2", "3"} {
		check(t, crashed.Show(jid, time.Now()))
	}
	pythonSaves(two)
	j := open(t, root)
	check(t, j.Expire(time.Now()))
	j.wantFolders(t, one, two)
	for _, folder := range []string{one, two} {
		if load, err := os.ReadFile(filepath.Join(j.dir, folder, ".load.p")); string(load) != "Python's" {
			t.Errorf("%s holds %q (%v)", folder, load, err)
		}
	}
}

func TestTheMastersSignReplacesAStaleOne(t *testing.T) {
	dir, err := os.MkdirTemp("", "sock") // t.TempDir is too long for a socket's path
	check(t, err)
	defer os.RemoveAll(dir)
	_, err = ShowMaster(dir)
	check(t, err)
	remove, err := ShowMaster(dir)
	check(t, err)
	if info, err := os.Stat(filepath.Join(dir, "publish_pull.ipc")); err != nil || info.Mode().Type() != fs.ModeSocket {
		t.Errorf("the sign is %v (%v)", info, err)
	}
	check(t, remove())
	check(t, os.Remove(dir))
}
