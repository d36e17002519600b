package eauth

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

func openTokens(t testing.TB, path, text string) Tokens {
	s := must(store.OpenSQLite(t.Context(), path))
	t.Cleanup(func() { _ = s.Close() })
	return Tokens{settings(t, text), s}
}

func TestTokensFollowTheConfiguration(t *testing.T) {
	tokens := openTokens(t, filepath.Join(t.TempDir(), "db"), "external_auth: {rest: {ann: [test.ping]}}")
	login := value.NewMap("name", "ann", "eauth", "rest", "auth_list", []string{"own"})
	grants := func(id string) []any { return Grants(tokens.Config, must(tokens.Get(t.Context(), id))) }
	plain := must(tokens.Make(t.Context(), login, nil)).Text("token")
	want(t, grants(plain), "['test.ping']")

	tokens.Config = settings(t, "keep_acl_in_token: true\nexternal_auth: {rest: {}}")
	want(t, len(grants(plain)), "0")
	want(t, grants(must(tokens.Make(t.Context(), login, nil)).Text("token")), "['own']")

	tokens.Config = settings(t, "")
	if _, err := tokens.Get(t.Context(), plain); !errors.Is(err, ErrToken) {
		t.Errorf("a token of a backend that has gone gives %v", err)
	}
}

func residentMB() (mb float64) {
	_, rest, _ := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), "VmRSS:")
	must(fmt.Sscan(rest, &mb))
	return mb / 1024
}

// BenchmarkSweepOfAMillionTokens logs in again and again during the sweep.
func BenchmarkSweepOfAMillionTokens(b *testing.B) {
	const count, writers = 1_000_000, 1000
	login := value.NewMap("name", "ann", "eauth", "pam")
	packed, path := must(pack.Encode(value.NewMap("start", 1.0, "expire", 2.0, "name", "ann", "eauth", "pam"))), filepath.Join(b.TempDir(), "db")
	for b.Loop() {
		b.StopTimer()
		filled := must(store.OpenSQLite(b.Context(), path))
		var filling sync.WaitGroup
		for w := range writers {
			filling.Go(func() {
				for i := w; i < count; i += writers {
					if err := filled.PutToken(b.Context(), hashToken(fmt.Sprint(i)), packed, time.Now()); err != nil {
						b.Error(err)
						return
					}
				}
			})
		}
		filling.Wait()
		_ = filled.Close()
		tokens := openTokens(b, path, "external_auth: {pam: {}}")
		debug.FreeOSMemory()
		before, peak, swept := residentMB(), 0.0, make(chan int, 1)
		b.StartTimer()

		go func() { swept <- must(tokens.Store.ExpireTokens(b.Context(), time.Now())) }()
		var waits []float64
		for len(swept) == 0 {
			start := time.Now()
			must(tokens.Make(b.Context(), login, nil))
			waits, peak = append(waits, time.Since(start).Seconds()*1000), max(peak, residentMB())
			time.Sleep(20 * time.Millisecond)
		}
		if n := <-swept; n != count {
			b.Fatalf("swept %d", n)
		}
		slices.Sort(waits)
		b.ReportMetric(peak-before, "MB-added")
		b.ReportMetric(waits[len(waits)/2], "ms-median-login")
		b.ReportMetric(waits[len(waits)-1], "ms-slowest-login")
	}
}
