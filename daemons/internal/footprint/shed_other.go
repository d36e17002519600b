//go:build !linux || !cgo

package footprint

// Shed does nothing on this system.
func Shed() error { return nil }

// ShedAgain does nothing either.
func ShedAgain() {}
