package result

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// Version names the commit that is being tested.
func Version(ctx context.Context) string {
	out, err := exec.CommandContext(ctx, "git", "describe", "--always", "--dirty", "--tags").Output()
	if err != nil {
		return "unknown"
	}
	return strings.TrimSpace(string(out))
}

// Machine describes the hardware and kernel, as far as they can be read.
func Machine() string {
	text := fmt.Sprintf("%d processors", runtime.NumCPU())
	cpus, _ := os.ReadFile("/proc/cpuinfo")
	if model := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(cpus); model != nil {
		text += fmt.Sprintf(" (%s)", model[1])
	}
	var kernel unix.Utsname
	if unix.Uname(&kernel) == nil {
		text += ", Linux " + unix.ByteSliceToString(kernel.Release[:])
	}
	return text
}
