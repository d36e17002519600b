package hostfile

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pmezard/go-difflib/difflib"
)

// Few kinds of line make for ties, and long texts have lines too common to match on.
func TestDiffIsDifflibs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for turn := range 1500 {
		longest, kinds := 30, 1+random.IntN(12)
		if turn%10 == 0 {
			longest, kinds = 400, 1+random.IntN(300)
		}
		lines := func(most int) []string {
			text := make([]string, random.IntN(most))
			for i := range text {
				text[i] = strconv.Itoa(random.IntN(1+random.IntN(kinds))) + "\n"
			}
			return text
		}
		before := lines(longest)
		after := slices.Clone(before)
		for range random.IntN(8) {
			at := random.IntN(len(after) + 1)
			after = slices.Replace(after, at, min(at+random.IntN(4), len(after)), lines(4)...)
		}
		want, err := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: before, B: after, FromFile: "a", ToFile: "b", Context: diffContext})
		if got := Diff(before, after, "a", "b"); got != want || err != nil {
			t.Fatalf("from %q to %q: got\n%s\nwant\n%s%v", before, after, got, want, err)
		}
	}
}

// With no line repeated, leaving out the shared ends must change nothing.
func TestDiffOfLongTextsSkipsOnlyWhatTheyShare(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	before := make([]string, 300)
	for i := range before {
		before[i] = strconv.Itoa(i) + strings.Repeat(".", longText/250) + "\n"
	}
	for turn := range 200 {
		after := slices.Clone(before)
		for edit := range random.IntN(3) {
			at := []int{random.IntN(6), random.IntN(len(after)), len(after) - 1 - random.IntN(6)}[random.IntN(3)]
			added := []string{strconv.Itoa(edit) + "\n", strconv.Itoa(edit) + after[at]}[:random.IntN(3)]
			after = slices.Replace(after, at, at+random.IntN(2), added...)
		}
		was, is := strings.Join(before, ""), strings.Join(after, "")
		if turn%7 == 0 {
			is = strings.TrimSuffix(is, "\n")
		}
		if got, want := DiffText(was, is, "a", "b"), Diff(Lines(was), Lines(is), "a", "b"); got != want {
			t.Fatalf("turn %d: got\n%.300s\nwant\n%.300s", turn, got, want)
		}
	}
}

func BenchmarkDiffOfOneLineIn50000(b *testing.B) {
	var text strings.Builder
	for n := range 50_000 {
		text.WriteString("minion1 " + strconv.Itoa(n) + "\n")
	}
	before, after := "# run 1\n"+text.String(), "# run 2\n"+text.String()
	b.ReportAllocs()
	for b.Loop() {
		DiffText(before, after, "", "")
	}
}
