//go:build !unix

package transport

// peek cannot look at a socket here, so it calls every idle connection closed
// and each request gets a new one.
func peek(uintptr) (waiting, closed bool) { return false, true }
