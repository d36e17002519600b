package ipc_test

import (
	"bytes"
	"fmt"

	"github.com/brine/brine/framing/ipc"
)

// A reader tells each frame's framing by itself.
func Example() {
	stream := ipc.AppendBytes(nil, ipc.Bare, []byte("first"))
	stream = ipc.AppendBytes(stream, ipc.Prefixed, []byte("second"))

	frames := ipc.NewReader(bytes.NewReader(stream), ipc.Options{MaxBytes: 1 << 20})
	for {
		frame, err := frames.Next()
		if err != nil {
			fmt.Println(err)
			break
		}
		content, _ := frame.Body.Bytes()
		fmt.Printf("%s\n", content)
	}
	// Output:
	// first
	// second
	// EOF
}
