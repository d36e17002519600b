package hostfile

import (
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
)

// Lines splits text after each newline.
func Lines(text string) []string { return slices.Collect(strings.Lines(text)) }

// Diff returns what Python's difflib.unified_diff gives, joined. The names of
// the files may be empty.
func Diff(before, after []string, fromFile, toFile string) string {
	hunks, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: before, B: after, Context: 3}) // it writes to memory
	if hunks == "" {
		return ""
	}
	return "--- " + fromFile + "\n+++ " + toFile + "\n" + hunks
}
