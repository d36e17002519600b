package system

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/state/statetest"
	"github.com/brine/brine/framing/value"
)

// machine is a scratch system whose only programs are stand-ins.
type machine struct {
	*statetest.Host
	host
	t *testing.T
}

func newMachine(t *testing.T, files ...string) machine {
	h := host(t.TempDir())
	m := machine{statetest.New(t, h.functions(), h.states()), h, t}
	m.Grains.Set("os_family", "Debian")
	m.Isolate(h.at("/bin"))
	for _, program := range strings.Fields("modprobe rmmod swapon swapoff mount umount blkid timedatectl localectl locale-gen") {
		m.program(program, "")
	}
	for i := 0; i < len(files); i += 2 {
		m.Write(h.at(files[i]), files[i+1])
	}
	return m
}

// program makes a stand-in that runs script in the scratch root, and logs its call in /calls.
func (m machine) program(name, script string) {
	m.Script(m.at("/bin/"+name), "cd "+m.at("/")+"\necho "+name+" \"$@\" >>calls\n"+script)
}

func (m machine) has(path, want string) {
	m.t.Helper()
	if got, err := m.read(path); err != nil || got != want {
		m.t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func (m machine) fails(fun, args, want string) {
	m.t.Helper()
	if r := m.Apply(fun, args); r.Outcome != state.Failed || !strings.Contains(r.Comment, want) {
		m.t.Errorf("%s %s gave %v, want a failure with %q", fun, args, r.Fields(nil), want)
	}
}

func (m machine) returns(fun, args, want string) {
	m.t.Helper()
	if got, err := m.Call(fun, args); err != nil || value.Repr(got) != want {
		m.t.Errorf("%s %s returned %s (%v), want %s", fun, args, value.Repr(got), err, want)
	}
}

func TestSysctlIsSetNowAndAtBoot(t *testing.T) {
	m := newMachine(t, "/proc/sys/net/eth0.1/range", "1\t2\n", "/etc/sysctl.conf", "# net.eth0/1.range = 0\nnet.eth0/1.range=1 2\na = b")
	m.Converge("sysctl.present", "{name: net.eth0/1.range, value: 3  4}")
	m.has("/etc/sysctl.conf", "# net.eth0/1.range = 0\nnet.eth0/1.range = 3  4\na = b")
	m.returns("sysctl.show", "{}", "{'net.eth0/1.range': '3  4'}")
	m.returns("sysctl.assign", "{name: net/eth0.1/range, value: 5}", "{'net/eth0.1/range': '5'}")
	m.returns("sysctl.get", "{name: net.eth0/1.range}", "'5'")

	m.Write(m.at("/run/systemd/system/unit"), "")
	m.Converge("sysctl.present", "{name: net.eth0/1.range, value: 5}")
	m.has("/etc/sysctl.d/99-salt.conf", "#\n# Kernel sysctl configuration\n#\nnet.eth0/1.range = 5\n")
}

func TestTextStaysInItsField(t *testing.T) {
	m := newMachine(t, "/etc/fstab", "", "/proc/self/mountinfo", "", "/proc/sys/a/b", "0\n")
	for _, c := range [][3]string{
		{"sysctl.present", `{name: a.b, value: "1\nc.d = 2"}`, "one line"},
		{"sysctl.present", `{name: a/../../../etc/fstab, value: 1}`, "not a valid sysctl"},
		{"mount.mounted", `{name: "/a\n/dev/b /b", device: a, fstype: tmpfs}`, "not a valid mount point"},
		{"mount.mounted", `{name: /a, device: a, fstype: tmpfs, opts: "ro\nb"}`, "one line"},
		{"mount.swap", `{name: --all}`, "not a valid device"},
		{"timezone.system", `{name: ../../../etc/fstab}`, "Zone does not exist"},
		{"locale.system", `{name: 'C"; reboot; "'}`, "not a valid locale"},
	} {
		m.fails(c[0], c[1], c[2])
	}
	if _, err := m.Call("kmod.load", "{mod: -r loop}"); err == nil {
		t.Error("kmod.load took an option for a module")
	}
	for _, path := range []string{"/etc/fstab", "/etc/sysctl.conf", "/etc/default/locale", "/calls"} {
		m.has(path, "")
	}
}

func TestKernelModulesLoadAndPersist(t *testing.T) {
	m := newMachine(t, "/proc/sys/kernel/osrelease", "6.1\n", "/lib/modules/6.1/kernel/dm-crypt.ko.xz", "",
		"/lib/modules/6.1/modules.builtin", "kernel/fs/ext4.ko\n", "/etc/modules", "# dm-crypt\nother\n")
	m.program("modprobe", `printf 'dm_crypt 1 0 - Live\ndm_mod 2 1 dm_crypt, Live\n' >proc/modules`)
	m.program("rmmod", `echo 'dm_mod 2 0 - Live' >proc/modules`)
	if r := m.Converge("kmod.present", "{name: dm-crypt, persist: true}"); r.Changes.String() != "{'dm_mod': 'loaded', 'dm_crypt': 'loaded'}" {
		t.Errorf("changes are %s", r.Changes)
	}
	m.has("/etc/modules", "dm-crypt\nother\n")
	m.returns("kmod.lsmod", "{}", "[{'size': '1', 'module': 'dm_crypt', 'depcount': '0', 'deps': []}, {'size': '2', 'module': 'dm_mod', 'depcount': '1', 'deps': ['dm_crypt']}]")
	m.fails("kmod.present", "{name: all, mods: [ext4, nowhere]}", "Kernel module ext4 is already present\nKernel module nowhere is unavailable")
	m.Converge("kmod.absent", "{name: all, mods: [dm-crypt, other], persist: true}")
	m.has("/etc/modules", "#dm-crypt\n#other\n")
	m.has("/calls", "modprobe -- dm-crypt\nrmmod -- dm_crypt\n")
	m.program("rmmod", "echo in use >&2; exit 1")
	m.fails("kmod.absent", "{name: dm_mod}", "Failed to remove kernel module dm_mod: Error removing module dm_mod: in use")
}

func TestSwapIsListedOnlyOnceItWorks(t *testing.T) {
	m := newMachine(t, "/etc/fstab", "/old none swap defaults")
	m.program("swapon", "echo bad header >&2; exit 1")
	m.fails("mount.swap", "{name: /new}", "Swap /new failed to activate: bad header")
	m.has("/etc/fstab", "/old none swap defaults")
	m.Write(m.at("/proc/swaps"), "Filename Type Size Used Priority\n")
	m.program("swapon", `echo "$2 file 8 0 -2" >>proc/swaps`)
	if r := m.Converge("mount.swap", "{name: /new}"); r.Changes.String() != "{'type': 'file', 'size': '8', 'used': '0', 'priority': '-2', 'persist': 'new'}" {
		t.Errorf("changes are %s", r.Changes)
	}
	m.has("/etc/fstab", "/old none swap defaults\n/new\t\tnone\tswap\tdefaults\t0 0\n")
}

func TestAMountedDeviceIsKnownByItsTag(t *testing.T) {
	m := newMachine(t, "/etc/fstab", "", "/proc/self/mountinfo", `1 0 8:1 / /my\040data rw,noatime shared:1 - ext4 /dev/test1 rw`+"\n")
	const args = "{name: /my data, device: LABEL=data, fstype: ext4, opts: 'noatime,nofail,exec,x-systemd.automount'}"
	m.fails("mount.mounted", args, "Unable to find device LABEL=data")
	m.program("blkid", "echo /dev/test1")
	m.Converge("mount.mounted", args)
	m.has("/etc/fstab", "LABEL=data\t\t/my\\040data\text4\tnoatime,nofail,exec,x-systemd.automount\t0 0\n")
	if calls, _ := m.read("/calls"); strings.Contains(calls, "mount ") {
		t.Errorf("what was mounted was disturbed:\n%s", calls)
	}
}

func TestSharesAreMountedAnewForOtherOptions(t *testing.T) {
	m := newMachine(t, "/proc/self/mountinfo", "1 0 0:9 / /share rw - nfs server:/a rw,vers=3,proto=tcp\n")
	m.program("umount", `[ "$1" = -l ]`)
	m.program("mount", "echo '1 0 0:9 / /share rw - nfs server:/a rw,vers=4,proto=tcp' >proc/self/mountinfo")
	m.Converge("mount.mounted", "{name: /share, device: 'server:/a', fstype: nfs, opts: [vers=4, tcp, password=secret], persist: false}")
	m.has("/calls", "umount -- /share\numount -l -- /share\nmount -o vers=4,tcp,password=secret -t nfs -- server:/a /share\n")
	if cache, err := os.ReadFile(mountCache(m.Env)); err != nil || strings.Contains(string(cache), "secret") {
		t.Errorf("the cache holds %s (%v)", cache, err)
	}
}

func TestOptionsAreComparedAsTheKernelShowsThem(t *testing.T) {
	m := &mounted{opts: []string{"rw", "noexec"}, superopts: []string{"rw", "size=1024k", "mode=755", "vers=4.2"}}
	for _, c := range [][3]string{
		{"defaults,size=1M,mode=0755,noexec", "", ""},
		{"size=2m,ro,exec", "", "exec ro size=2048k"},
		{"uid=0", "", "uid=0"},
		{"uid=0", "uid=0", ""},
		{"defaults", "noexec,nofail", "noexec"},
		{"vers=4,nfsvers=4.2,strictatime", "", ""},
		{"vers=4.1,nfsvers=3", "", "vers=3 vers=4.1"},
	} {
		if got := (optionRules{}).unmet(m, "tmpfs", strings.Split(c[0], ","), strings.FieldsFunc(c[1], func(r rune) bool { return r == ',' })); strings.Join(got, " ") != c[2] {
			t.Errorf("%s after %s leaves %v, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestZoneAndClock(t *testing.T) {
	m := newMachine(t, zoneDir+"Europe/Oslo", "TZif2", localtime, "TZif1", adjtime, "0.5 1 0\n1\nLOCAL\n")
	m.Converge("timezone.system", "{name: Europe/Oslo}")
	m.has("/etc/timezone", "Europe/Oslo\n")
	m.has(adjtime, "0.5 1 0\n1\nUTC\n")
	m.returns("timezone.get_zone", "{}", "'Europe/Oslo'")
	m.returns("timezone.set_zone", "{timezone: Europe}", "'Zone does not exist: /usr/share/zoneinfo/Europe'")
	m.has("/calls", "")

	m.Write(m.at("/run/systemd/system/unit"), "")
	m.returns("timezone.set_zone", "{timezone: Europe/Oslo}", "True")
	m.returns("timezone.set_hwclock", "{clock: localtime}", "True")
	m.has("/calls", "timedatectl set-timezone -- Europe/Oslo\ntimedatectl set-local-rtc true\n")
}

func TestLocalesAreGeneratedAndSet(t *testing.T) {
	m := newMachine(t, "/usr/share/i18n/SUPPORTED", "nb_NO ISO-8859-1\nnb_NO.UTF-8 UTF-8\n", "/etc/locale.gen", "# nb_NO.UTF-8 UTF-8\n# other\n",
		defaultLocale, "LANG=C\nLC_TIME=C\n")
	m.program("locale", "echo C; [ ! -e made ] || echo nb_NO.utf8")
	m.program("locale-gen", ": >made")
	m.Converge("locale.present", "{name: nb_NO.UTF-8}")
	m.has("/etc/locale.gen", "nb_NO.UTF-8 UTF-8\n# other\n")
	m.fails("locale.present", "{name: xx_XX.UTF-8}", "it is not in /usr/share/i18n/SUPPORTED")
	m.Converge("locale.system", "{name: nb_NO.UTF-8}")
	m.has(defaultLocale, "LANG=\"nb_NO.UTF-8\"\nLC_TIME=C\n")

	m.Write(filepath.Join(m.at("/run/systemd/system"), "unit"), "")
	m.program("localectl", `shift; printf '%s\n' "$@" >etc/locale.conf`)
	m.Converge("locale.system", "{name: C.UTF-8}")
	m.has(localeConf, "LANG=C.UTF-8\nLC_TIME=C\n")
}

func TestNothingIsUnmountedForAMissingDevice(t *testing.T) {
	m := newMachine(t, "/etc/fstab", "", "/proc/self/mountinfo", "1 0 8:1 / /data rw - ext4 /dev/test1 rw\n")
	m.fails("mount.mounted", "{name: /data, device: /dev/test2, fstype: ext4}", "Unable to find device /dev/test2")
	m.has("/calls", "")
	m.Write(m.at("/dev/test2"), "")
	if r := m.Test("mount.mounted", "{name: /data, device: /dev/test2, fstype: ext4}"); r.Outcome != state.Pending {
		t.Error(r.Comment)
	}
}
