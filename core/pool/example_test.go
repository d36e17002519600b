package pool_test

import (
	"context"
	"fmt"

	"github.com/brine/brine/core/pool"
)

// A panic costs only its own request.
func Example() {
	workers := pool.New(pool.Config{Name: "pillar", Workers: 1, Queue: 8})
	defer workers.Close()
	ctx := context.Background()

	_, err := pool.Do(ctx, workers, func(context.Context) (string, error) { panic("oops") })
	fmt.Println(err)
	fmt.Println(pool.Do(ctx, workers, func(context.Context) (string, error) { return "compiled", nil }))
	// Output:
	// panic in the pillar pool: oops
	// compiled <nil>
}
