//go:build !race

package modules

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/brine/brine/framing/value"
)

func TestQueryLimitsAtTheirEdges(t *testing.T) {
	env := newEnv(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(make([]byte, must(strconv.Atoi(r.URL.Path[1:])))) // the client may have had enough
	}))
	defer server.Close()
	if got := call(t, env, "http.query", server.URL+"/33554432").(*value.Map); len(got.Bytes("body")) != 32<<20 {
		t.Errorf("at the edge: %v", got.Get("error"))
	}
	if got := call(t, env, "http.query", server.URL+"/33554433").(*value.Map); !strings.Contains(got.Text("error"), "larger than") {
		t.Errorf("past it: %v", got.Keys())
	}
	for delay, want := range map[time.Duration]string{time.Hour - time.Minute: "body", time.Hour + 1: "error"} {
		synctest.Test(t, func(t *testing.T) {
			slow := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GetConn: func(string) { time.Sleep(delay) }})
			if got := runJob(slow, env, "http.query", server.URL+"/1").Return.(*value.Map); !got.Has(want) {
				t.Errorf("after %v: %v", delay, got)
			}
		})
	}
}

// TestBadCallsSayWhy and TestRecvChunked go one past each of these.
func TestFunctionsWorkAtTheirEdges(t *testing.T) {
	env, path := newEnv(t), t.TempDir()+"/f"
	if fib := value.Str(call(t, env, "test.fib", 100_000).(value.Tuple)[0]); len(fib) != 20899 {
		t.Errorf("the number has %d digits", len(fib))
	}
	wantRepr(t, len(call(t, env, "random.get_str", 1<<20).(string)), "1048576")

	var piece bytes.Buffer
	w := must(gzip.NewWriterLevel(&piece, gzip.BestSpeed))
	must(w.Write(make([]byte, 64<<20)))
	must(0, w.Close())
	wantRepr(t, call(t, env, "cp.recv_chunked", path, base64.StdEncoding.EncodeToString(piece.Bytes())), "True")
	wantRepr(t, must(os.Stat(path)).Size(), "67108864")

	must(0, os.Truncate(path, 32<<20))
	wantRepr(t, len(call(t, env, "file.read", path, "binary=True").([]byte)), "33554432")
}
