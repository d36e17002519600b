// Package runcmd is the salt-run command.
package runcmd

import (
	"context"
	"fmt"
	"io"
)

// Main runs the command and returns its exit code.
func Main(_ context.Context, _ []string, _ io.Reader, _, stderr io.Writer) int {
	fmt.Fprintln(stderr, "salt-run is not implemented")
	return 1
}
