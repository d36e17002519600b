//go:build unix

package bus

import "syscall"

// writeNow writes to a non-blocking socket, and returns what it did not take.
func writeNow(fd uintptr, batch [][]byte) [][]byte {
	for len(batch) > 0 {
		n, _ := syscall.Write(int(fd), batch[0]) // the caller's next write reports a lasting error
		if n < len(batch[0]) {
			batch[0] = batch[0][max(n, 0):]
			break
		}
		batch = batch[1:]
	}
	return batch
}
