package hostfile

import (
	"fmt"
	"strings"
)

const (
	diffContext = 3
	// maxDiffWork bounds the steps of matching, which cannot be cancelled.
	maxDiffWork = 100_000_000
	// longText is the size from which matching every line takes megabytes.
	longText = 256 << 10
)

// Diff returns what Python's difflib.unified_diff gives, joined. The names of
// the files may be empty. If finding the changes could take too long, it gives
// one hunk from the first of them to the last.
func Diff(before, after []string, fromFile, toFile string) string {
	return diffFrom(0, before, after, fromFile, toFile)
}

// DiffText is Diff of two texts' printable lines. Of long texts, it matches only
// what lies between the lines that both begin and end with. Among repeated lines,
// it may then mark other ones than difflib does.
func DiffText(before, after, fromFile, toFile string) string {
	skipped := 0
	if min(len(before), len(after)) >= longText {
		head := sharedHead(before, after)
		skipped, before, after = strings.Count(before[:head], "\n"), before[head:], after[head:]
		tail := sharedTail(before, after)
		before, after = before[:len(before)-tail], after[:len(after)-tail]
	}
	return diffFrom(skipped, PrintableLines(before), PrintableLines(after), fromFile, toFile)
}

// sharedHead returns the length of the whole lines that begin both texts, less a
// hunk's context.
func sharedHead(a, b string) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	for range diffContext + 1 {
		if n = strings.LastIndexByte(a[:n], '\n'); n < 0 {
			return 0
		}
	}
	return n + 1
}

// sharedTail is sharedHead for the ends.
func sharedTail(a, b string) int {
	n := 0
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	tail := a[len(a)-n:]
	for range diffContext + 1 {
		_, tail, _ = strings.Cut(tail, "\n")
	}
	return len(tail)
}

// diffFrom is Diff for lines that have so many equal ones above them.
func diffFrom(skipped int, before, after []string, fromFile, toFile string) string {
	m := newMatcher(before, after)
	find := m.blocks
	if m.work() > maxDiffWork {
		find = m.ends
	}
	changes := between(append(find(), block{len(before), len(after), 0}))
	if len(changes) == 0 {
		return ""
	}
	var out strings.Builder
	fmt.Fprintf(&out, "--- %s\n+++ %s\n", fromFile, toFile)
	for len(changes) > 0 {
		n := 1
		for n < len(changes) && changes[n].a-changes[n-1].aEnd <= 2*diffContext {
			n++
		}
		writeHunk(&out, skipped, before, after, changes[:n])
		changes = changes[n:]
	}
	return out.String()
}

// A change replaces before[a:aEnd] with after[b:bEnd].
type change struct{ a, aEnd, b, bEnd int }

func between(blocks []block) []change {
	var changes []change
	a, b := 0, 0
	for _, same := range blocks {
		if a < same.a || b < same.b {
			changes = append(changes, change{a, same.a, b, same.b})
		}
		a, b = same.a+same.size, same.b+same.size
	}
	return changes
}

func writeHunk(out *strings.Builder, skipped int, before, after []string, changes []change) {
	first, last := changes[0], changes[len(changes)-1]
	above, below := min(first.a, diffContext), min(len(before)-last.aEnd, diffContext)
	fmt.Fprintf(out, "@@ -%s +%s @@\n",
		lineRange(skipped+first.a-above, skipped+last.aEnd+below), lineRange(skipped+first.b-above, skipped+last.bEnd+below))
	mark := func(sign byte, lines []string) {
		for _, line := range lines {
			out.WriteByte(sign)
			out.WriteString(line)
		}
	}
	at := first.a - above
	for _, c := range changes {
		mark(' ', before[at:c.a])
		mark('-', before[c.a:c.aEnd])
		mark('+', after[c.b:c.bEnd])
		at = c.aEnd
	}
	mark(' ', before[at:at+below])
}

// lineRange numbers lines from 1, and names an empty range by the line above it.
func lineRange(start, end int) string {
	switch end - start {
	case 0:
		return fmt.Sprintf("%d,0", start)
	case 1:
		return fmt.Sprint(end)
	}
	return fmt.Sprintf("%d,%d", start+1, end-start)
}
