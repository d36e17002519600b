package version

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// Report returns what a program prints for --versions-report: the versions of
// Brine, of the libraries built into it, and of its platform.
func Report() string {
	var b strings.Builder
	fmt.Fprintf(&b, "Salt Version:\n    Salt: %s\n    Brine: %s\n\n", Salt, Brine)
	b.WriteString("Dependency Versions:\n")
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range info.Deps {
			fmt.Fprintf(&b, "    %s: %s\n", dep.Path, dep.Version)
		}
	}
	fmt.Fprintf(&b, "\nSystem Versions:\n    Go: %s\n    system: %s\n    machine: %s\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return b.String()
}
