//go:build !linux

package modules

import (
	"fmt"

	"github.com/brine/brine/daemons/internal/sys"
)

func readLinks() ([]*link, error) {
	return nil, fmt.Errorf("listing network interfaces: %w", sys.ErrUnsupported)
}
