package fleet

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

const loopback = "127.0.0.1"

// Ports come from below 32768, where Linux by default gives none to outgoing
// connections or to listeners on port 0.
const firstPort, portCount = 20000, 12000

// Port reserves a free loopback port until Close, against every fleet in every
// process. The port stays reserved while a daemon restarts.
func (f *Fleet) Port() (int, error) {
	var err error
	for range 1000 {
		port := firstPort + rand.IntN(portCount)
		// An abstract socket is a lock that ends with its owner and leaves no file.
		var lock, probe net.Listener
		if lock, err = net.Listen("unix", fmt.Sprintf("@brine-fleet-port-%d", port)); err != nil {
			continue
		}
		if probe, err = net.Listen("tcp", Addr(port)); err != nil {
			_ = lock.Close()
			continue
		}
		_ = probe.Close()
		return port, f.own(lock)
	}
	return 0, fmt.Errorf("no free port: %w", err)
}

// Addr returns the loopback address of a port.
func Addr(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }
