package keycmd

import (
	"context"
	"encoding/base64"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/pki"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var testKey = must(crypt.GenerateKey(1024))

// site is the folders of a master that is down: web is accepted, and new is pending.
type site struct {
	t    *testing.T
	root string
}

func newSite(t *testing.T) site {
	s := site{t, t.TempDir()}
	s.write("master", "{id: m, root_dir: "+s.root+", pki_dir: /pki, cachedir: /cache, sock_dir: /sock}")
	for _, name := range []string{"pki/master.pub", "pki/minions/web", "pki/minions_pre/new", "cache/grains/web.p"} {
		s.write(name, testKey.Public().PEM()+"\n")
	}
	return s
}

func (s site) write(name, content string) {
	path := filepath.Join(s.root, name)
	must(0, os.MkdirAll(filepath.Dir(path), 0o700))
	must(0, os.WriteFile(path, []byte(content), 0o600))
}

func (s site) has(name string) bool {
	_, err := os.Stat(filepath.Join(s.root, name))
	return err == nil
}

func (s site) run(ctx context.Context, args string, stdin io.Reader) (printed string, code int) {
	var out strings.Builder
	code = Main(ctx, append(strings.Fields(strings.ReplaceAll(args, "ROOT", s.root)), "-c", s.root), stdin, &out, &out)
	return out.String(), code
}

func TestCommandLines(t *testing.T) {
	const untouched = "pki/minions/web pki/minions_pre/new cache/grains/web.p !cache/.dfn"
	for _, c := range []struct {
		args, stdin string
		code        int
		ending      string
		files       string // that must exist, or after ! must not
	}{
		{"", "", 0, "Accepted Keys:\nweb\nDenied Keys:\nUnaccepted Keys:\nnew\nRejected Keys:\n", untouched},
		{"-l acc --out=json --out-indent=-1", "", 0, `{"minions": ["web"]}` + "\n", untouched},
		{"-A", "\n", 0, "Unaccepted Keys:\nnew\nProceed? [n/Y] Key for minion new accepted.\n", "pki/minions/new !cache/.dfn !cache/brine"},
		{"-A", "no\n", 0, "Proceed? [n/Y] ", untouched},
		{"-A", "", 1, "use --yes in scripts\n", untouched},
		{"-D", "\n", 0, "Proceed? [N/y] ", untouched},
		{"-D", "Y", 0, "new deleted.\nKey for minion web deleted.\n", "!pki/minions/web !cache/grains/web.p cache/.dfn"},
		{"-yr web", "", 0, "The key glob 'web' does not match any unaccepted keys.\n", untouched},
		{"-yr x --include-all --include-denied", "", 0, "any unaccepted, accepted or denied keys.\n", untouched},
		{"-yr web --include-accepted", "", 0, "web rejected.\n", "pki/minions_rejected/web !cache/grains/web.p cache/.dfn"},
		{"-yd web --rotate-aes-key False --preserve-minions=True", "", 0, "web deleted.\n", "!cache/.dfn cache/grains/web.p"},
		{"-yd ../master.pub", "", 0, "unaccepted keys.\n", "pki/master.pub"},
		{"-yD web", "", 64, "quote globs\n", untouched},
		{"-y -a new -d web", "", 64, "--accept/--delete are mutually exclusive\n", untouched},
		{"-yD --out=nonsense", "", 64, "\n", untouched},
		{"-yD --rotate-aes-key=maybe", "", 64, "True or False\n", untouched},
		{"-l some", "", 64, "'some' is not a valid argument to '--list'\n", untouched},
		{"--gen-keys a --keysize 1024", "", 64, "2048\n", untouched},
		{"--gen-keys ../a --gen-keys-dir ROOT/out", "", 1, "--gen-keys-dir\n", "!a.pem"},
		{"--gen-signature", "", 1, "or use --auto-create\n", "!pki/master_sign.pem"},
	} {
		s := newSite(t)
		if got, code := s.run(t.Context(), c.args, strings.NewReader(c.stdin)); code != c.code || !strings.HasSuffix(got, c.ending) {
			t.Errorf("%q gave %d and %q, want %d and the ending %q", c.args, code, got, c.code, c.ending)
		}
		for name := range strings.FieldsSeq(c.files) {
			if path, absent := strings.CutPrefix(name, "!"); s.has(path) == absent {
				t.Errorf("after %q, want %s", c.args, name)
			}
		}
	}
}

func TestQuietStillChangesKeys(t *testing.T) {
	s := newSite(t)
	if got, code := s.run(t.Context(), "-qyA", nil); got != "" || code != 0 || !s.has("pki/minions/new") {
		t.Errorf("got %d and %q", code, got)
	}
}

func TestADamagedStoreDoesNotStopARevocation(t *testing.T) {
	s := newSite(t)
	s.write("cache/brine/store.db", strings.Repeat("damage", 1000))
	got, code := s.run(t.Context(), "-yd web", nil)
	if code != 1 || !strings.Contains(got, "damaged") || s.has("pki/minions/web") || !s.has("cache/.dfn") {
		t.Errorf("got %d and %q", code, got)
	}
}

// onRead is an answer to a question that does something as it is read.
type onRead func()

func (f onRead) Read(p []byte) (int, error) {
	f()
	return copy(p, "\n"), nil
}

func TestOnlyTheKeysShownAreAccepted(t *testing.T) {
	s := newSite(t)
	s.run(t.Context(), "-A", onRead(func() { s.write("pki/minions_pre/late", testKey.Public().PEM()) }))
	if !s.has("pki/minions/new") || s.has("pki/minions/late") {
		t.Error("want new accepted, and late not")
	}
}

func TestAnInterruptEndsTheQuestion(t *testing.T) {
	s := newSite(t)
	silent, w, err := os.Pipe()
	must(0, err)
	defer silent.Close()
	defer w.Close()
	ctx, interrupt := context.WithTimeout(t.Context(), pollMillis*time.Millisecond)
	defer interrupt()
	if got, code := s.run(ctx, "-A", silent); code != 1 || !strings.Contains(got, "interrupted") || s.has("pki/minions/new") {
		t.Errorf("got %d and %q", code, got)
	}
}

func TestGeneratedKeysAndSignaturesAreNeverReplaced(t *testing.T) {
	s := newSite(t)
	const gen = "--gen-keys signer --gen-keys-dir ROOT/out"
	if got, code := s.run(t.Context(), gen, nil); code != 0 || must(os.Stat(s.root+"/out/signer.pem")).Mode() != 0o400 {
		t.Fatalf("got %d and %q", code, got)
	}
	signer := must(pki.ReadPublicKey(s.root + "/out/signer.pub"))
	if got, code := s.run(t.Context(), gen, nil); code != 0 || !strings.Contains(got, "is kept") {
		t.Errorf("got %d and %q", code, got)
	}
	verify := func(args, file string, signer func() *crypt.PublicKey) {
		for want := range 2 {
			if got, code := s.run(t.Context(), "--gen-signature "+args, nil); code != want {
				t.Fatalf("%s gave %d and %q", args, code, got)
			}
		}
		sig := must(base64.StdEncoding.DecodeString(string(must(os.ReadFile(s.root + file)))))
		if err := signer().Verify(crypt.PKCS1SHA1, []byte(testKey.Public().PEM()), sig); err != nil {
			t.Errorf("%s: %v", args, err)
		}
	}
	verify("--priv ROOT/out/signer.pem --pub ROOT/pki/minions/web --signature-path ROOT/out", "/out/m_pubkey_signature",
		func() *crypt.PublicKey { return signer })
	verify("--auto-create", "/pki/m_pubkey_signature",
		func() *crypt.PublicKey { return must(pki.ReadPublicKey(s.root + "/pki/master_sign.pub")) })
}
