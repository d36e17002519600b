//go:build unix

package proc_test

import (
	"context"
	"fmt"
	"time"

	"github.com/brine/brine/core/proc"
)

// An exit status is not an error, and output past the cap is dropped.
func ExampleRun() {
	result, err := proc.Run(context.Background(), proc.Cmd{
		Args:      []string{"sh", "-c", "tr a-z A-Z; exit 3"},
		Stdin:     []byte("hello, world"),
		MaxOutput: 5,
		Timeout:   time.Minute,
	})
	fmt.Printf("%s %v %d %v\n", result.Stdout, result.Truncated, result.ExitCode, err)
	// Output: HELLO true 3 <nil>
}
