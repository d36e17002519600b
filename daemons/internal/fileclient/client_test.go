package fileclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/gitrepo/gittest"
	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) {
	gittest.Isolate()
	leakcheck.Main(m)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newClient returns a masterless client that sends four bytes at a time, and its file root.
func newClient(t *testing.T, settings ...any) (*Client, string) {
	dir, root := t.TempDir(), t.TempDir()
	check(t, os.WriteFile(dir+"/minion", nil, 0o600))
	overrides := value.NewMap("id", "test", "root_dir", dir, "file_buffer_size", 4, "file_roots", value.NewMap("base", []string{root}))
	overrides.Update(value.NewMap(settings...))
	cfg, err := config.LoadMinion(dir, overrides)
	check(t, err)
	c, err := Local(&cfg.Common, &cfg.FileServer, slog.New(slog.DiscardHandler))
	check(t, err)
	return c, root
}

func wantContent(t *testing.T, c *Client, path, want string) {
	t.Helper()
	if got, err := c.Read(t.Context(), Ref{"base", path}); err != nil || string(got) != want {
		t.Errorf("%s: got %q, %v; want %q", path, got, err, want)
	}
}

// onPiece calls fn before each request for a piece of a file.
func onPiece(c *Client, fn func()) {
	serve := c.ask
	c.ask = func(ctx context.Context, cmd string, load *value.Map) (any, error) {
		if cmd == "_serve_file" {
			fn()
		}
		return serve(ctx, cmd, load)
	}
}

func TestACopyIsSentOnlyWhenItDiffers(t *testing.T) {
	c, root := newClient(t)
	pieces := 0
	onPiece(c, func() { pieces++ })
	gittest.Write(t, root, "a?b", "0123456789")
	wantContent(t, c, "a?b", "0123456789")
	wantContent(t, c, "a?b", "0123456789")
	if pieces != 3 {
		t.Errorf("%d pieces were sent, want 3", pieces)
	}
	path, _ := c.Path(Ref{"base", "a?b"})
	check(t, os.Truncate(path, 2)) // as a crash might leave it
	wantContent(t, c, "a?b", "0123456789")
	check(t, os.Truncate(root+"/a?b", 0))
	wantContent(t, c, "a?b", "")
	check(t, os.Remove(root+"/a?b"))
	if _, err := c.Cache(t.Context(), Ref{"base", "a?b"}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a removed file gave %v", err)
	}
}

func TestAPathMayChangeBetweenFileAndFolder(t *testing.T) {
	c, root := newClient(t)
	for _, path := range []string{"a", "a/b/c", "a/b", "a"} {
		check(t, os.RemoveAll(root+"/a"))
		gittest.Write(t, root, path, path)
		wantContent(t, c, path, path)
	}
}

func TestAFileSavedWhileItIsSentArrivesWhole(t *testing.T) {
	c, root := newClient(t)
	gittest.Write(t, root, "a", "old old old")
	pieces := 0
	onPiece(c, func() {
		if pieces++; pieces == 2 {
			gittest.Write(t, root, "a", "new and longer")
		}
	})
	wantContent(t, c, "a", "new and longer")
}

func TestRunsMayShareTheCache(t *testing.T) {
	c, root := newClient(t)
	content := strings.Repeat("brine", 20)
	gittest.Write(t, root, "deep/down/a", content)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() { wantContent(t, c, "deep/down/a", content) })
	}
	wg.Wait()
	if left, _ := filepath.Glob(c.cacheDir + "/files/.*"); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestCopiesStayInTheCache(t *testing.T) {
	c, _ := newClient(t)
	for _, r := range []Ref{{"base", "../../x"}, {"..", "x"}, {"base", ""}, {"base", "."}, {"base", "a/.."}} {
		if path, err := c.Path(r); err == nil {
			t.Errorf("%v would be kept as %s", r, path)
		}
	}
	for _, raw := range []string{"http://h/../../../x", "http://h", "http://h/a?/../../..", "http://u:p@h/" + strings.Repeat("a", 300)} {
		u, err := url.Parse(raw)
		check(t, err)
		if path, err := c.ExternalPath(u, "base"); err != nil || filepath.Dir(path) != c.cacheDir+"/extrn_files/base/h" || len(filepath.Base(path)) > maxName {
			t.Errorf("%s would be kept as %s, %v", raw, path, err)
		}
	}
}

func TestTheLongestUnusedCopiesMakeRoom(t *testing.T) {
	c, _ := newClient(t)
	c.limit = 3 * blockSize
	put := func(name string, hours int) {
		path := c.cacheDir + "/files/base/" + name
		check(t, c.Store(path, hostfile.Sum{}, func(io.Writer) error { return nil }))
		then := time.Now().Add(-time.Duration(hours) * time.Hour)
		check(t, os.Chtimes(path, then, then))
	}
	want := func(names string) {
		t.Helper()
		entries, err := os.ReadDir(c.cacheDir + "/files/base")
		var got string
		for _, e := range entries {
			got += e.Name() + " "
		}
		if got != names {
			t.Errorf("the cache holds %q, %v; want %q", got, err, names)
		}
	}
	put(tempPrefix+"abandoned", 2)
	put("a", 5)
	want("a ")
	put("b/oldest", 9)
	put("c", 7)
	put("d", 0)
	want("a c d ")
	Touch(c.cacheDir + "/files/base/c")
	for i := range 2 {
		put(fmt.Sprint("e", i), 0)
	}
	want("c d e0 e1 ") // over the limit, but all in use
}

func TestAMasterlessMinionFetchesGitRemotesWhenDue(t *testing.T) {
	origin := gittest.New(t, "a", "one")
	client := func(interval float64) *Client {
		c, _ := newClient(t, "fileserver_backend", []string{"gitfs"}, "gitfs_remotes", []string{origin.Dir}, "gitfs_update_interval", interval)
		wantContent(t, c, "a", "one")
		return c
	}
	eager, patient := client(0.001), client(3600)
	origin.Commit("a", "two")
	wantContent(t, eager, "a", "two")
	wantContent(t, patient, "a", "one")
}
