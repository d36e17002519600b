package value_test

import (
	"fmt"

	"github.com/brine/brine/framing/value"
)

// A map keeps its order, and compares and prints as Python's dict does.
func Example() {
	grains := value.NewMap("os", "Debian", "num_cpus", 2, "roles", []string{"web", "db"})
	grains.Set("virtual", nil)
	fmt.Println(grains)
	fmt.Println(grains.Text("os"), grains.Int("num_cpus"), grains.Strings("roles"))
	fmt.Println(value.Equal(grains.Get("num_cpus"), 2.0), value.Equal("web", []byte("web")))
	// Output:
	// {'os': 'Debian', 'num_cpus': 2, 'roles': ['web', 'db'], 'virtual': None}
	// Debian 2 [web db]
	// true false
}
