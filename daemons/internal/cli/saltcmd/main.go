// Package saltcmd is the salt command.
package saltcmd

import (
	"context"
	"fmt"
	"io"
)

// Main runs the command and returns its exit code.
func Main(_ context.Context, _ []string, _ io.Reader, _, stderr io.Writer) int {
	fmt.Fprintln(stderr, "salt is not implemented")
	return 1
}
