package api

import (
	"fmt"
	"net/url"
	"runtime"
	"strings"
	"testing"
)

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
