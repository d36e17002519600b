package engine

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// retryPolicy is a chunk's retry argument. Times are in seconds.
type retryPolicy struct {
	until                     bool
	attempts, interval, splay int64
}

// policyOf reads a retry argument. As in Salt, a bad part gives way to its default.
func policyOf(v any) (p retryPolicy, warnings []string) {
	p = retryPolicy{until: true, attempts: 2, interval: 30}
	m, isMap := v.(*value.Map)
	if v == false {
		p.attempts = 0
	} else if v != true && !isMap {
		warnings = append(warnings, "'retry' is neither True nor a dictionary, so the defaults were used.")
	}
	numbers := map[any]*int64{"attempts": &p.attempts, "interval": &p.interval, "splay": &p.splay}
	for key, val := range m.All() {
		until, isBool := val.(bool)
		n, isInt := val.(int64)
		if field := numbers[value.Str(key)]; field != nil && isInt && n >= 0 && n <= math.MaxInt32 {
			*field = n
		} else if key == "until" && isBool {
			p.until = until
		} else {
			warnings = append(warnings, fmt.Sprintf("'%s: %s' is not valid in 'retry', and had no effect.", value.Str(key), value.Str(val)))
		}
	}
	return p, warnings
}

// retrying calls a state function as often as its retry argument asks.
func (c *caller) retrying(ctx context.Context, call *state.Call) *outcome {
	start := time.Now()
	o := c.once(ctx, call)
	arg, ok := call.Low.Lookup("retry")
	if !ok || c.faults(ctx, call.Low) != nil {
		return o
	}
	p, warnings := policyOf(arg)
	if call.Test {
		o.fields.Set("comment", fmt.Sprintf("%s  The state would be retried every %d seconds (with a splay of up to %d seconds) "+
			"a maximum of %d times or until a result of %s is returned", o.comment(), p.interval, p.splay, p.attempts, value.Str(p.until)))
	}
	var earlier []string
	for !call.Test && o.result() != p.until && int64(len(earlier)+1) < p.attempts && sleep(ctx, p.interval+rand.Int64N(p.splay+1)) {
		earlier = append(earlier, fmt.Sprintf(`Attempt %d: Returned a result of "%s", with the following comment: "%s"`,
			len(earlier)+1, value.Str(o.result()), o.comment()))
		o = c.once(ctx, call)
	}
	o.calls += len(earlier)
	o.fields.Set("comment", strings.Join(append(earlier, o.comment()), "\n"))
	o.warn(warnings)
	return o.stamp(call.Low, start)
}

// sleep reports whether the job outlasted the wait.
func sleep(ctx context.Context, seconds int64) bool {
	select {
	case <-time.After(time.Duration(seconds) * time.Second):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
