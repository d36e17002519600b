//go:build !linux

package beacon

import (
	"fmt"

	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/framing/value"
)

func newInotify(*value.Map) (watcher, error) {
	return nil, fmt.Errorf("the inotify beacon: %w", sys.ErrUnsupported)
}
