package jinja

import (
	"slices"
	"strings"
)

// Bounds on the lines of an outline.
const (
	maxDrafts    = 24   // ways in which one line may begin
	maxLineBytes = 4096 // kept of one line
	maxIndent    = 256
	maxAfter     = 256 // lines that may come before one
)

// Line is a line that a template may print. It is never blank.
type Line struct {
	// Text holds [Unknown] for each part that depends on the render.
	Text string
	// File and Number are where its first visible character is written.
	File   string
	Number int
	// After are the lines that may come just before it.
	After []*Line
}

// A draft is one way in which the line in hand may have begun.
type draft Line

// sheet collects lines. Branches fork and join within a line as well as between
// lines, so it has several drafts of the last. A nil sheet takes forks and does nothing.
type sheet struct {
	lines  []*Line
	drafts []draft
	indent int // of every new line
}

func newSheet() *sheet { return &sheet{drafts: []draft{{}}} }

func (s *sheet) fork() []draft {
	if s == nil {
		return nil
	}
	return slices.Clone(s.drafts)
}

// resume goes on from any of some drafts.
func (s *sheet) resume(drafts []draft) {
	if s == nil {
		return
	}
	s.drafts = nil
	for _, d := range drafts {
		same := func(other draft) bool {
			return other.Text == d.Text && other.Number == d.Number && other.File == d.File
		}
		if i := slices.IndexFunc(s.drafts, same); i >= 0 {
			s.drafts[i].After = joined(s.drafts[i].After, d.After)
		} else {
			s.drafts = append(s.drafts, d)
		}
	}
	if len(s.drafts) > maxDrafts {
		s.blur()
	}
}

// blur keeps of the drafts of each line of the source only what they have in common.
func (s *sheet) blur() {
	var kept []draft
	for _, d := range s.drafts {
		i := slices.IndexFunc(kept, func(k draft) bool { return k.Number == d.Number && k.File == d.File })
		if i < 0 && len(kept) < maxAfter {
			kept = append(kept, d)
			continue
		}
		k := &kept[max(i, 0)]
		n := 0
		for n < len(k.Text) && n < len(d.Text) && k.Text[n] == d.Text[n] {
			n++
		}
		k.Text, k.After = strings.ToValidUTF8(k.Text[:n], ""), joined(k.After, d.After)
		if k.Number > 0 && !strings.HasSuffix(k.Text, Unknown) {
			k.Text += Unknown
		}
	}
	s.drafts = kept
}

// joined returns the lines of a and b, each once. It changes neither.
func joined(a, b []*Line) []*Line {
	a = slices.Clip(a)
	for _, l := range b {
		if !slices.Contains(a, l) {
			a = append(a, l)
		}
	}
	return a[max(len(a)-maxAfter, 0):]
}

func (s *sheet) write(text, file string, number int) {
	for part := range strings.Lines(text) {
		part, ended := strings.CutSuffix(part, "\n")
		for i := range s.drafts {
			d := &s.drafts[i]
			if d.Number == 0 && strings.TrimSpace(part) != "" {
				d.File, d.Number = file, number
			}
			if len(d.Text) < maxLineBytes {
				d.Text += part[:min(len(part), maxLineBytes)]
			}
		}
		if ended {
			s.endLine()
			number++
		}
	}
}

func (s *sheet) endLine() {
	var after []*Line
	for _, d := range s.drafts {
		if d.Number == 0 {
			after = joined(after, d.After)
			continue
		}
		line := Line(d)
		s.lines = append(s.lines, &line)
		after = joined(after, []*Line{&line})
	}
	s.drafts = []draft{{Text: strings.Repeat(" ", min(s.indent, maxIndent)), After: after}}
}
