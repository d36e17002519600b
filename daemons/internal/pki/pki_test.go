package pki

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/daemons/internal/stamp"
	"github.com/brine/brine/framing/value"
)

func newGate(t *testing.T, p Policy) *Gate {
	g := &Gate{Dir: NewDir(t.TempDir()), Policy: p, Log: quiet}
	if err := g.Init(); err != nil {
		t.Fatal(err)
	}
	return g
}

func write(t *testing.T, path, text string, mode os.FileMode) string {
	t.Helper()
	for _, err := range []error{os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), mode), os.Chmod(path, mode)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return path
}

func age(t *testing.T, path string) {
	t.Helper()
	if err := os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)); err != nil {
		t.Fatal(err)
	}
}

// settle waits until a file may be cached.
func settle(path string) {
	for !stamp.At(path).Settled(time.Now()) {
		time.Sleep(5 * time.Millisecond)
	}
}

func wantVerdict(t *testing.T, g *Gate, id string, key int, want channel.Verdict, grains ...any) {
	t.Helper()
	got, err := g.Admit(t.Context(), channel.Applicant{ID: id, Key: keys[key].Public(), Grains: value.NewMap(grains...)})
	if got != want || err != nil {
		t.Errorf("%s: verdict %d, %v; want %d", id, got, err, want)
	}
}

func TestAutosignAndAutoreject(t *testing.T) {
	t.Cleanup(pyre.StopClock)
	etc := t.TempDir()
	write(t, filepath.Join(etc, "grains", "uuid"), "# known hosts\n\n1234\n", 0o644)
	g := newGate(t, Policy{MaxPending: 100, Autosign: Autosign{
		AcceptFile: write(t, filepath.Join(etc, "sign"), "\ufeffweb*\r\n# db1\r\ncache[0-9]+", 0o644),
		RejectFile: write(t, filepath.Join(etc, "reject"), "web-old\n", 0o644),
		GrainsDir:  filepath.Join(etc, "grains"),
		StubLife:   time.Minute,
	}})
	wantVerdict(t, g, "web1", 0, channel.Accepted)
	wantVerdict(t, g, "web1", 1, channel.Denied)
	wantVerdict(t, g, "cache12", 0, channel.Accepted)
	wantVerdict(t, g, "web-old", 0, channel.Rejected)
	wantVerdict(t, g, "db1", 0, channel.Pending)
	wantVerdict(t, g, "db2", 0, channel.Accepted, "uuid", 1234)
	wantVerdict(t, g, "db3", 0, channel.Pending, "uuid", "")
	wantVerdict(t, g, "db4", 0, channel.Pending, "../sign", "web*")

	stub := write(t, filepath.Join(g.path, stubFolder, "db1"), "", 0o600)
	wantVerdict(t, g, "db1", 0, channel.Accepted)
	if _, err := os.Stat(stub); err == nil {
		t.Error("the stub can be used again")
	}
	age(t, write(t, filepath.Join(g.path, stubFolder, "db5"), "", 0o600))
	wantVerdict(t, g, "db5", 0, channel.Pending)

	write(t, g.Policy.Autosign.AcceptFile, "*", 0o666)
	wantVerdict(t, g, "db6", 0, channel.Pending)
}

func TestOpenModeReplacesKeys(t *testing.T) {
	g := newGate(t, Policy{Open: true})
	wantVerdict(t, g, "web", 0, channel.Accepted)
	wantVerdict(t, g, "web", 1, channel.Accepted)
	if !g.Accepted("web").Equal(keys[1].Public()) {
		t.Error("the first key is still on file")
	}
}

func TestAFullMasterFilesNothing(t *testing.T) {
	g := newGate(t, Policy{MaxPending: 2, HasRoom: func(_ context.Context, id string) bool { return id != "late" }})
	wantVerdict(t, g, "late", 0, channel.Full)
	wantVerdict(t, g, "a", 0, channel.Pending)
	wantVerdict(t, g, "b", 0, channel.Pending)
	wantVerdict(t, g, "c", 0, channel.Full)
	wantVerdict(t, g, "a", 0, channel.Pending)
	if got := must(g.List(Pending)); len(got) != 2 {
		t.Errorf("pending: %v", got)
	}
}

func TestOutsideEditsCountAtOnce(t *testing.T) {
	g := newGate(t, Policy{AutoAccept: true})
	path := filepath.Join(g.path, "minions", "web")
	settle(write(t, path, keys[0].Public().PEM(), 0o644))
	if first := g.Accepted("web"); !first.Equal(keys[0].Public()) || g.Accepted("web") != first {
		t.Error("an unchanged key is not served from memory")
	}
	write(t, path, keys[1].Public().PEM(), 0o644)
	if !g.Accepted("web").Equal(keys[1].Public()) {
		t.Error("a key rewritten in place was missed")
	}
	// A file this new can change again under the same timestamp.
	fresh := g.Accepted("web")
	info, err := os.Stat(path)
	if err != nil || g.Accepted("web") != fresh {
		t.Fatalf("a new key is not recognised when it is read again: %v", err)
	}
	write(t, path, keys[0].Public().PEM(), 0o644)
	if err := os.Chtimes(path, info.ModTime(), info.ModTime()); err != nil || !g.Accepted("web").Equal(keys[0].Public()) {
		t.Errorf("a key rewritten within one tick was missed: %v", err)
	}
	write(t, path, "damaged", 0o644)
	wantVerdict(t, g, "web", 0, channel.Pending)
	if g.Accepted("web") != nil || g.Accepted("../minions/web") != nil {
		t.Error("a damaged key or a path was accepted")
	}
}

func TestAKeyReplacedWithItsTimeKeptIsNotTrusted(t *testing.T) {
	g := newGate(t, Policy{})
	path := filepath.Join(g.path, "minions", "web")
	then := time.Now().Add(-time.Hour)
	for _, key := range keys[:2] {
		if err := os.Chtimes(write(t, path, key.Public().PEM(), 0o644), then, then); err != nil {
			t.Fatal(err)
		}
		settle(path)
		if !g.Accepted("web").Equal(key.Public()) {
			t.Error("the key on file is not the one trusted")
		}
	}
}

func TestARejectListThatCannotBeReadLetsNobodyIn(t *testing.T) {
	g := newGate(t, Policy{AutoAccept: true, Autosign: Autosign{RejectFile: t.TempDir()}})
	if _, err := g.Admit(t.Context(), channel.Applicant{ID: "web", Key: keys[0].Public()}); err == nil || g.Accepted("web") != nil {
		t.Errorf("the sign-in went on without the list: %v", err)
	}
}

func TestAnAcceptedKeyWinsOverAPendingOne(t *testing.T) {
	g := newGate(t, Policy{MaxPending: 1})
	wantVerdict(t, g, "web", 1, channel.Pending)
	write(t, filepath.Join(g.path, "minions", "web"), keys[0].Public().PEM(), 0o644)
	wantVerdict(t, g, "web", 0, channel.Accepted)
	g.Policy.AutoAccept = true
	wantVerdict(t, g, "web", 1, channel.Denied)
	if !g.Accepted("web").Equal(keys[0].Public()) {
		t.Error("the pending key replaced the accepted one")
	}
}

func TestKeyPairsAreKeptInBothLayouts(t *testing.T) {
	dir := t.TempDir()
	if name := MasterKeyName(dir, "host_master"); name != "master" {
		t.Errorf("new pair is called %q", name)
	}
	key := must(KeyPair(dir, "host", 1024))
	if name := MasterKeyName(dir, "host_master"); name != "host" || !must(KeyPair(dir, name, 1024)).Public().Equal(key.Public()) {
		t.Errorf("pair %q is not the one made before", name)
	}
	if !must(ReadPublicKey(filepath.Join(dir, "host.pub"))).Equal(key.Public()) {
		t.Error("the public file does not match")
	}
	damaged := write(t, filepath.Join(dir, "master.pem"), "damaged", 0o600)
	if _, err := KeyPair(dir, "master", 1024); err == nil || string(must(os.ReadFile(damaged))) != "damaged" {
		t.Errorf("a damaged key must be reported and left alone: %v", err)
	}
}

func TestARotationRequestThatCannotBeWrittenStillCounts(t *testing.T) {
	// As on a full disk, there is room for an empty file but not for the whole
	// write: here its temporary name is too long for a path.
	const longest = 4095 - len("/"+dropFile)
	dir := t.TempDir()
	for len(dir) < longest-1 {
		dir += "/" + strings.Repeat("d", min(200, longest-len(dir)-1))
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := RequestRotation(dir, "m"); err == nil {
		t.Error("the failure was not reported")
	}
	if !must(TakeRotationRequest(dir)) {
		t.Error("the master would keep its shared key")
	}
}

func TestARotationRequestIsTakenOnce(t *testing.T) {
	dir := t.TempDir()
	if err := RequestRotation(dir, "host_master"); err != nil {
		t.Fatal(err)
	}
	if info := must(os.Stat(filepath.Join(dir, ".dfn"))); info.Mode() != 0o400 {
		t.Errorf("a Python master ignores mode %v", info.Mode())
	}
	if !must(TakeRotationRequest(dir)) || must(TakeRotationRequest(dir)) {
		t.Error("want true, then false")
	}
}
