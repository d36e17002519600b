package modules

import (
	"context"
	"math"
	"time"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// duration converts an argument in seconds.
func duration(name string, seconds float64) (time.Duration, error) {
	if seconds >= 0 && seconds < math.MaxInt64/float64(time.Second) {
		return time.Duration(seconds * float64(time.Second)), nil
	}
	return 0, module.Invalidf("%s must be a number of seconds, not %s", name, value.Str(seconds))
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return stopped(ctx)
	}
}

// stopped is the error of a function whose context has ended.
func stopped(ctx context.Context) error {
	return module.Failf("The job was stopped: %w", context.Cause(ctx))
}
