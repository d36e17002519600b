package hostfile

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Lines splits text after each newline.
func Lines(text string) []string {
	if text == "" {
		return nil
	}
	return slices.AppendSeq(make([]string, 0, strings.Count(text, "\n")+1), strings.Lines(text))
}

// PrintableLines is Lines that reads a line that is not UTF-8 as Latin-1.
func PrintableLines(text string) []string {
	lines := Lines(text)
	for i, line := range lines {
		if !utf8.ValidString(line) {
			runes := make([]rune, len(line))
			for j := range len(line) {
				runes[j] = rune(line[j])
			}
			lines[i] = string(runes)
		}
	}
	return lines
}

// IsBinary judges by the first 512 bytes: a NUL, or over 30% that is not text.
func IsBinary[T string | []byte](text T) bool {
	head := string(text[:min(len(text), 512)])
	odd := 0
	for i, r := range head {
		broken := r == utf8.RuneError && utf8.FullRuneInString(head[i:])
		if broken || r == 0x7f || r < ' ' && !strings.ContainsRune("\n\r\t\f\b", r) {
			odd++
		}
	}
	return strings.Contains(head, "\x00") || odd*10 > len(head)*3
}
