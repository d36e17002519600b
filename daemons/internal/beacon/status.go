package beacon

import (
	"context"
	"errors"
	"time"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/framing/value"
)

// newStatus takes functions of the status module, each with the items wanted of it.
func newStatus(options *value.Map) (watcher, error) {
	if options.Len() == 0 {
		options = value.NewMap("loadavg", "all", "cpustats", "all", "meminfo", "all", "vmstats", "all", "time", "all")
	}
	return polling(func(ctx context.Context, b *beacon) ([]finding, error) {
		now, results := time.Now().UTC(), value.NewMap()
		var errs []error
		for fun, wanted := range options.All() {
			result, err := b.Call(ctx, "status."+value.Str(fun))
			if err != nil {
				errs = append(errs, err)
				results.Set(fun, value.NewMap())
				continue
			}
			results.Set(fun, pick(result, wanted))
		}
		return []finding{{now.Format("2006-01-02T15:04:05.000000"), value.NewMap("data", results)}}, errors.Join(errs...)
	}), nil
}

func pick(result, wanted any) any {
	items, ok := value.Items(wanted)
	if !ok {
		items = []any{wanted}
	}
	picked := value.NewMap()
	for _, item := range items {
		if item == "all" {
			return result
		}
		v, ok := data.Child(result, value.Str(item))
		if !ok {
			return "Status beacon is incorrectly configured: " + value.Repr(item)
		}
		picked.Set(value.Str(item), v)
	}
	return picked
}
