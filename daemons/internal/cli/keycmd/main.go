// Package keycmd is the salt-key command.
package keycmd

import (
	"context"
	"fmt"
	"io"
)

// Main runs the command and returns its exit code.
func Main(_ context.Context, _ []string, _ io.Reader, _, stderr io.Writer) int {
	fmt.Fprintln(stderr, "salt-key is not implemented")
	return 1
}
