//go:build !linux || !cgo

package footprint

import "log/slog"

// Shed does nothing on this system.
func Shed(*slog.Logger) {}
