package grains

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/framing/value"
)

func processors(h hostFS) *value.Map {
	count, model, flags := 0, "Unknown", ""
	for line := range strings.Lines(h.read("proc/cpuinfo")) {
		key, val, _ := strings.Cut(line, ":")
		switch val = strings.TrimSpace(val); strings.TrimSpace(key) {
		case "processor":
			count++
		case "# processors":
			count, _ = strconv.Atoi(val)
		case "vendor_id", "model name", "cpu":
			model = val
		case "flags", "Features":
			flags = val
		}
	}
	return value.NewMap("num_cpus", count, "cpu_model", model, "cpu_flags", strings.Fields(flags))
}

func memory(h hostFS) *value.Map {
	g := value.NewMap("mem_total", 0, "swap_total", 0)
	names := map[string]string{"MemTotal:": "mem_total", "SwapTotal:": "swap_total"}
	for line := range strings.Lines(h.read("proc/meminfo")) {
		if f := strings.Fields(line); len(f) > 1 && names[f[0]] != "" {
			kib, _ := strconv.ParseInt(f[1], 10, 64)
			g.Set(names[f[0]], kib/1024)
		}
	}
	return g
}

func firmware(h hostFS) *value.Map {
	g := value.NewMap()
	for _, f := range [][2]string{
		{"biosversion", "bios_version"}, {"biosvendor", "bios_vendor"}, {"boardname", "board_name"},
		{"productname", "product_name"}, {"manufacturer", "sys_vendor"}, {"biosreleasedate", "bios_date"},
		{"uuid", "product_uuid"}, {"serialnumber", "product_serial"},
	} {
		if text, ok := h.lookup("sys/class/dmi/id/" + f[1]); ok {
			g.Set(f[0], text)
		}
	}
	if g.Has("uuid") {
		g.Set("uuid", strings.ToLower(g.Text("uuid")))
	}
	const efivars = "sys/firmware/efi/efivars"
	g.Set("efi", h.exists(efivars))
	g.Set("efi-secure-boot", strings.HasSuffix(h.read(efivars+"/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"), "\x01"))
	return g
}

func disks(h hostFS) *value.Map {
	spinning, solid := value.NewList(), value.NewList()
	entries, _ := os.ReadDir(h.path("sys/block"))
	for _, e := range entries {
		dir := "sys/block/" + e.Name()
		if link, _ := os.Readlink(h.path(dir)); strings.HasPrefix(link, "../devices/virtual/") {
			continue
		}
		switch h.read(dir + "/queue/rotational") {
		case "1":
			spinning.Append(e.Name())
		case "0":
			solid.Append(e.Name())
		}
	}
	return value.NewMap("disks", spinning, "ssds", solid)
}

// virtualization reports a container before the machine that it runs on.
func virtualization(h hostFS, known *value.Map) *value.Map {
	kind, subtype := container(h)
	if kind == "" {
		kind, subtype = hypervisor(h, known)
	}
	g := value.NewMap("virtual", kind)
	if subtype != "" {
		g.Set("virtual_subtype", subtype)
	}
	return g
}

func container(h hostFS) (kind, subtype string) {
	manager, cgroup := h.read("run/systemd/container", "run/host/container-manager"), h.read("proc/1/cgroup")
	switch {
	case manager == "systemd-nspawn":
		return manager, ""
	case strings.HasPrefix(manager, "lxc") || h.exists("dev/.lxc") || strings.Contains(cgroup, ":/lxc/"):
		return "container", "LXC"
	case manager == "podman" || h.exists("run/.containerenv"):
		return "container", "Podman"
	case strings.Contains(cgroup, ":/kubepods/"):
		return "container", "kubernetes"
	case manager == "docker" || h.exists(".dockerenv") || strings.Contains(cgroup, ":/docker/"):
		return "container", "Docker"
	case h.exists("proc/vz/version"):
		return "openvzhn", ""
	case h.exists("proc/vz/veinfo"):
		return "openvzve", ""
	}
	return "", ""
}

func hypervisor(h hostFS, known *value.Map) (kind, subtype string) {
	product := known.Text("productname")
	if h.read("sys/hypervisor/type") == "xen" {
		switch {
		case strings.Contains(h.read("proc/xen/capabilities"), "control_d"):
			return "xen", "Xen Dom0"
		case product == "HVM domU":
			return "xen", "Xen HVM DomU"
		}
		return "xen", "Xen PV DomU"
	}
	label := known.Text("manufacturer") + " " + product
	for _, v := range [][3]string{
		{"VirtualBox", "VirtualBox"}, {"VMware", "VMware"}, {"Google", "gce"}, {"BHYVE", "bhyve"},
		{"RHEV Hypervisor", "kvm", "rhev"}, {"oVirt Node", "kvm", "ovirt"}, {"Parallels", "Parallels"},
		{"Microsoft Corporation Virtual", "VirtualPC"}, {"Amazon EC2", "Nitro", "Amazon EC2"},
	} {
		if strings.Contains(label, v[0]) {
			return v[1], v[2]
		}
	}
	clocks := h.read("sys/devices/system/clocksource/clocksource0/available_clocksource")
	switch {
	case strings.Contains(clocks, "kvm-clock") || strings.Contains(label, "KVM"):
		return "kvm", ""
	case strings.Contains(label, "QEMU"):
		return "qemu", ""
	case slices.Contains(known.Strings("cpu_flags"), "hypervisor"):
		return "virtual", ""
	}
	return "physical", ""
}
