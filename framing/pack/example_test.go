package pack_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

func Example() {
	packed, err := pack.Encode(value.NewMap("fun", "test.echo", "arg", []any{"hello"}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(pack.AsMap(pack.Decode(packed, pack.Limits{})))

	// One field can be read without decoding the rest.
	fun, _ := pack.Raw(packed).Field("fun").Bytes()
	fmt.Printf("%s\n", fun)
	// Output:
	// {'fun': 'test.echo', 'arg': ['hello']} <nil>
	// test.echo
}

// A size that breaks the limit is refused before its bytes arrive.
func ExampleScanner() {
	scanner := pack.Scanner{Limits: pack.Limits{MaxBytes: 1 << 20}}
	_, err := scanner.Scan(pack.AppendBytesHeader(nil, 1<<30))
	fmt.Println(errors.Is(err, pack.ErrTooLarge))
	// Output: true
}
