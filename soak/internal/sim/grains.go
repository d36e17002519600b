package sim

import (
	"crypto/sha256"
	"fmt"
	"hash/crc32"

	"github.com/brine/brine/framing/value"
)

var roles = []string{"web", "db", "cache", "queue", "proxy", "batch", "build", "mail", "dns", "backup"}

// Role returns the role grain of a minion, which about a tenth of a fleet shares.
func Role(id string) string { return roles[hash(id)%uint32(len(roles))] }

func hash(id string) uint32 { return crc32.ChecksumIEEE([]byte(id)) }

// Grains returns about 4 KB of grains, shaped like a Linux server's and
// depending only on the id.
func Grains(id string) *value.Map {
	sum := sha256.Sum256([]byte(id))
	flags := value.NewList()
	for i := range 150 {
		flags.Append(fmt.Sprint("flag_", i))
	}
	ip4, ip6, macs, addresses := value.NewMap(), value.NewMap(), value.NewMap(), value.NewList()
	for i := range 6 {
		name, ip := fmt.Sprint("eth", i), fmt.Sprintf("10.%d.%d.%d", sum[i], sum[i+1], sum[i+2])
		ip4.Set(name, value.NewList(ip))
		ip6.Set(name, value.NewList(fmt.Sprintf("fe80::%x:%x:%x", sum[i:i+2], sum[i+2:i+4], sum[i+4:i+6])))
		macs.Set(name, fmt.Sprintf("02:00:00:%02x:%02x:%02x", sum[i], sum[i+1], sum[i+2]))
		addresses.Append(ip)
	}
	grains := value.NewMap(
		"id", id, "role", Role(id), "host", id, "nodename", id, "fqdn", id+".example.test", "domain", "example.test",
		"os", "Debian", "os_family", "Debian", "osfinger", "Debian-12", "osrelease", "12", "osmajorrelease", 12,
		"oscodename", "bookworm", "osarch", "amd64", "kernel", "Linux", "kernelrelease", "6.1.0-28-amd64",
		"saltversion", "3008.6", "saltversioninfo", value.NewList(3008, 6), "virtual", "kvm", "init", "systemd",
		"cpuarch", "x86_64", "num_cpus", 2<<(sum[0]%5), "mem_total", 1024*(1+int(sum[1])), "cpu_flags", flags,
		"machine_id", fmt.Sprintf("%x", sum[:16]), "server_id", int64(hash(id)),
		"ipv4", addresses, "ip4_interfaces", ip4, "ip6_interfaces", ip6, "hwaddr_interfaces", macs,
	)
	for i := range 48 {
		grains.Set(fmt.Sprint("inventory_", i), fmt.Sprintf("%x", sum[i%20:i%20+11]))
	}
	return grains
}
