package yaml

import (
	"bytes"
	"regexp"
	"strings"

	syntax "go.yaml.in/yaml/v3"
)

// The library refuses three things that PyYAML takes: a question mark inside a
// plain scalar in brackets, the escape \/ and the directive %YAML 1.2. A refused
// document is therefore parsed again with those spelled another way, using two
// private-use characters that the document itself cannot produce.
const (
	questionMask = "\U0010FFFC"
	// After a backslash this reads, in double quotes, as an escaped backslash
	// and the mark; elsewhere the first backslash stays. Both unmask correctly.
	slashMask = `\` + "\U0010FFFD"
)

var (
	maskInUse = regexp.MustCompile(`(?i)[\x{10FFFC}\x{10FFFD}]|\\U0010FFF[CD]`)
	version12 = regexp.MustCompile(`\A((?:\x{FEFF})?(?:[ ]*(?:#.*)?\r?\n|%TAG .*\n)*%YAML +1\.)2\b`)
	unmasker  = strings.NewReplacer(questionMask, "?", slashMask, "/")
)

// mask returns src respelled, or src itself when that cannot be done safely.
func mask(src []byte) []byte {
	if isUTF16(src) || maskInUse.Match(src) {
		return src
	}
	out := make([]byte, 0, len(src))
	escaped := false // an odd number of backslashes precedes
	inWord := false  // a question mark here cannot begin a token
	for _, c := range version12.ReplaceAll(src, []byte("${1}1")) {
		switch {
		case c == '/' && escaped:
			out = append(out, slashMask...)
		case c == '?' && inWord:
			out = append(out, questionMask...)
		default:
			out = append(out, c)
		}
		escaped = c == '\\' && !escaped
		if c != '?' && c != ':' {
			inWord = c > ' ' && strings.IndexByte("[]{},", c) < 0 && !endsInBreak(out)
		}
	}
	return out
}

// endsInBreak reports a final byte order mark or line break outside ASCII.
func endsInBreak(b []byte) bool {
	for _, s := range [...]string{"\u0085", "\u2028", "\u2029", "\ufeff"} {
		if bytes.HasSuffix(b, []byte(s)) {
			return true
		}
	}
	return false
}

func unmask(n *syntax.Node) {
	n.Value = unmasker.Replace(n.Value)
	for _, child := range n.Content {
		unmask(child)
	}
}
