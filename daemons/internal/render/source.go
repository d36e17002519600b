package render

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// checkEncoding refuses a file that is not UTF-8, as Salt does, and says where.
func checkEncoding(name, source string) error {
	if utf8.ValidString(source) {
		return nil
	}
	if strings.HasPrefix(source, "\xff\xfe") || strings.HasPrefix(source, "\xfe\xff") {
		return fmt.Errorf("the file is UTF-16 or UTF-32; save it as UTF-8; line 1 of %s", name)
	}
	at := 0
	for {
		char, size := utf8.DecodeRuneInString(source[at:])
		if char == utf8.RuneError && size == 1 {
			break
		}
		at += size
	}
	return fmt.Errorf("the byte 0x%02X is not UTF-8; save the file as UTF-8; line %d of %s", source[at], 1+strings.Count(source[:at], "\n"), name)
}
