package yaml

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	syntax "go.yaml.in/yaml/v3"
)

// parse returns the root of the only document, or nil if there is none.
func parse(src []byte) (*syntax.Node, error) {
	root, err := parseStream(src)
	if err == nil {
		return root, nil
	}
	masked := mask(src)
	if bytes.Equal(masked, src) {
		return nil, err
	}
	if root, err = parseStream(masked); root != nil {
		unmask(root)
	}
	return root, err
}

func parseStream(src []byte) (*syntax.Node, error) {
	dec := syntax.NewDecoder(bytes.NewReader(src))
	var first, second syntax.Node
	switch err := dec.Decode(&first); {
	case errors.Is(err, io.EOF):
		return nil, nil
	case err != nil:
		return nil, syntaxError(err, src)
	}
	switch err := dec.Decode(&second); {
	case errors.Is(err, io.EOF):
		return first.Content[0], nil
	case err != nil:
		return nil, syntaxError(err, src)
	}
	return nil, errorAt(&second, "expected a single document in the stream, but found another document")
}

var (
	linePrefix = regexp.MustCompile(`^line (\d+): `)
	// The library counts lines from 0 for these faults, and from 1 for the rest.
	parserFault = regexp.MustCompile(`^(did not find expected (key|node content|'-' indicator|',' or|<document start>)|found (undefined tag handle|incompatible YAML|duplicate %))`)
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
	case parserFault.MatchString(e.Cause), e.Line == 0:
		e.Line++
	}
	return e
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

func isUTF16(src []byte) bool {
	return bytes.HasPrefix(src, []byte{0xff, 0xfe}) || bytes.HasPrefix(src, []byte{0xfe, 0xff})
}
