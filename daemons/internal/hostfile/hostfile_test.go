package hostfile

import (
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestModeReadsDigitsAsOctal(t *testing.T) {
	for given, want := range map[any]string{int64(644): "0644", "0644": "0644", "2775": "2775", "0o600": "0600", "'755'": "0755", int64(0): "0000", nil: ""} {
		var m Mode
		if err := m.Coerce(given); err != nil || m.String() != want {
			t.Errorf("%v gave %q, %v", given, m, err)
		}
	}
	for _, given := range []any{int64(648), int64(-1), "10000", "u+x", true} {
		if new(Mode).Coerce(given) == nil {
			t.Errorf("%v was taken", given)
		}
	}
}

func TestOwnerNamesWhatIsMissing(t *testing.T) {
	attrs, err := Owner("root", "no-such-group")
	if attrs != (Attrs{0, Keep, Keep}) || err == nil || err.Error() != "Group no-such-group is not available" {
		t.Errorf("got %v, %v", attrs, err)
	}
	if attrs, err := Owner(int64(4321), nil); err != nil || attrs != (Attrs{4321, Keep, Keep}) {
		t.Errorf("got %v, %v", attrs, err)
	}
}

func TestMakeDirsDressesOnlyNewFolders(t *testing.T) {
	top := t.TempDir()
	err := errors.Join(os.Chmod(top, 0o711), MakeDirs(t.Context(), top+"/a/b", Same.WithMode(0o1770)), MakeDirs(WithUmask(t.Context(), 0o007), top+"/c", Same))
	if err != nil {
		t.Fatal(err)
	}
	for rel, want := range map[string]int{"": 0o711, "/a": 0o1770, "/a/b": 0o1770, "/c": 0o770} {
		if info, err := os.Stat(top + rel); err != nil || AttrsOf(info).Mode != want {
			t.Errorf("%q: %v, %v", rel, info, err)
		}
	}
}

func TestAFailedReplacementLeavesTheOldFile(t *testing.T) {
	dir := t.TempDir()
	if err := Write(t.Context(), dir+"/f", Same, []byte("old")); err != nil {
		t.Fatal(err)
	}
	err := Replace(t.Context(), dir+"/f", Same, func(w io.Writer) error {
		_, _ = io.WriteString(w, "half")
		return io.ErrUnexpectedEOF
	})
	text, _ := Read(dir+"/f", MaxText)
	if entries, _ := os.ReadDir(dir); !errors.Is(err, io.ErrUnexpectedEOF) || string(text) != "old" || len(entries) != 1 {
		t.Errorf("got %v, %q, %v", err, text, entries)
	}
}

func TestResolveGoesWhereTheKernelWould(t *testing.T) {
	top := Resolve(t.TempDir())
	if err := errors.Join(os.MkdirAll(top+"/a/b", 0o755), os.Symlink("a/b", top+"/down"), os.Symlink("down/../new", top+"/link")); err != nil {
		t.Fatal(err)
	}
	if got := Resolve(top + "/link"); got != top+"/a/new" {
		t.Errorf("got %s", got)
	}
}

func TestACostlyDiffIsOneHunk(t *testing.T) {
	before := make([]string, 40_000)
	for i := range before {
		before[i] = strconv.Itoa(i) + "\n"
	}
	after := slices.Clone(before)
	after[10], after[39_990] = "x\n", "x\n"
	if got := Diff(before, after, "", ""); strings.Count(got, "@@ -") != 2 {
		t.Errorf("two changes gave %.200q", got)
	}
	for i := 10; i < 39_990; i += 2 {
		after[i] = "x\n"
	}
	got := Diff(before, after, "", "")
	if !strings.HasPrefix(got, "--- \n+++ \n@@ -8,39987 +8,39987 @@\n 7\n 8\n 9\n-10\n-11\n") || !strings.HasSuffix(got, "+x\n 39991\n 39992\n 39993\n") {
		t.Errorf("many changes gave %.200q", got)
	}
}

func TestAPinnedFolderIsKeptThroughASwap(t *testing.T) {
	top := t.TempDir()
	if err := errors.Join(os.Mkdir(top+"/d", 0o755), os.Mkdir(top+"/other", 0o755)); err != nil {
		t.Fatal(err)
	}
	err := Replace(t.Context(), top+"/d/f", Same, func(io.Writer) error {
		return errors.Join(os.Rename(top+"/d", top+"/moved"), os.Symlink("other", top+"/d"))
	})
	if _, missing := os.Stat(top + "/moved/f"); err != nil || missing != nil {
		t.Errorf("got %v, %v", err, missing)
	}
	if err := Pinned(top+"/d/none", os.Remove); !errors.Is(err, os.ErrNotExist) || !strings.Contains(err.Error(), top+"/d/none") {
		t.Errorf("got %v", err)
	}
}
