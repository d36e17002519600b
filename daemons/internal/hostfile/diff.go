package hostfile

import (
	"fmt"
	"strings"
)

const (
	diffContext = 3
	// maxDiffWork bounds the steps of matching, which cannot be cancelled.
	maxDiffWork = 100_000_000
)

// Diff returns what Python's difflib.unified_diff gives, joined. The names of
// the files may be empty. If finding the changes could take too long, it gives
// one hunk from the first of them to the last.
func Diff(before, after []string, fromFile, toFile string) string {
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
		writeHunk(&out, before, after, changes[:n])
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

func writeHunk(out *strings.Builder, before, after []string, changes []change) {
	first, last := changes[0], changes[len(changes)-1]
	above, below := min(first.a, diffContext), min(len(before)-last.aEnd, diffContext)
	fmt.Fprintf(out, "@@ -%s +%s @@\n", lineRange(first.a-above, last.aEnd+below), lineRange(first.b-above, last.bEnd+below))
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
