//go:build !linux

package intake

import (
	"errors"
	"syscall"
	"time"
)

// There is no lot here, so every guest keeps its goroutine.
type lot struct{}

func newLot(time.Duration) (*lot, error) { return nil, nil }
func (*lot) close()                      {}
func (*lot) add(*Guest) error            { return errors.ErrUnsupported }
func (*lot) remove(*Guest)               {}

func readNow(syscall.RawConn, []byte) (int, error) { return 0, errors.ErrUnsupported }
