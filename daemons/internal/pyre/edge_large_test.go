//go:build !race

package pyre

import (
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestPatternSizeAtItsEdge(t *testing.T) {
	for size, want := range map[int]error{1 << 20: nil, 1<<20 + 1: ErrLimit} {
		if _, err := Compile(strings.Repeat("a", size), 0); !errors.Is(err, want) {
			t.Errorf("%d bytes: %.200v", size, err)
		}
	}
}

// The library decides how many words a step takes, so the edge is found within a factor.
func TestBacktrackingIsBounded(t *testing.T) {
	re, err := compile(`(?:ab?)*$`, 0, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	for steps, want := range map[int]error{1 << 20: nil, 8 << 20: ErrLimit} {
		if _, err := re.Match(strings.Repeat("a", steps)); !errors.Is(err, want) {
			t.Errorf("%d steps to go back on: %.200v", steps, err)
		}
	}
}

func TestSubstitutionAtItsEdge(t *testing.T) {
	re, mebibyte, matches := mustCompile(t, "a"), strings.Repeat("b", 1<<20), strings.Repeat("a", 256)
	if got, _, err := re.Sub(mebibyte, matches, 0); len(got) != 256<<20 {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
	for _, text := range []string{"." + matches, matches + "."} {
		runtime.GC()
		if _, _, err := re.Sub(mebibyte, text, 0); !errors.Is(err, ErrLimit) {
			t.Errorf("one byte more: %v", err)
		}
	}
}
