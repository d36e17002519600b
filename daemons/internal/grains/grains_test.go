package grains

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) {
	leakcheck.Main(m, goleak.IgnoreAnyFunction("github.com/dlclark/regexp2/v2.runClock"))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree makes a folder from alternating names and contents.
func tree(t *testing.T, files ...string) hostFS {
	h := hostFS(t.TempDir())
	for pair := range slices.Chunk(files, 2) {
		check(t, os.MkdirAll(filepath.Dir(h.path(pair[0])), 0o755))
		check(t, os.WriteFile(h.path(pair[0]), []byte(pair[1]), 0o644))
	}
	return h
}

func wantRepr(t *testing.T, got any, want string) {
	t.Helper()
	if value.Repr(got) != want {
		t.Errorf("got %s, want %s", value.Repr(got), want)
	}
}

// resolver answers for one host or, if silent, never.
type resolver struct {
	silent  bool
	queries atomic.Int64
}

func (r *resolver) ask(ctx context.Context) error {
	if r.queries.Add(1); r.silent {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (r *resolver) LookupCNAME(ctx context.Context, _ string) (string, error) {
	return "web1.example.test.", r.ask(ctx)
}

func (r *resolver) LookupAddr(ctx context.Context, addr string) ([]string, error) {
	return []string{"at-" + addr + ".test."}, r.ask(ctx)
}

func (r *resolver) LookupNetIP(ctx context.Context, _, _ string) ([]netip.Addr, error) {
	if err := r.ask(ctx); err != nil {
		return nil, err
	}
	return []netip.Addr{netip.MustParseAddr("::ffff:192.0.2.7"), netip.MustParseAddr("2001:db8::7")}, nil
}

func newSet(dir string, r Resolver, opts ...any) *Set {
	return New(Config{Opts: value.NewMap(opts...), ConfigDir: dir, Log: slog.New(slog.DiscardHandler), Resolver: r})
}

func TestDistributionsMatchSalt(t *testing.T) {
	text, err := os.ReadFile("testdata/distributions.yaml")
	check(t, err)
	doc, err := yaml.Load(text)
	check(t, err)
	cases := doc.(*value.Map)
	if cases.Len() < 10 {
		t.Fatalf("only %d distributions", cases.Len())
	}
	for name, c := range cases.All() {
		var files []string
		for file, contents := range c.(*value.Map).Map("etc").All() {
			files = append(files, "etc/"+file.(string), contents.(string))
		}
		got := distribution(tree(t, files...), "x86_64")
		if got.Has("osrelease_info") {
			got.Set("osrelease_info", value.NewList(got.List("osrelease_info")...))
		}
		for key, want := range c.(*value.Map).Map("grains").All() {
			if !value.Equal(got.Get(key), want) {
				t.Errorf("%s: %s is %s, want %s", name, key, value.Repr(got.Get(key)), value.Repr(want))
			}
		}
	}
}

func TestOnlyNamesWaitForDNS(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &resolver{silent: true}
		s := newSet("", r, "enable_fqdns_grains", true)
		quick := s.Having(t.Context(), "kernel")
		if quick.Text("kernel") != "Linux" || r.queries.Load() != 0 {
			t.Fatalf("kernel is %q after %d queries", quick.Text("kernel"), r.queries.Load())
		}
		start := time.Now()
		for range 2 {
			if got := s.Having(t.Context(), "fqdn").Text("fqdn"); got != quick.Text("localhost") {
				t.Errorf("fqdn is %q, want the kernel's name", got)
			}
		}
		if waited := time.Since(start); waited != slowDeadline {
			t.Errorf("waited %v, want one deadline", waited)
		}
	})
}

func TestNames(t *testing.T) {
	core := value.NewMap("localhost", "web1", "ipv4", []string{"127.0.0.1", "192.0.2.7"}, "ipv6", []string{"::1"})
	wantRepr(t, hostNames(t.Context(), &resolver{}, core),
		"{'fqdn': 'web1.example.test', 'host': 'web1', 'domain': 'example.test', 'fqdn_ip4': ['192.0.2.7'], 'fqdn_ip6': ['2001:db8::7']}")
	cfg := Config{Resolver: &resolver{}}
	wantRepr(t, reverseNames(t.Context(), cfg, core), "{'fqdns': []}")
	cfg.Opts = value.NewMap("enable_fqdns_grains", true)
	wantRepr(t, reverseNames(t.Context(), cfg, core), "{'fqdns': ['at-192.0.2.7.test']}")
}

func TestPrecedence(t *testing.T) {
	dir := string(tree(t, "grains", "kernel: file\nfqdn: file\nsite: {a: file, b: file}\n"))
	static := value.NewMap("site", value.NewMap("a", "config"))
	pick := func(s *Set) value.Tuple {
		g := s.All(t.Context())
		return value.Tuple{g.Get("kernel"), g.Get("fqdn"), g.Get("site"), g.Has("cpu_model")}
	}
	wantRepr(t, pick(newSet(dir, &resolver{}, "grains", static)), "('file', 'file', {'a': 'config'}, True)")
	wantRepr(t, pick(newSet(dir, &resolver{}, "grains", static, "grains_deep_merge", true, "grains_blacklist", []string{"cpu_*"})),
		"('file', 'file', {'a': 'config', 'b': 'file'}, False)")
}

func TestBadGrainsFileIsSkippedUntilRefreshed(t *testing.T) {
	dir := string(tree(t, "grains", "a: ["))
	s := newSet(dir, &resolver{})
	before := s.Having(t.Context(), "a")
	check(t, WriteFile(dir, value.NewMap("a", 1)))
	s.Refresh(value.NewMap("grains", value.NewMap("b", 2)))
	after := s.Having(t.Context(), "a")
	wantRepr(t, value.Tuple{before.Get("a"), before.Get("kernel"), after.Get("a"), after.Get("b")}, "(None, 'Linux', 1, 2)")
}

func TestWriteFileKeepsModeAndLink(t *testing.T) {
	h := tree(t, "real", "")
	check(t, os.Chmod(h.path("real"), 0o600))
	check(t, os.Symlink("real", h.path("grains")))
	check(t, WriteFile(string(h), value.NewMap("a", []string{"b"})))
	info, err := os.Stat(h.path("real"))
	check(t, err)
	if h.read("real") != "a:\n- b" || info.Mode().Perm() != 0o600 {
		t.Errorf("the file holds %q with mode %v", h.read("real"), info.Mode())
	}
}

func TestLockWaitEndsWithItsContext(t *testing.T) {
	dir := t.TempDir()
	unlock, err := LockFile(t.Context(), dir)
	check(t, err)
	defer unlock()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := LockFile(ctx, dir); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestHostFiles(t *testing.T) {
	wantRepr(t, kernelParams(`ro a=b root=UUID=1 x="y z"`), "[('ro', None), ('a', 'b'), ('root', None), ('x', 'y z')]")
	wantRepr(t, resolvConf(tree(t, "etc/resolv.conf", "# c\nnameserver 192.0.2.1 ; c\nnameserver ::1\nnameserver x\nsearch a b\ndomain\n")).Get("dns"),
		"{'nameservers': ['192.0.2.1', '::1'], 'ip4_nameservers': ['192.0.2.1'], 'ip6_nameservers': ['::1'], 'sortlist': [], 'domain': '', 'search': ['a', 'b'], 'options': []}")
	none := strings.Repeat("0", 32)
	wantRepr(t, gateways(tree(t, "proc/net/route", "eth0 00000000 010202 0003 0 0 0 000000FF\ntun0 00000000 00000000 0001 0 0 0 00000000",
		"proc/net/ipv6_route", none+" 00 "+none+" 00 "+none+" ffffffff 1 0 00200200 lo")),
		"{'ip_gw': True, 'ip4_gw': True, 'ip6_gw': False}")
	wantRepr(t, memory(tree(t, "proc/meminfo", "MemTotal: 2049 kB\nMemFree: 1 kB")), "{'mem_total': 2, 'swap_total': 0}")
	for want, files := range map[string][]string{
		"{'virtual': 'physical'}":                               {"sys/class/dmi/id/sys_vendor", "Dell Inc."},
		"{'virtual': 'VMware'}":                                 {"sys/class/dmi/id/sys_vendor", "VMware, Inc."},
		"{'virtual': 'Nitro', 'virtual_subtype': 'Amazon EC2'}": {"sys/class/dmi/id/sys_vendor", "Amazon EC2"},
		"{'virtual': 'container', 'virtual_subtype': 'Docker'}": {"sys/class/dmi/id/sys_vendor", "QEMU", ".dockerenv", ""},
		"{'virtual': 'xen', 'virtual_subtype': 'Xen PV DomU'}":  {"sys/hypervisor/type", "xen"},
	} {
		h := tree(t, files...)
		wantRepr(t, virtualization(h, firmware(h)), want)
	}
}

func TestOsarchIsThePackageManagers(t *testing.T) {
	const status = "Package: bash\nArchitecture: arm64\n\nPackage: dpkg\nEssential: yes\nArchitecture: armel\n\nPackage: dpkg-dev\nArchitecture: all\n"
	const macros = "%_build_cpu\t%{_host_cpu}\n%_host\t\tarmv7hl-redhat-linux-gnu\n%_host_cpu\t\tarmv7hl\n"
	for name, want := range map[string]string{"Debian": "armel", "Fedora": "armv7hl", "Arch Linux": "aarch64"} {
		h := tree(t, "etc/os-release", "NAME="+name, "var/lib/dpkg/status", status, "usr/lib/rpm/macros", macros)
		if got := distribution(h, "aarch64").Text("osarch"); got != want {
			t.Errorf("on %s osarch is %s, want %s", name, got, want)
		}
	}
}

func TestOsarchFollowsTheProgramsAndNotTheKernel(t *testing.T) {
	for shell, want := range map[string]string{"\x7fELF\x01": "armhf", "\x7fELF\x02": "arm64"} {
		h := tree(t, "etc/os-release", "NAME=Debian", "bin/sh", shell)
		if got := distribution(h, "aarch64").Text("osarch"); got != want {
			t.Errorf("osarch is %s, want %s", got, want)
		}
	}
}

func TestPythonGrainsAreTheSystemsOrAbsent(t *testing.T) {
	across := strings.Repeat("\x00", 32<<10-18) + "3.12.x 3.2.0\x003.12.14\x00" // two pieces of the file
	for _, h := range []hostFS{
		tree(t, "usr/bin/python3.12", across),
		tree(t, "usr/bin/python3.12", "libpython3.12.so.1.0\x00", "usr/lib64/libpython3.12.so.1.0", across),
	} {
		check(t, os.Symlink("python3.12", h.path("usr/bin/python3")))
		if got := value.Repr(pythonVersion(h).Get("pythonversion")); got != "[3, 12, 14, 'final', 0]" {
			t.Errorf("pythonversion is %s", got)
		}
	}
	if got := pythonVersion(tree(t)); got != nil {
		t.Errorf("a host without Python has %v", got)
	}
}
