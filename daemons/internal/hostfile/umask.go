package hostfile

import (
	"context"
	"os"
	"strconv"
	"strings"
	"sync"
)

type umaskKey struct{}

// WithUmask returns a context in which files and children get this umask.
func WithUmask(ctx context.Context, mask int) context.Context {
	return context.WithValue(ctx, umaskKey{}, mask)
}

// OwnUmask returns the umask that WithUmask set, if it did.
func OwnUmask(ctx context.Context) (int, bool) {
	mask, ok := ctx.Value(umaskKey{}).(int)
	return mask, ok
}

// Umask returns the context's umask, or else the process's.
func Umask(ctx context.Context) int {
	if mask, ok := OwnUmask(ctx); ok {
		return mask
	}
	return processUmask()
}

// processUmask asks /proc, since the system call can only read it by changing it.
var processUmask = sync.OnceValue(func() int {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "Umask:\t")
	digits, _, _ := strings.Cut(rest, "\n")
	if mask, err := strconv.ParseUint(digits, 8, 9); err == nil {
		return int(mask)
	}
	return 0o022
})
