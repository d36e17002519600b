//go:build !unix

package bus

// writeNow cannot write here without blocking, so it writes nothing.
func writeNow(_ uintptr, batch [][]byte) [][]byte { return batch }
