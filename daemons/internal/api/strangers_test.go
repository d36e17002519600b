package api

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"testing"

	"github.com/brine/brine/framing/value"
)

// Binary data that is UTF-8 reaches Python's master as text.
func TestANameInBinaryDoesNotEscapeItsAddresses(t *testing.T) {
	m := newStandIn(t, "api_acl: {users: {bob: [10.0.0.2], '*': ['*']}}")
	for _, path := range []string{"/login", "/token", "/run", "/keys"} {
		w := m.post(path, "{eauth: sharedsecret, username: !!binary Ym9i, password: pw, client: wheel, fun: f, mid: m}")
		if w.Code != http.StatusUnauthorized || len(m.loads) > 0 {
			t.Errorf("%s: %d, and the master was sent %v", path, w.Code, m.loads)
		}
	}
}

func TestAStrangersAliasesTakeLittleMemory(t *testing.T) {
	m, keys := newStandIn(t), "k"
	for i := range 1000 {
		keys += fmt.Sprint(",k", i)
	}
	merges := "{a: &a {" + keys + "}, b: [" + strings.Repeat("{<<: *a},", 800) + "]}"
	aliases := "[&a " + strings.Repeat("x", 5000) + ", &b [" + strings.Repeat("*a,", 100) + "], " + strings.Repeat("*b,", 100) + "]"
	for name, body := range map[string]string{
		"body":         merges,
		"form":         "arg=" + url.QueryEscape(merges),
		"runner's arg": "{client: runner_async, eauth: none, fun: never, arg: '" + aliases + "'}",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		m.post("/run", body)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > 16<<20 {
			t.Errorf("%s: %d bytes took %d MiB", name, len(body), used>>20)
		}
	}
}

func TestUnknownFieldsAreLoggedInOneLine(t *testing.T) {
	var log strings.Builder
	c := &call{low: value.NewMap("tgt", "*", "fun", "f")}
	c.Log = slog.New(slog.NewTextHandler(&log, nil))
	for i := range 1000 {
		c.low.Set(fmt.Sprint("field", i), 1)
	}
	_, err := c.request()
	must(t, err)
	if got := log.String(); !strings.Contains(got, "field0") || len(got) > 1000 {
		t.Errorf("%d bytes were logged: %.200s", len(got), got)
	}
}
