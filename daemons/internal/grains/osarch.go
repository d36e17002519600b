package grains

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"strings"
)

// osArch is the package manager's word for the processor. It is read from the
// manager's own files, since starting dpkg or rpm would delay every salt-call.
func osArch(h hostFS, family, cpuarch string) string {
	switch family {
	case "Debian":
		return cmp.Or(h.field("var/lib/dpkg/status", "Package: dpkg", "Architecture:"), debianArch(userland(h, cpuarch)))
	case "RedHat", "Suse":
		if arch := h.field("usr/lib/rpm/macros", "", "%_host_cpu"); arch != "" && !strings.Contains(arch, "%") {
			return arch
		}
	}
	return userland(h, cpuarch)
}

// field returns the word after key on the first line that has only those two,
// looking from the line start if that is given. It reads no further.
func (h hostFS) field(name, start, key string) string {
	f, err := os.Open(h.path(name))
	if err != nil {
		return ""
	}
	defer f.Close()
	begun := start == ""
	for lines := bufio.NewScanner(io.LimitReader(f, maxHostFile)); lines.Scan(); {
		if !begun {
			begun = string(lines.Bytes()) == start
		} else if words := strings.Fields(lines.Text()); len(words) == 2 && words[0] == key {
			return words[1]
		}
	}
	return ""
}

// userland returns the processor that the host's programs are built for, which
// is a narrower one where a 32-bit system runs on a 64-bit kernel.
func userland(h hostFS, cpuarch string) string {
	f, err := os.Open(h.path("bin/sh"))
	if err != nil {
		return cpuarch
	}
	defer f.Close()
	const elf32 = "\x7fELF\x01"
	if start, _ := io.ReadAll(io.LimitReader(f, int64(len(elf32)))); string(start) != elf32 {
		return cpuarch
	}
	return cmp.Or(map[string]string{"x86_64": "i686", "aarch64": "armv7l"}[cpuarch], cpuarch)
}

func debianArch(cpuarch string) string {
	names := map[string]string{
		"x86_64": "amd64", "aarch64": "arm64", "armv6l": "armhf", "armv7l": "armhf",
		"i686": "i386", "ppc64le": "ppc64el", "loongarch64": "loong64",
	}
	return cmp.Or(names[cpuarch], cpuarch)
}
