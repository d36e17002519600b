package hostfile

import (
	"cmp"
	"slices"
	"strings"
)

// A block is size lines that are equal from line a before, and line b after.
type block struct{ a, b, size int }

// A matcher finds the blocks that Python's difflib finds. Its index is a few
// numbers a line, where maps of lines would take many times the size of a file.
type matcher struct {
	before, after []string
	// sorted lists the places in after by their text, and then in order.
	sorted []int32
	// For each line, where its equals are in sorted.
	ofBefore, ofAfter []equals
	runs              []run // by place in after
	row               int   // counts the lines of before that longest has gone through
}

type equals struct{ first, count int32 }

// A run is the length of the block that ended at a place in some row.
type run struct{ row, size int }

func newMatcher(before, after []string) *matcher {
	m := &matcher{before: before, after: after, sorted: make([]int32, len(after)),
		ofBefore: make([]equals, len(before)), ofAfter: make([]equals, len(after))}
	for j := range m.sorted {
		m.sorted[j] = int32(j)
	}
	slices.SortFunc(m.sorted, func(x, y int32) int { return cmp.Or(strings.Compare(after[x], after[y]), cmp.Compare(x, y)) })
	for first, end := 0, 0; first < len(after); first = end {
		for end < len(after) && after[m.sorted[end]] == after[m.sorted[first]] {
			end++
		}
		for _, j := range m.sorted[first:end] {
			m.ofAfter[j] = equals{int32(first), int32(end - first)}
		}
	}
	for i, line := range before {
		m.ofBefore[i].first = -1
		if at, found := slices.BinarySearchFunc(m.sorted, line, func(j int32, line string) int { return strings.Compare(after[j], line) }); found {
			m.ofBefore[i] = m.ofAfter[m.sorted[at]]
		}
	}
	return m
}

// places returns where line i of before is in after. For a line that is over a
// hundredth of a long text it returns none: such lines only extend a block.
func (m *matcher) places(i int) []int32 {
	e := m.ofBefore[i]
	if e.count == 0 || len(m.after) >= 200 && int(e.count) > len(m.after)/100+1 {
		return nil
	}
	return m.sorted[e.first:][:e.count]
}

// work estimates the steps of blocks, which may go through all pairs of equal
// lines once for each line that has lost its neighbour.
func (m *matcher) work() float64 {
	pairs := len(m.before)
	for i := range m.before {
		pairs += len(m.places(i))
	}
	lost, kept := 0, neighbours(m.ofAfter)
	for _, pair := range neighbours(m.ofBefore) {
		for len(kept) > 0 && kept[0] < pair {
			kept = kept[1:]
		}
		if len(kept) > 0 && kept[0] == pair {
			kept = kept[1:]
		} else {
			lost++
		}
	}
	return float64(pairs) * float64(lost+1)
}

// neighbours returns, sorted, a number for each line's text with that of the line above.
func neighbours(lines []equals) []uint64 {
	pairs := make([]uint64, len(lines))
	for i, line := range lines {
		pairs[i] = uint64(lines[max(i-1, 0)].first+1)<<32 | uint64(line.first+1)
	}
	slices.Sort(pairs)
	return pairs
}

// blocks returns, in order, the longest block and those found likewise on either side of it.
func (m *matcher) blocks() []block {
	m.runs, m.row = make([]run, len(m.after)+1), 0
	return m.appendBlocks(nil, 0, len(m.before), 0, len(m.after))
}

func (m *matcher) appendBlocks(found []block, a, aEnd, b, bEnd int) []block {
	for a < aEnd && b < bEnd {
		best := m.longest(a, aEnd, b, bEnd)
		if best.size == 0 {
			break
		}
		found = append(m.appendBlocks(found, a, best.a, b, best.b), best)
		a, b = best.a+best.size, best.b+best.size
	}
	return found
}

// longest returns the longest block within the bounds, and of several the earliest.
func (m *matcher) longest(a, aEnd, b, bEnd int) block {
	best := block{a, b, 0}
	m.row++ // so that no run of an earlier call is continued
	for i := a; i < aEnd; i++ {
		m.row++
		// Backwards, so that the previous row's run is read before it is replaced.
		for _, place := range slices.Backward(m.places(i)) {
			j := int(place)
			if j < b || j >= bEnd {
				continue
			}
			size := 1
			if above := m.runs[j]; above.row == m.row-1 {
				size += above.size
			}
			m.runs[j+1] = run{m.row, size}
			if size > best.size || size == best.size && best.a == i+1-size {
				best = block{i + 1 - size, j + 1 - size, size}
			}
		}
	}
	for best.a > a && best.b > b && m.before[best.a-1] == m.after[best.b-1] {
		best = block{best.a - 1, best.b - 1, best.size + 1}
	}
	for best.a+best.size < aEnd && best.b+best.size < bEnd && m.before[best.a+best.size] == m.after[best.b+best.size] {
		best.size++
	}
	return best
}

// ends returns only the lines that both texts begin and end with.
func (m *matcher) ends() []block {
	head, tail, shorter := 0, 0, min(len(m.before), len(m.after))
	for head < shorter && m.before[head] == m.after[head] {
		head++
	}
	for head+tail < shorter && m.before[len(m.before)-1-tail] == m.after[len(m.after)-1-tail] {
		tail++
	}
	return []block{{0, 0, head}, {len(m.before) - tail, len(m.after) - tail, tail}}
}
