package archives

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/hostfile"
)

// A sandbox is a target that already holds links of each kind to a folder beside it.
type sandbox struct {
	t        testing.TB
	top, dir string // dir lies two folders below top, so that .. leads nowhere else
	target   string
	root     *os.Root
}

func newSandbox(t testing.TB) sandbox {
	s := sandbox{t: t, top: t.TempDir()}
	s.dir = filepath.Join(s.top, "1", "2")
	s.target = filepath.Join(s.dir, "target")
	out := filepath.Join(s.dir, "out")
	must(t, os.MkdirAll(s.target, 0o755))
	must(t, os.Mkdir(out, 0o755))
	must(t, os.WriteFile(out+"/file", []byte("outside"), 0o644))
	must(t, os.Link(out+"/file", s.target+"/hard"))
	for name, to := range map[string]string{"abs": out, "rel": "../out", "soft": "../out/file", "dangling": "../out/new"} {
		must(t, os.Symlink(to, filepath.Join(s.target, name)))
	}
	var err error
	s.root, err = os.OpenRoot(s.target)
	must(t, err)
	t.Cleanup(func() { s.root.Close() })
	return s
}

// outside describes everything but the target.
func (s sandbox) outside() string {
	var b strings.Builder
	must(s.t, filepath.Walk(s.top, func(path string, info fs.FileInfo, err error) error {
		if path == s.target {
			return fs.SkipDir
		}
		if err == nil {
			content, _ := os.ReadFile(path)
			fmt.Fprintln(&b, path, hostfile.AttrsOf(info), info.ModTime(), string(content))
		}
		return err
	}))
	return b.String()
}

// extract fails the test if anything outside the target changes.
func (s sandbox) extract(ctx context.Context, format, archive string) error {
	f, err := os.Create(filepath.Join(s.dir, "archive"))
	must(s.t, err)
	defer f.Close()
	_, err = f.WriteString(archive)
	must(s.t, err)
	before := s.outside()
	err = extract(ctx, f, format, s.root, options{})
	if after := s.outside(); after != before {
		s.t.Fatalf("the outside went from\n%s to\n%s", before, after)
	}
	return err
}

// escapes are archives that aim outside the target, and whether each can be
// extracted within it all the same. $OUT is the folder beside the target.
var escapes = map[string]bool{
	"f:../out/file:x":                       false,
	"f:a/../../out/new:x":                   false,
	"f:$OUT/file:x":                         true,
	"f:abs/file:x":                          false,
	"f:rel/sub/new:x":                       false,
	"d:rel":                                 false,
	"d:abs/sub":                             false,
	"f:soft:x f:dangling:x f:hard:x":        true,
	"l:a:$OUT f:a/new:x":                    false,
	"l:a:../out/file f:a:x":                 true,
	"l:a:. l:b:a/.. f:b/out/new:x":          false,
	"d:d l:a:d d:a l:a:../out":              false,
	"h:a:../out/file":                       false,
	"h:a:$OUT/file":                         false,
	"h:a:hard":                              false,
	"d:d l:a:d f:a/file l:a:rel h:b:a/file": false,
	"f:a:x h:b:a h:b:a h:a:a":               true,
}

func TestExtractionStaysInTheTarget(t *testing.T) {
	for members, works := range escapes {
		s := newSandbox(t)
		err := s.extract(t.Context(), "tar", pack("tar", strings.ReplaceAll(members, "$OUT", s.dir+"/out")))
		if (err == nil) != works {
			t.Errorf("%s gave %v", members, err)
		}
		if left := tree(t, s.target); strings.Contains(left, ".brine-") {
			t.Errorf("%s left %s", members, left)
		}
	}
}

// FuzzExtract takes its input as the words of pack, since changed bytes would
// seldom get past an archive's checksums.
func FuzzExtract(f *testing.F) {
	for members := range escapes {
		f.Add(members, false)
		f.Add(members, true)
	}
	f.Fuzz(func(t *testing.T, members string, asZip bool) {
		s, format := newSandbox(t), "tar"
		if asZip {
			format = "zip"
		}
		// Absolute names and long climbs are aimed at the sandbox, through $OUT.
		if strings.Contains(members, ":/") || strings.Count(members, "..") > 2 {
			return
		}
		_ = s.extract(t.Context(), format, pack(format, strings.ReplaceAll(members, "$OUT", s.dir+"/out")))
	})
}
