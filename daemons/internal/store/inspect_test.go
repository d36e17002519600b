package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"testing"
)

// crashed returns a store and its log of ten commits, as kill -9 would leave them.
func crashed(t *testing.T) (file, log []byte) {
	path := scratch(t)
	check(t, open(t, path).Close())
	file = read(t, path)
	s := open(t, path)
	for n := range 10 {
		check(t, saveReturn(t, s, fmt.Sprint(n), "a", n))
	}
	return file, read(t, path+"-wal")
}

func TestATornLogIsUsedAndADamagedOneIsNot(t *testing.T) {
	file, log := crashed(t)
	flip := func(at int) []byte {
		changed := bytes.Clone(log)
		changed[at] ^= 1
		return changed
	}
	for name, c := range map[string]struct {
		log  []byte
		jobs int // 0 for damage
	}{
		"whole":            {log, 10},
		"cut in a frame":   {log[:len(log)-100], 9},
		"torn last commit": {flip(len(log) - 5000), 9},
		"magic":            {flip(0), 0},
		"header's salt":    {flip(17), 0},
		"frame's salt":     {flip(logHeaderSize + 9), 0},
		"page":             {flip(len(log) / 2), 0},
	} {
		t.Run(name, func(t *testing.T) {
			path := scratch(t)
			check(t, errors.Join(os.WriteFile(path, file, 0o600), os.WriteFile(path+"-wal", c.log, 0o600)))
			if c.jobs > 0 {
				check(t, Verify(t.Context(), path))
				if jobs := collect(t, open(t, path).Jobs(t.Context(), OldestFirst)); len(jobs) != c.jobs {
					t.Errorf("%d jobs are left", len(jobs))
				}
				return
			}
			_, err := OpenSQLite(t.Context(), path)
			if wantError(t, err, ErrDamaged); !bytes.Equal(read(t, path), file) || !bytes.Equal(read(t, path+"-wal"), c.log) {
				t.Error("a file changed")
			}
		})
	}
}

func TestNothingIsWrittenOnceDamageIsMet(t *testing.T) {
	path := scratch(t)
	check(t, open(t, path).Close())
	content := read(t, path)
	clear(content[4096:8192]) // the root of the jobs
	check(t, os.WriteFile(path, content, 0o600))
	wantError(t, Verify(t.Context(), path), ErrDamaged)
	s := open(t, path)
	check(t, s.PutData(t.Context(), Grains, "a", packed(1), noon))
	wantError(t, saveReturn(t, s, "1", "a", 1), ErrDamaged)
	wantError(t, s.PutData(t.Context(), Grains, "a", packed(2), noon), ErrDamaged)
}
