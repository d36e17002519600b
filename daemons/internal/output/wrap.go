package output

import (
	"slices"
	"strings"
	"unicode"
)

// wrap breaks text into lines as Python's textwrap does by default.
func wrap(text string, width int) (lines []string) {
	chunks := wrapChunks(flatten(text))
	for len(chunks) > 0 {
		if len(lines) > 0 && blank(chunks[0]) {
			chunks = chunks[1:]
		}
		var line, last []rune
		for len(chunks) > 0 && len(line)+len(chunks[0]) <= width {
			last, chunks = chunks[0], chunks[1:]
			line = append(line, last...)
		}
		if len(chunks) > 0 && len(chunks[0]) > width {
			cut := cutLongWord(chunks[0], width-len(line))
			last, chunks[0] = chunks[0][:cut], chunks[0][cut:]
			line = append(line, last...)
		}
		if blank(last) {
			line = line[:len(line)-len(last)]
		}
		if len(line) > 0 {
			lines = append(lines, string(line))
		}
	}
	return lines
}

func blank(chunk []rune) bool { return !slices.ContainsFunc(chunk, notSpace) }

// cutLongWord returns how much of word to put in the room left on a line.
func cutLongWord(word []rune, room int) int {
	head := string(word[:room])
	if i := strings.LastIndexByte(head, '-'); i > 0 && strings.Trim(head[:i], "-") != "" {
		return length(head[:i+1])
	}
	return room
}

// flatten expands tabs, and turns the rest of ASCII's white space into spaces.
func flatten(text string) (out []rune) {
	lineStart := 0
	for _, r := range text {
		switch r {
		case '\t':
			out = append(out, []rune(spaces(8-(len(out)-lineStart)%8))...)
		case '\n', '\r':
			out = append(out, ' ')
			lineStart = len(out)
		case '\v', '\f':
			out = append(out, ' ')
		default:
			out = append(out, r)
		}
	}
	return out
}

// wrapChunks splits text into runs of spaces, words and parts of hyphenated words.
func wrapChunks(text []rune) (chunks [][]rune) {
	letter := func(i int) bool { return i >= 0 && i < len(text) && (unicode.IsLetter(text[i]) || text[i] == '_') }
	hyphen := func(i int) bool { return i >= 0 && i < len(text) && text[i] == '-' }
	start := 0
	for i := 1; i <= len(text); i++ {
		afterHyphen := hyphen(i-1) &&
			letter(i-2) && (letter(i-3) || hyphen(i-3) && letter(i-4)) &&
			letter(i) && (letter(i+1) || hyphen(i+1) && letter(i+2))
		if i == len(text) || afterHyphen || (text[i] == ' ') != (text[i-1] == ' ') {
			chunks, start = append(chunks, text[start:i]), i
		}
	}
	return chunks
}
