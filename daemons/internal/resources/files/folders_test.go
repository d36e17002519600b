package files

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

func TestNothingFollowsALinkOutOfATree(t *testing.T) {
	for _, run := range [][2]string{
		{"directory", "mode: 700, recurse: [mode]"},
		{"directory", "mode: 700, recurse: [mode], follow_symlinks: true"},
		{"directory", "clean: true"},
		{"recurse", "source: 'salt://tree', clean: true"},
		{"tidied", "rmdirs: true"},
		{"absent", ""},
	} {
		h := newHost(t)
		h.Write("tree/a", "new")
		h.put("out/f", "top/sub/f", "top/sub/dir>../../out", "top/file>../out/f")
		h.Converge("file."+run[0], "{name: $DIR/top, "+run[1]+"}")
		h.wantText("out/f", "old")
		h.wantMode("out/f", 0o644)
		h.wantMode("out", 0o755)
	}
}

func TestAFolderSwappedForALinkIsNotEntered(t *testing.T) {
	h := newHost(t)
	h.put("out/f", "top/sub/f")
	var seen []string
	h.must(walker{visit: func(e entry) error {
		seen = append(seen, e.rel)
		h.must(os.Rename(e.path, h.path("moved")))
		return os.Symlink("../out", e.path)
	}}.walk(t.Context(), h.path("top")))
	if _, err := removeBelow(t.Context(), h.path("top"), []string{"sub/f"}); err == nil || len(seen) != 1 {
		t.Errorf("visited %v; removing gave %v", seen, err)
	}
	h.wantText("out/f", "old")
}

func TestAUsersLinkLeadsOnlyToTheirOwn(t *testing.T) {
	h := newHost(t)
	h.put("etc/f", "home/own", "home/release/f", "home/good>own", "home/dangling>later", "home/current>release",
		"home/bad>../etc", "home/file>../etc/f", "home/new>../etc/new", "home/up>..", "home/chain>bad", "home/loop>loop", "opt/app>../etc")
	h.wantFailure("file.managed", "{name: $DIR/home/loop, contents: a}", "too many levels")
	if !h.GiveAway("home", "home/own", "home/good", "home/dangling", "home/current", "home/bad", "home/file", "home/new", "home/up", "opt/app") {
		return
	}
	for _, name := range []string{"bad/f", "bad/new/f", "file", "new", "up/etc/f", "chain/f"} {
		h.wantFailure("file.managed", "{name: $DIR/home/"+name+", contents: a, makedirs: true}", "refusing to follow")
	}
	h.wantFailure("file.managed", "{name: $DIR/home/own, source: $DIR/home/file}", "refusing to follow")
	h.wantFailure("file.absent", "{name: $DIR/home/bad/f}", "refusing to follow")
	h.wantText("etc/f", "old")
	// The link in opt is the user's, but only root could have put it there.
	for _, name := range []string{"home/good", "home/dangling", "home/current/f", "opt/app/f"} {
		h.Converge("file.managed", "{name: $DIR/"+name+", contents: a, user: root}")
	}
	h.Converge("file.directory", "{name: $DIR/opt/app, user: 4322, recurse: [user]}")
}

func TestALinkSwappedInAfterPlanningIsRefused(t *testing.T) {
	for _, c := range [][2]string{
		{"managed", "name: $DIR/home/d/f, contents: a"},
		{"managed", "name: $DIR/home/d/f, user: 4321"},
		{"directory", "name: $DIR/home/d/new"},
		{"directory", "name: $DIR/home/d, user: 4321, recurse: [user], children_only: true"},
		{"directory", "name: $DIR/home/d, user: 4321, follow_symlinks: true"},
		{"directory", "name: $DIR/home/d, clean: true"},
		{"absent", "name: $DIR/home/d/f"},
		{"symlink", "name: $DIR/home/d/f, target: x, force: true"},
		{"copy", "name: $DIR/home/d/new, source: $DIR/etc/f"},
	} {
		h := newHost(t)
		h.put("etc/f", "home/d/f")
		if !h.GiveAway("home") {
			return
		}
		call := &state.Call{Env: h.Env, States: h.States, Low: h.Args("{" + c[1] + "}")}
		plan, err := call.Plan(t.Context(), "file."+c[0], call.Low)
		h.must(err)
		h.must(os.RemoveAll(h.path("home/d")))
		h.put("home/d>../etc")
		h.GiveAway("home/d")
		if _, err := plan.Apply(t.Context()); err == nil || !strings.Contains(err.Error(), "refusing to follow") {
			t.Errorf("%s gave %v", c, err)
		}
		h.wantTree("etc/f home/d")
		h.wantText("etc/f", "old")
	}
}

func TestCleanKeepsWhatRequiredStatesManage(t *testing.T) {
	h := newHost(t)
	h.Write("tree/a", "new")
	h.put("by-id", "deep/by-name", "deep/stale", "dir/any", "copied/a", "copied/stale", "unrequired", "x.keep")
	call := &state.Call{Env: h.Env, States: h.States, Low: h.Args(`{name: $DIR, clean: true, exclude_pat: '*.keep',
		require: [{file: one}, {file: $DIR/deep/by-name}, {file: dir}, {file: copied}, {pkg: other}]}`)}
	for _, chunk := range []string{
		"__id__: one, fun: managed, name: $DIR/by-id", "__id__: two, fun: managed, name: $DIR/deep/by-name",
		"__id__: dir, fun: directory, name: $DIR/dir", "__id__: other, fun: managed, name: $DIR/unrequired",
		"__id__: copied, fun: recurse, name: $DIR/copied, source: 'salt://tree'",
	} {
		call.Chunks = append(call.Chunks, h.Args("{state: file, "+chunk+"}"))
	}
	call.Run(t.Context(), "file.directory", call.Low)
	h.wantTree("by-id copied/a deep/by-name dir/any x.keep")
}

func TestRecurse(t *testing.T) {
	h := newHost(t)
	h.Write("tree/was-dir", "{{ 1 + 1 }}")
	h.Write("tree/was-file/f", "")
	h.Write("tree/image", "\xff\x00{{")
	h.Write("tree-other/f", "")
	h.must(os.Mkdir(filepath.Join(h.FileRoot, "tree/empty"), 0o755))
	h.must(os.Symlink("was-file", filepath.Join(h.FileRoot, "tree/link")))
	h.put("was-dir/f", "was-file", "stale")
	h.wantFailure("file.recurse", "{name: $DIR, source: 'salt://none', clean: true}", "none of the specified sources")
	h.wantTree("stale was-dir/f was-file")

	h.Converge("file.recurse", "{name: $DIR, source: 'salt://tree', clean: true, template: jinja, include_empty: true, keep_symlinks: true, dir_mode: 750}")
	h.wantTree("image link was-dir was-file/f")
	h.wantText("was-dir", "2")
	h.wantText("image", "\xff\x00{{")
	h.wantMode("empty", 0o750)

	h.Write("deep/only/f", "")
	for _, mode := range []string{"755", "710"} {
		h.Converge("file.recurse", "{name: $DIR/top, source: 'salt://deep', include_empty: true, dir_mode: "+mode+"}")
	}
	h.wantMode("top", 0o710)
}

func TestRecurseStaysInItsFolder(t *testing.T) {
	h := newHost(t)
	h.Env.Files = fileclient.New(func(context.Context, string, *value.Map) (any, error) {
		return value.NewList("tree", "tree/../out", "tree//abs", "tree/in"), nil
	}, t.TempDir())
	l, err := listingOf(t.Context(), &state.Call{Env: h.Env, Low: h.Args("{source: 'salt://tree'}")}, "/top")
	if err != nil || !slices.Equal(slices.Collect(maps.Keys(l.files)), []string{"/top/in"}) {
		t.Errorf("listed %v, %v", l, err)
	}
}

func TestNothingIsLostToABadCopyOrMove(t *testing.T) {
	h := newHost(t)
	h.put("d/sub/f", "g")
	h.must(os.Mkdir(h.path("pipes"), 0o755))
	h.Converge("file.mknod", "{name: $DIR/pipes/p, ntype: p}")
	for _, bad := range [][3]string{
		{"copy", "name: $DIR/d, source: $DIR/d/sub/f, force: true", "holds the source"},
		{"copy", "name: $DIR/d/sub/in, source: $DIR/d", "into itself"},
		{"copy", "name: $DIR/d, source: $DIR/pipes, force: true", "not a file, a folder or a link"},
		{"rename", "name: $DIR/d, source: $DIR/d/sub, force: true", "holds it"},
		{"rename", "name: $DIR/d/sub, source: $DIR/d, force: true", "invalid argument"},
		{"rename", "name: $DIR/g, source: $DIR/g, force: true", "itself"},
		{"symlink", "name: $DIR/d, target: g, force: true", "is a directory"},
		{"symlink", "name: $DIR/d/sub, target: g, force: true, backupname: $DIR/d", "holds it"},
		{"symlink", "name: $DIR/g, target: '', force: true", "no such file"},
		{"directory", "name: $DIR/g, force: true, backupname: g", "itself"},
		{"managed", "name: $DIR/pipes/p, contents: a", "not a regular file"},
		{"tidied", "name: $DIR, size: lots", "must be a size"},
		{"tidied", "name: $DIR, age_size_only: aeg", "must be age or size"},
		{"absent", "name: relative", "not an absolute path"},
	} {
		h.wantFailure("file."+bad[0], "{"+bad[1]+"}", bad[2])
	}
	h.wantTree("d/sub/f g pipes/p")
}

func TestTheRootIsNeverPlannedForRemoval(t *testing.T) {
	h := newHost(t)
	for _, name := range []string{"/", "//", "/.", "/tmp/.."} {
		if r := h.Test("file.absent", "{name: "+name+"}"); r.Outcome != state.Failed {
			t.Errorf("%s: %v", name, r.Fields(nil))
		}
	}
}

func TestFunctions(t *testing.T) {
	h := newHost(t)
	h.put("d/f", "d/.hidden")
	for _, call := range [][3]string{
		{"mkdir", "dir_path: $DIR/a/b, mode: 750", "True"},
		{"get_mode", "path: $DIR/a", "0750"},
		{"makedirs", "path: $DIR/a/b/c", "Directory '$DIR/a/b' already exists"},
		{"write", "path: $DIR/a/w, args: [x, 1]", `Wrote 2 lines to "$DIR/a/w"`},
		{"set_mode", "path: $DIR/a/w, mode: '0600'", "0600"},
		{"copy", "src: $DIR/a/w, dst: $DIR/copy", "True"},
		{"get_mode", "path: $DIR/copy", "0600"},
		{"copy", "src: $DIR/d, dst: $DIR/a, recurse: true", "True"},
		{"move", "src: $DIR/copy, dst: $DIR/d", "{'result': True, 'comment': \"'$DIR/copy' moved to '$DIR/d'\"}"},
		{"rename", "src: $DIR/d/copy, dst: $DIR/d/r", "True"},
		{"symlink", "src: d/r, path: $DIR/l", "True"},
		{"readlink", "path: $DIR/l", "d/r"},
		{"link", "src: $DIR/d/r, path: $DIR/d/hard", "True"},
		{"diskusage", "path: $DIR/d", "10"},
		{"chown", "path: $DIR/none, user: no-such-user, group: null", "User does not exist\nFile not found"},
		{"touch", "name: $DIR/d/f, mtime: 1000", "True"},
		{"find", "path: $DIR, mtime: 1w2d, print: 'name,mtime'", "[['f', 1000]]"},
		{"find", "path: $DIR/d/*, print: name", "['f', 'hard', 'r']"},
		{"find", "path: $DIR, maxdepth: 1, mindepth: 1, type: d, print: name", "['a', 'd']"},
		{"find", "path: $DIR, iname: '.HID*', delete: f", "['$DIR/a/.hidden', '$DIR/d/.hidden']"},
		{"find", "path: $DIR, name: a, delete: f", "[]"},
		{"rmdir", "path: $DIR/a, recurse: true", "False"},
		{"remove", "path: $DIR/a/b", "False"},
		{"remove", "path: $DIR/d", "True"},
	} {
		got, err := h.Call("file."+call[0], "{"+call[1]+"}")
		if want := strings.ReplaceAll(call[2], "$DIR", h.Dir); err != nil || value.Str(got) != want {
			t.Errorf("%s %s gave %v, %v; want %s", call[0], call[1], got, err, want)
		}
	}
	h.wantTree("a/f a/w l")
	h.wantText("a/w", "x\n1\n")
}
