// Package version says which Brine this is, and which Salt release it follows.
package version

// Brine is Brine's own version. A release build sets it with -ldflags -X.
var Brine = "0.1.0"

// The Salt release whose behaviour Brine follows.
const (
	Salt      = "3008.6"
	SaltMajor = 3008
	SaltMinor = 6
)

// Line returns what a program prints for --version. Scripts take the second
// word as Salt's version, so that comes first.
func Line(program string) string {
	return program + " " + Salt + " (Brine " + Brine + ")"
}
