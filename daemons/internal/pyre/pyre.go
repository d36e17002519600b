// Package pyre reads patterns as Python does: regular expressions as its re
// module, and globs as its fnmatch module.
//
// Matching backtracks, so it is bounded in time and memory and can fail. All
// positions are byte offsets, and bytes that are not UTF-8 pass through intact.
package pyre

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"

	"github.com/brine/brine/daemons/internal/lru"
)

// Flags change how a pattern is read. They have Python's numeric values.
type Flags int

// The flags of Python's re module.
const (
	IgnoreCase Flags = 2
	Multiline  Flags = 8
	DotAll     Flags = 16
	Unicode    Flags = 32
	Verbose    Flags = 64
	ASCII      Flags = 256

	allFlags = IgnoreCase | Multiline | DotAll | Unicode | Verbose | ASCII
)

const (
	matchTimeout = 5 * time.Second
	maxPattern   = 1 << 20
	maxBacktrack = 8 << 20 // words of backtracking stack
	maxResult    = 256 << 20
)

// Returned errors wrap one of these.
var (
	ErrSyntax = errors.New("invalid regular expression")
	ErrLimit  = errors.New("regular expression exceeded a limit")
)

// Regexp is a compiled pattern. It is safe for concurrent use.
type Regexp struct {
	source  string
	groups  int
	names   map[string]int
	timeout time.Duration

	// Each way of matching is its own program, compiled when first used.
	search, match, full, advance program
}

type program func() (*regexp2.Regexp, error)

type cacheKey struct {
	pattern string
	flags   Flags
}

var cache = lru.New[cacheKey, *Regexp](512, 8<<20)

// Compile parses a pattern. Recently used patterns are cached.
func Compile(pattern string, flags Flags) (*Regexp, error) {
	if re, ok := cache.Get(cacheKey{pattern, flags}); ok {
		return re, nil
	}
	pattern = strings.Clone(pattern) // The cache must not pin a larger string.
	re, err := compile(pattern, flags, matchTimeout)
	if err != nil {
		return nil, err
	}
	cache.Put(cacheKey{pattern, flags}, re, 4096+256*len(pattern))
	return re, nil
}

func compile(pattern string, flags Flags, timeout time.Duration) (*Regexp, error) {
	if flags&^allFlags != 0 {
		return nil, fmt.Errorf("%w: unsupported flags %d", ErrSyntax, flags&^allFlags)
	}
	if len(pattern) > maxPattern {
		return nil, fmt.Errorf("%w: the pattern is longer than %d bytes", ErrLimit, maxPattern)
	}
	t := translator{rest: pattern, flags: flags}
	body, err := t.translate()
	if err != nil {
		return nil, fmt.Errorf("%w %.200q: %w at position %d", ErrSyntax, pattern, err, len(pattern)-len(t.rest))
	}
	variant := func(before, after string) program {
		return sync.OnceValues(func() (*regexp2.Regexp, error) {
			prog, err := regexp2.Compile(before+body+after, regexp2.OptionMaxBacktrackingStackSize(maxBacktrack))
			if err != nil {
				return nil, fmt.Errorf("%w %.200q: %w", ErrSyntax, pattern, err)
			}
			prog.MatchTimeout = timeout
			return prog, nil
		})
	}
	re := &Regexp{
		source: pattern, groups: t.groups, names: t.names, timeout: timeout,
		search:  variant("", ""),
		match:   variant(`\A`, ""),
		full:    variant(`\A`, `\z`),
		advance: variant("", `(?!\G)`),
	}
	if _, err := re.search(); err != nil {
		return nil, err
	}
	return re, nil
}

// String returns the pattern as it was written.
func (re *Regexp) String() string { return re.source }

// NumGroups returns the number of capturing groups.
func (re *Regexp) NumGroups() int { return re.groups }

// Names returns the number of each named group.
func (re *Regexp) Names() map[string]int { return maps.Clone(re.names) }

// ParseFlag returns the flag that Python calls name, in any case: "I",
// "ignorecase" and so on.
func ParseFlag(name string) (Flags, error) {
	switch strings.ToUpper(name) {
	case "I", "IGNORECASE":
		return IgnoreCase, nil
	case "M", "MULTILINE":
		return Multiline, nil
	case "S", "DOTALL":
		return DotAll, nil
	case "U", "UNICODE":
		return Unicode, nil
	case "X", "VERBOSE":
		return Verbose, nil
	case "A", "ASCII":
		return ASCII, nil
	}
	return 0, fmt.Errorf("unsupported regular expression flag %q", name)
}

// Escape returns a pattern that matches s and nothing else.
func Escape(s string) string {
	var b strings.Builder
	for i := range len(s) {
		if strings.IndexByte("()[]{}?*+-|^$\\.&~# \t\n\r\v\f", s[i]) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(s[i])
	}
	return b.String()
}

// StopClock ends the one goroutine that times all matches, and waits for it.
// That goroutine ends by itself some seconds after the last match, so only a
// check for leaked goroutines needs this. No match may be running.
func StopClock() { regexp2.StopTimeoutClock() }
