package web

import (
	"regexp"
	"strings"
	"sync"
)

var credentials = sync.OnceValue(func() *regexp.Regexp {
	const (
		overHTTP  = `(https?://)[^/\s]*@` // where a user alone is a token
		user      = `(://)[^/\s:@\[]*:`
		withSlash = `(?:[^/\s]*[^/\s\d][^/\s]*)?/\S*` // digits before a slash are a port
	)
	return regexp.MustCompile(`(?i)` + overHTTP + `|` + user + `(?:[^/\s]*|` + withSlash + `)@`)
})

// RedactText hides the credentials of each URL in a text. It leaves the user of
// ssh://git@host, and the revision of https://host/repo@v1.
func RedactText(text string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	return credentials().ReplaceAllString(text, "$1$2<redacted>@")
}
