package modules

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/brine/brine/framing/value"
)

func TestRecv(t *testing.T) {
	env, dir := newEnv(t), t.TempDir()
	if err := syscall.Mkfifo(dir+"/fifo", 0o600); err != nil {
		t.Fatal(err)
	}
	for dest, want := range map[string]string{
		"":             "{'/a.txt': True}",
		"/b.txt":       "{'/b.txt': True}",
		"/no/b.txt":    "'Destination unavailable'",
		"/no/a.txt":    "{'/no/a.txt': False}",
		"/fifo":        "{'/fifo': False}",
		"/not-folder/": "'Destination unavailable'",
	} {
		got := value.Repr(call(t, env, "cp.recv", value.NewMap("/src/a.txt", "größe\r\n"), dir+dest))
		if got = strings.ReplaceAll(got, dir, ""); got != want {
			t.Errorf("to %q: got %s, want %s", dest, got, want)
		}
	}
	wantRepr(t, string(must(os.ReadFile(dir+"/b.txt"))), `'größe\r\n'`)
}

func TestRecvChunked(t *testing.T) {
	env, dest := newEnv(t), filepath.Join(t.TempDir(), "new", "file")
	packed := func(content []byte) []byte {
		var b bytes.Buffer
		w := must(gzip.NewWriterLevel(&b, gzip.BestSpeed))
		must(w.Write(content))
		must(0, w.Close())
		return base64.StdEncoding.AppendEncode(nil, b.Bytes())
	}
	wantRepr(t, call(t, env, "cp.recv_chunked", dest, packed([]byte("a longer file"))), "True")
	wantRepr(t, call(t, env, "cp.recv_chunked", dest, packed([]byte("\xff\x00")), false, true, 0o640), "True")
	wantRepr(t, call(t, env, "cp.recv_chunked", dest, "YWJj", true, false, 0o777), "True")
	for _, damaged := range []any{"not base64", "YWJj", packed(make([]byte, maxChunkBytes+1))} {
		res := runJob(t.Context(), env, "cp.recv_chunked", dest, damaged)
		if res.Retcode != 1 || !strings.Contains(value.Str(res.Return), "damaged") {
			t.Errorf("a damaged piece gave %v", res.Fields())
		}
	}
	wantRepr(t, must(os.ReadFile(dest)), `b'\xff\x00abc'`)
	wantRepr(t, must(os.Stat(dest)).Mode().String(), "'-rw-r-----'")
	wantRepr(t, call(t, env, "cp.recv_chunked", dest, nil), "'Path exists and is a file'")
	wantRepr(t, call(t, env, "cp.recv_chunked", dest+".d/empty", nil), "True")
	wantRepr(t, must(os.Stat(dest+".d/empty")).IsDir(), "True")
}
