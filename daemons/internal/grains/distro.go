package grains

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/framing/value"
)

// osNames maps the first ten letters of a distribution's name to its os grain.
var osNames = map[string]string{
	"alibabaclo": "Alinux", "almalinux": "AlmaLinux", "almalinuxk": "AlmaLinux", "alt": "ALT",
	"amazonami": "Amazon", "arch": "Arch", "archarm": "Arch ARM", "cloudlinux": "CloudLinux",
	"cloudserve": "CloudLinux", "debian": "Debian", "enterprise": "OEL", "fedoraremi": "Fedora",
	"gentoobase": "Gentoo", "linuxmint": "Mint", "manjaro": "Manjaro", "manjarolin": "Manjaro",
	"neon": "KDE neon", "oracleserv": "OEL", "photon": "VMware Photon OS", "poky": "Poky", "pop": "Pop",
	"pop!_os": "Pop", "raspbian": "Raspbian", "redhatente": "RedHat", "rocky": "Rocky",
	"scientific": "ScientificLinux", "sles": "SUSE", "slesexpand": "RES", "univention": "Univention",
	"virtuozzo": "Virtuozzo", "void": "Void",
}

// families lists the os grains in each os_family. Any other is its own family.
var families = map[string][]string{
	"Arch": {"Arch ARM", "EndeavourOS", "Manjaro", "Manjaro ARM"},
	"Debian": {
		"antiX", "Cumulus", "Deepin", "Devuan", "elementary", "elementary OS", "Kali", "KDE neon", "Linaro",
		"Mint", "OSMC", "Parrot OS", "Pop", "Raspbian", "Trisquel", "TurnKey", "Ubuntu", "Univention",
	},
	"Gentoo": {"Funtoo"},
	"RedHat": {
		"Alinux", "AlmaLinux", "ALT", "AlterOS", "Amazon", "CentOS", "CentOS Stream", "CloudLinux", "Fedora",
		"OEL", "openEuler", "OVS", "RED OS", "RES", "Rocky", "Sangoma", "ScientificLinux", "Virtuozzo",
		"VMware Photon OS", "XCP", "XCP-ng", "XenServer",
	},
	"Suse": {"openSUSE", "openSUSE Leap", "openSUSE Tumbleweed", "SLED", "SLES_SAP", "SUSE"},
}

var (
	linuxWord     = regexp.MustCompile(`(?i)\W(?:gnu/)?linux`)
	parenthesized = regexp.MustCompile(`\(([^)]+)\)`)
	dottedNumber  = regexp.MustCompile(`\d+(?:\.\d+)+`)
	suseVendor    = regexp.MustCompile(`(?i)^cpe:(?:/|2\.3:)o:(suse|opensuse):[^:]*(?::([^:]*))?`)
)

// distribution returns the grains that name the operating system.
func distribution(h hostFS, cpuarch string) *value.Map {
	rel := assignments(h.read("etc/os-release", "usr/lib/os-release"))
	fullname := cmp.Or(strings.TrimSpace(rel["NAME"]), "Linux")
	name := osName(fullname)
	lsb := assignments(h.read("etc/lsb-release"))
	if lsb["DISTRIB_ID"] == "" {
		lsb["DISTRIB_ID"], lsb["DISTRIB_RELEASE"] = fullname, rel["VERSION_ID"]
		codename, ok := rel["VERSION_CODENAME"]
		if !ok {
			codename = rel["PRETTY_NAME"]
		}
		lsb["DISTRIB_CODENAME"] = codename
		if cpe := suseVendor.FindStringSubmatch(rel["CPE_NAME"]); cpe != nil {
			name = "SUSE"
			if fullname == "openSUSE Leap" {
				fullname = "Leap"
			}
			if cpe[1] == "opensuse" && cpe[2] != "" {
				lsb["DISTRIB_RELEASE"] = cpe[2]
			}
		}
	}
	codename := lsb["DISTRIB_CODENAME"]
	switch {
	case strings.Contains(codename, "CentOS Linux"): // os-release has only the major version
		lsb["DISTRIB_RELEASE"] = ""
	case name == "Rocky" || name == "AlmaLinux":
		codename = cmp.Or(inParentheses(codename), codename)
		lsb["DISTRIB_CODENAME"] = codename
	case codename == "" || strings.Contains(codename, "Red Hat"):
		var named bool
		if codename, named = rel["VERSION_CODENAME"]; !named {
			codename = inParentheses(rel["VERSION"])
		}
	}
	release := lsb["DISTRIB_RELEASE"]
	if release == "" {
		release = cmp.Or(dottedNumber.FindString(h.read("etc/centos-release")), rel["VERSION_ID"])
	}

	family := osFamily(name)
	g := value.NewMap("os", name, "os_family", family, "oscodename", codename, "osfullname", fullname,
		"osrelease", release, "osarch", osArch(h, family, cpuarch))
	for _, key := range []string{"DISTRIB_ID", "DISTRIB_RELEASE", "DISTRIB_CODENAME", "DISTRIB_DESCRIPTION"} {
		if lsb[key] != "" {
			g.Set("lsb_"+strings.ToLower(key), lsb[key])
		}
	}
	if release != "" {
		g.Update(releaseGrains(name, fullname, release))
	}
	return g
}

func inParentheses(text string) string {
	if m := parenthesized.FindStringSubmatch(text); m != nil {
		return m[1]
	}
	return ""
}

func osName(fullname string) string {
	name := strings.TrimSpace(linuxWord.ReplaceAllString(fullname, ""))
	short := strings.ToLower(strings.ReplaceAll(name, " ", ""))
	return cmp.Or(osNames[short[:min(len(short), 10)]], name)
}

func osFamily(name string) string {
	for family, members := range families {
		if slices.Contains(members, name) {
			return family
		}
	}
	return name
}

func releaseGrains(name, fullname, release string) *value.Map {
	var info value.Tuple
	for part := range strings.SplitSeq(release, ".") {
		if n, err := strconv.ParseUint(part, 10, 63); err == nil {
			info = append(info, int64(n))
		} else {
			info = append(info, part)
		}
	}
	g := value.NewMap("osrelease_info", info)
	if major, ok := info[0].(int64); ok {
		g.Set("osmajorrelease", major)
	}
	if slices.Contains([]string{"Debian", "Raspbian", "AlmaLinux"}, name) {
		fullname = name
	}
	if !slices.Contains([]string{"Ubuntu", "Pop", "NixOS"}, name) {
		release = value.Str(info[0])
	}
	g.Set("osfinger", fullname+"-"+release)
	return g
}
