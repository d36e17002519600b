package archives

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/state/statetest"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pack makes an archive from words such as d:folder, f:name:content, l:name:target
// and h:name:target. It leaves out what the format cannot hold.
func pack(format, members string) string {
	var b bytes.Buffer
	tw, zw := tar.NewWriter(&b), zip.NewWriter(&b)
	for word := range strings.FieldsSeq(members) {
		parts := append(strings.SplitN(word, ":", 3), "", "")
		k, name, rest := parts[0], parts[1], parts[2]
		if format == "zip" {
			h := &zip.FileHeader{Name: name}
			h.SetMode(map[string]fs.FileMode{"d": fs.ModeDir, "l": fs.ModeSymlink}[k] | 0o750)
			if w, err := zw.CreateHeader(h); err == nil {
				fmt.Fprint(w, rest)
			}
			continue
		}
		h := &tar.Header{Name: name, Mode: 0o750, Uid: os.Getuid(), Gid: os.Getgid(), Linkname: rest}
		if h.Typeflag = map[string]byte{"d": tar.TypeDir, "l": tar.TypeSymlink, "h": tar.TypeLink, "c": tar.TypeChar}[k]; h.Typeflag == 0 {
			h.Typeflag, h.Linkname, h.Size = tar.TypeReg, "", int64(len(rest))
		}
		if tw.WriteHeader(h) == nil && h.Size > 0 {
			fmt.Fprint(tw, rest)
		}
	}
	if format == "zip" {
		zw.Close()
	} else {
		tw.Close()
	}
	return b.String()
}

// tree describes what is in a folder, in the words of pack.
func tree(t testing.TB, dir string) string {
	t.Helper()
	var words []string
	must(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, dir+"/")
		if target, err := os.Readlink(path); err == nil {
			words = append(words, "l:"+name+":"+target)
		} else if content, err := os.ReadFile(path); err == nil {
			words = append(words, "f:"+name+":"+string(content))
		} else if path != dir {
			words = append(words, "d:"+name)
		}
		return err
	}))
	return strings.Join(words, " ")
}

func has(t *testing.T, dir, want string) {
	t.Helper()
	if got := tree(t, dir); got != want {
		t.Errorf("%s has %q, want %q", dir, got, want)
	}
}

func fails(t *testing.T, r state.Result, want string) {
	t.Helper()
	if r.Outcome != state.Failed || !strings.Contains(r.Comment, want) {
		t.Errorf("got %v, want a failure with %q", r.Fields(nil), want)
	}
}

// host returns a host with an archive at $DIR/a.tar and $DIR/a.zip, and the path of $DIR/to.
func host(t *testing.T, members string) (*statetest.Host, string) {
	h := statetest.New(t, Functions(), States())
	for _, format := range []string{"tar", "zip"} {
		h.Write(filepath.Join(h.Dir, "a."+format), pack(format, members))
	}
	return h, filepath.Join(h.Dir, "to")
}

const extracted = "archive.extracted"

func TestExtractedConverges(t *testing.T) {
	for _, c := range []struct{ args, want string }{
		{"source: $DIR/a.zip", "d:app d:app/doc f:app/doc/a:1 l:app/l:doc"},
		{"source: [$DIR/none.tar, 'file://$DIR/a.tar']", "d:app d:app/doc f:app/doc/a:1 l:app/l:doc"},
		{"source: $DIR/a.tar, options: xzf --strip 1", "d:doc f:doc/a:1 l:l:doc"},
		{"source: $DIR/a.tar, options: --exclude=d*c", "d:app l:app/l:doc"},
	} {
		h, to := host(t, "d:app f:app/doc/a:1 l:app/l:doc")
		h.Converge(extracted, "{name: $DIR/to, "+c.args+"}")
		has(t, to, c.want)
	}
}

func TestBadArchivesWriteNothing(t *testing.T) {
	for _, c := range []struct{ members, args, want string }{
		{"f:a/b f:a/../../c", "source: $DIR/a.tar", "holds '..'"},
		{"f:a/b f:../c", "source: $DIR/a.zip", "holds '..'"},
		{"f:a/b h:a/c:../a.tar", "source: $DIR/a.tar", "hard link"},
		{"l:a/b:/ h:a/c:a/b", "source: $DIR/a.tar", "hard link"},
		{"f:a/b c:a/disk", "source: $DIR/a.tar", "device"},
		{"l:a/b:../..", "source: $DIR/a.zip", "leads out"},
		{"l:.:/", "source: $DIR/a.tar", "replace the target"},
		{"f:a/b", "source: $DIR/a.tar, options: --to-command=cat", "'--to-command=cat' is not supported"},
		{"f:a/b", "source: $DIR/a.tar, options: -xP", "'-xP' is not supported"},
		{"f:a/b", "source: $DIR/a.tar, options: --strip", "needs a value"},
		{"f:a/b", "source: $DIR/a.tar, options: -I lz4", "other than gzip"},
		{"f:a/b", "source: $DIR/a.zip, options: -j", "'-j' is not supported"},
		{"f:a/b", "source: $DIR/a.tar, options: --strip=2", "No files"},
		{"f:a/b", "source: $DIR/a.zip, password: secret", "password"},
		{"f:a/b", "source: $DIR/a.tar, archive_format: zip", "Unable to list"},
		{"f:a/b", "source: $DIR/a.tar, archive_format: rar", "not supported"},
		{"f:a/b", "source: $DIR/a.tar, enforce_ownership_on: $DIR", "must be within"},
	} {
		h, to := host(t, c.members)
		fails(t, h.Apply(extracted, "{name: $DIR/to, "+c.args+"}"), c.want)
		if _, err := os.Lstat(to); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s with %s made the target", c.members, c.args)
		}
	}
}

func TestDamagedStreamIsNoticedFirst(t *testing.T) {
	h, to := host(t, "")
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	fmt.Fprint(w, pack("tar", "f:a/b:1"))
	must(t, w.Close())
	b.Bytes()[b.Len()-8] ^= 1
	h.Write(filepath.Join(h.Dir, "a.tgz"), b.String())
	h.Write(filepath.Join(to, "old"), "kept")
	fails(t, h.Apply(extracted, "{name: $DIR/to, source: $DIR/a.tgz, clean_parent: true}"), "checksum")
	has(t, to, "f:old:kept")
}

func TestCleanAndForceRemoveOnlyTheArchivesNames(t *testing.T) {
	for option, want := range map[string]string{"clean": "d:a f:a/b:1 f:beside:", "force": "d:a f:a/b:1 f:a/old: f:beside:"} {
		h, to := host(t, "d:. d:./a f:./a/b:1")
		for _, name := range []string{"a/b/in-the-way", "a/old", "beside"} {
			h.Write(filepath.Join(to, name), "")
		}
		before, args := tree(t, to), "{name: $DIR/to, source: $DIR/a.tar, "+option+": true}"
		h.Test(extracted, args)
		has(t, to, before)
		h.Converge(extracted, args)
		has(t, to, want)
	}
}

func TestSourceHashUpdate(t *testing.T) {
	var served atomic.Value
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		fmt.Fprint(w, served.Load())
	}))
	defer server.Close()
	h, to := host(t, "")
	args := func(folder, more string) string {
		return fmt.Sprintf("{name: $DIR/%s, source: '%s/a.tar?v=1', source_hash: sha256=%x, source_hash_update: true, %s}",
			folder, server.URL, sha256.Sum256([]byte(served.Load().(string))), more)
	}
	for _, version := range []string{"1", "2"} {
		served.Store(pack("tar", "f:a/b:"+version))
		for _, folder := range []string{"to", "too"} {
			h.Converge(extracted, args(folder, ""))
			has(t, filepath.Join(h.Dir, folder), "d:a f:a/b:"+version)
		}
	}
	h.Apply(extracted, args("to", "keep_source: false"))
	if r := h.Apply(extracted, args("to", "skip_files_list_verify: true")); r.Outcome != state.Succeeded || requests.Load() != 2 {
		t.Errorf("after %d requests: %v", requests.Load(), r.Fields(nil))
	}
	wanted := args("to", "overwrite: true")
	served.Store(pack("tar", "f:a/b:other"))
	fails(t, h.Apply(extracted, wanted), "sha256")
	fails(t, h.Apply(extracted, "{name: $DIR/to, source: '"+server.URL+"/a.tar'}"), "Unable to verify upstream hash")
	has(t, to, "d:a f:a/b:2")
}

func TestListingIsKeptUntilTheArchiveChanges(t *testing.T) {
	h, _ := host(t, "f:a")
	path, m := filepath.Join(h.Dir, "a.tar"), memoryOf(h.Env, "list", "a")
	first := func() string {
		f, err := os.Open(path)
		must(t, err)
		defer f.Close()
		all, err := listOnce(t.Context(), h.Env, f, "tar", m, 0)
		must(t, err)
		return all[0].Name
	}
	first()
	var known knownListing
	if !m.recall(&known) {
		t.Fatal("nothing was kept")
	}
	known.Entries[0].Name = "remembered"
	must(t, m.keep(t.Context(), known))
	if got := first(); got != "remembered" {
		t.Errorf("the unchanged archive lists %s", got)
	}
	h.Write(path, pack("tar", "f:b f:c"))
	if got := first(); got != "b" {
		t.Errorf("the changed archive lists %s", got)
	}
}

func TestListingsLeastRecentlyUsedArePruned(t *testing.T) {
	h, _ := host(t, "f:a")
	use := func(m memory) {
		f, err := os.Open(filepath.Join(h.Dir, "a.tar"))
		must(t, err)
		defer f.Close()
		_, err = listOnce(t.Context(), h.Env, f, "tar", m, 0)
		must(t, err)
	}
	sum, used, stale, fresh := memoryOf(h.Env, "sum", "a"), memoryOf(h.Env, "list", "a"), memoryOf(h.Env, "list", "b"), memoryOf(h.Env, "list", "c")
	for i, m := range []memory{sum, used, stale} {
		use(m)
		must(t, os.Truncate(string(m), maxListingBytes/2))
		must(t, os.Chtimes(string(m), time.Time{}, time.Unix(int64(i+1), 0)))
	}
	use(used)
	use(fresh)
	for m, kept := range map[memory]bool{sum: true, used: true, stale: false, fresh: true} {
		if _, err := os.Stat(string(m)); (err == nil) != kept {
			t.Errorf("%s should be kept: %v, but: %v", m, kept, err)
		}
	}
}

func TestExtractionStopsWithItsJob(t *testing.T) {
	s := newSandbox(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.extract(ctx, "tar", pack("tar", "f:a")); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestArchiveFunctions(t *testing.T) {
	h, to := host(t, "f:a/b:1 f:a/c:2 f:a/d:3")
	for _, c := range []struct{ fun, args, want string }{
		{"list", "name: $DIR/a.zip", "['a/', 'a/b', 'a/c', 'a/d']"},
		{"unzip", "zip_file: $DIR/a.zip, dest: $DIR/to, excludes: 'a/x, a/c', trim_output: 1", "['a/b', 'List trimmed after 1 files.']"},
		{"tar", "options: cvf, tarfile: $DIR/b.tar, sources: a/d, cwd: $DIR/to", "['a/d']"},
		{"gzip", "sourcefile: $DIR/b.tar", "[]"},
		{"list", "name: $DIR/b.tar.gz, strip_components: 1", "['d']"},
		{"gunzip", "gzipfile: $DIR/b.tar.gz", "[]"},
		{"list", "name: $DIR/b.tar", "['a/d']"},
	} {
		if got, err := h.Call("archive."+c.fun, "{"+c.args+"}"); err != nil || value.Str(got) != c.want {
			t.Errorf("%s %s = %v, %v; want %s", c.fun, c.args, got, err, c.want)
		}
	}
	has(t, to, "d:a f:a/b:1 f:a/d:3")
}

func TestOwnershipStaysInTheTarget(t *testing.T) {
	s := newSandbox(t)
	before := s.outside()
	// Without root the change itself is refused, which leaves the outside as it was too.
	found, err := enforce(t.Context(), s.root, []string{"."}, hostfile.Attrs{UID: os.Getuid() + 1, GID: hostfile.Keep}, true)
	if !found || err == nil || os.Getuid() == 0 && !strings.Contains(err.Error(), "hard links elsewhere") {
		t.Errorf("got %v, %v", found, err)
	}
	if after := s.outside(); after != before {
		t.Errorf("the outside went from\n%s to\n%s", before, after)
	}
}

func TestATargetBehindAUsersLinkIsRefused(t *testing.T) {
	h, to := host(t, "f:app/a:1")
	h.Write(to+"/app/a", "old")
	must(t, os.Mkdir(h.Dir+"/home", 0o755))
	must(t, os.Symlink(to, h.Dir+"/home/link"))
	if !h.GiveAway("home", "home/link") {
		return
	}
	for _, args := range []string{"link, user: 4321", "link, overwrite: true", "link/app, clean_parent: true", "link/new"} {
		fails(t, h.Apply(extracted, "{source: $DIR/a.tar, name: $DIR/home/"+args+"}"), "refusing to follow")
	}
	if _, err := h.Call("archive.unzip", "{zip_file: $DIR/a.zip, dest: $DIR/home/link}"); err == nil {
		t.Error("unzip followed the link")
	}
	has(t, to, "d:app f:app/a:old")
}
