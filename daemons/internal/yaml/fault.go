package yaml

import (
	"bytes"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"

	syntax "go.yaml.in/yaml/v3"
)

// maxSearched bounds the documents that are parsed again to place a fault.
const maxSearched = 1 << 20

var (
	linePrefix = regexp.MustCompile(`^line (\d+): `)
	// The library counts lines from 0 for these faults, and from 1 for the rest.
	parserFault = regexp.MustCompile(`^(did not find expected (key|node content|'-' indicator|',' or|<document start>)|found (undefined tag handle|incompatible YAML|duplicate %))`)
	// For these it gives the line where the block begins, which may be far above.
	blockFault = regexp.MustCompile(`^did not find expected (key|'-' indicator)`)
	// These faults come with no line at all.
	readerFault = regexp.MustCompile(`UTF-|^control characters|Unicode character$|surrogate`)
)

// syntaxError recovers the line from the library's message, its only carrier.
func syntaxError(err error, src []byte) error {
	e := &Error{Cause: strings.TrimPrefix(err.Error(), "yaml: ")}
	if m := linePrefix.FindStringSubmatch(e.Cause); m != nil {
		e.Line, _ = strconv.Atoi(m[1])
		e.Cause = e.Cause[len(m[0]):]
	}
	switch {
	case strings.HasPrefix(e.Cause, "unknown anchor '"):
		name, _, _ := strings.Cut(strings.TrimPrefix(e.Cause, "unknown anchor '"), "'")
		e.Line = lineAt(src, bytes.Index(src, []byte("*"+name)))
		e.Cause = "found undefined alias '" + name + "'"
	case readerFault.MatchString(e.Cause) && e.Line == 0:
		e.Line = lineAt(src, firstUnreadable(src))
	case blockFault.MatchString(e.Cause) && len(src) <= maxSearched && !isUTF16(src):
		e.Line = firstFailingLine(src, err)
	case parserFault.MatchString(e.Cause), e.Line == 0:
		e.Line++
	}
	e.Cause += hint(src, e.Line)
	return e
}

// firstFailingLine finds the fewest lines of src that fail as the whole did.
func firstFailingLine(src []byte, whole error) int {
	var ends []int
	end := 0
	for line := range bytes.Lines(src) {
		end += len(line)
		ends = append(ends, end)
	}
	return 1 + sort.Search(len(ends)-1, func(i int) bool {
		err := syntax.Unmarshal(src[:ends[i]], new(syntax.Node))
		return err != nil && err.Error() == whole.Error()
	})
}

// hint names what an editor does not show: the faulty line's encoding, or a
// character there that looks like a space but is not. After a key's colon, such a
// character makes the line a text, and the fault shows only at the next key.
func hint(src []byte, number int) string {
	var at, joined int
	for line := range bytes.Lines(src) {
		if at++; at != number {
			if text := bytes.TrimSpace(line); len(text) > 0 && text[0] != '#' {
				if joined = 0; bytes.Contains(line, []byte(":\u00a0")) {
					joined = at
				}
			}
			continue
		}
		if !isUTF16(src) && (!utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0) {
			return " (save the file as UTF-8)"
		}
		if bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")) {
			return " (indent with spaces, not tabs)"
		}
		if bytes.Contains(line, []byte("\u00a0")) {
			return " (the line holds a no-break space, U+00A0)"
		}
		if joined > 0 {
			return " (line " + strconv.Itoa(joined) + " holds a no-break space, U+00A0)"
		}
	}
	return ""
}

func lineAt(src []byte, offset int) int {
	if offset < 0 {
		return 0
	}
	return 1 + bytes.Count(src[:offset], []byte("\n"))
}

// firstUnreadable returns the offset of the first byte that YAML forbids, or -1.
func firstUnreadable(src []byte) int {
	if isUTF16(src) {
		return -1
	}
	for i := 0; i < len(src); {
		r, size := utf8.DecodeRune(src[i:])
		control := r < ' ' && r != '\t' && r != '\n' && r != '\r' || r >= 0x7f && r < 0xa0 && r != 0x85
		if control || r == 0xfffe || r == 0xffff || r == utf8.RuneError && size == 1 {
			return i
		}
		i += size
	}
	return -1
}
