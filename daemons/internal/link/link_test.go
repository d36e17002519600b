package link

import "testing"

func TestPortsLeaveDescriptorsForWork(t *testing.T) {
	for _, c := range []struct{ descriptors, ports, want int }{
		{100_000, 2, 49_744}, {1026, 2, 257}, {1024, 2, 256}, {1024, 1, 512}, {256, 2, 64}, {1, 2, 1},
	} {
		if got := share(c.descriptors, c.ports); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
