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

func BenchmarkDiffOfOneLineIn50000(b *testing.B) {
	var text strings.Builder
	for n := range 50_000 {
		text.WriteString("minion1 " + strconv.Itoa(n) + "\n")
	}
	before, after := "# run 1\n"+text.String(), "# run 2\n"+text.String()
	b.ReportAllocs()
	for b.Loop() {
		Diff(PrintableLines(before), PrintableLines(after), "", "")
	}
}
