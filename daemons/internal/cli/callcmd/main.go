// Package callcmd is the salt-call command.
package callcmd

import (
	"context"
	"fmt"
	"io"
)

// Main runs the command and returns its exit code.
func Main(_ context.Context, _ []string, _ io.Reader, _, stderr io.Writer) int {
	fmt.Fprintln(stderr, "salt-call is not implemented")
	return 1
}
