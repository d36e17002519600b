package hostfile

import (
	"fmt"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
)

// Diff returns what Python's difflib.unified_diff gives, joined. The names of
// the files may be empty. If finding the changes could take too long, it gives
// one hunk from the first of them to the last.
func Diff(before, after []string, fromFile, toFile string) string {
	var hunks string
	if diffWork(before, after) > maxDiffWork {
		hunks = oneHunk(before, after)
	} else {
		hunks, _ = difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: before, B: after, Context: diffContext}) // it writes to memory
	}
	if hunks == "" {
		return ""
	}
	return "--- " + fromFile + "\n+++ " + toFile + "\n" + hunks
}

const (
	diffContext = 3
	// maxDiffWork bounds the steps of difflib, which cannot be cancelled.
	maxDiffWork = 100_000_000
)

// diffWork estimates difflib's steps. For each place that differs it may go
// through all pairs of equal lines, but for the lines that are most common.
func diffWork(before, after []string) float64 {
	counts, neighbours := map[string]int{}, map[[2]string]int{}
	for i, line := range after {
		counts[line]++
		neighbours[[2]string{after[max(i-1, 0)], line}]++
	}
	pairs, places := len(before), 1
	for i, line := range before {
		if n := counts[line]; len(after) < 200 || n <= len(after)/100+1 {
			pairs += n
		}
		key := [2]string{before[max(i-1, 0)], line}
		if neighbours[key]--; neighbours[key] < 0 {
			places++
		}
	}
	return float64(pairs) * float64(places)
}

func oneHunk(before, after []string) string {
	head, tail, shorter := 0, 0, min(len(before), len(after))
	for head < shorter && before[head] == after[head] {
		head++
	}
	for head+tail < shorter && before[len(before)-1-tail] == after[len(after)-1-tail] {
		tail++
	}
	if head == len(before) && head == len(after) {
		return ""
	}
	start, trailing := max(head-diffContext, 0), min(tail, diffContext)
	endBefore, endAfter := len(before)-tail, len(after)-tail
	var b strings.Builder
	fmt.Fprintf(&b, "@@ -%d,%d +%d,%d @@\n", start+1, endBefore+trailing-start, start+1, endAfter+trailing-start)
	mark := func(sign string, lines []string) {
		for _, line := range lines {
			b.WriteString(sign + line)
		}
	}
	mark(" ", before[start:head])
	mark("-", before[head:endBefore])
	mark("+", after[head:endAfter])
	mark(" ", before[endBefore:endBefore+trailing])
	return b.String()
}
