package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/framing/value"
)

// write makes the files, given as names and texts in turn, in a new folder.
func write(t testing.TB, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(files[i+1]), 0o644))
	}
	return dir
}

// sample copies a site from testdata to a folder that is also its root_dir.
func sample(t *testing.T, name string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata/sites", name))))
	for _, role := range []string{"master", "minion"} {
		src, err := os.ReadFile(filepath.Join(dir, role))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, role), fmt.Appendf(src, "root_dir: %s\n", dir), 0o644))
	}
	return dir
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want %q", err, text)
	}
}

// named keeps a test's minion from asking a name server for its id.
func named() *value.Map { return value.NewMap("id", "test") }

func loadRole(role Role, dir string, overrides *value.Map) (*Common, error) {
	if role == RoleMaster {
		m, err := LoadMaster(dir, overrides)
		if err != nil {
			return nil, err
		}
		return m.Shared(), nil
	}
	m, err := LoadMinion(dir, overrides)
	if err != nil {
		return nil, err
	}
	return m.Shared(), nil
}

func TestDefaults(t *testing.T) {
	dir := write(t, "master", "", "minion", "# nothing\n")
	master, err := LoadMaster(dir, nil)
	must(t, err)
	minion, err := LoadMinion(dir, named())
	must(t, err)
	equal(t, "paths", []string{master.PKIDir, minion.SockDir, minion.PidFile, minion.GrainsFile},
		[]string{"/etc/salt/pki/master", "/var/run/salt/minion", "/var/run/salt-minion.pid", dir + "/grains"})
	equal(t, "sign_pub_messages", []bool{master.SignPubMessages, minion.SignPubMessages}, []bool{true, false})
	equal(t, "limits", master.Limits, Limits{1 << 20, 32 << 20, 128 << 20, "bare", 64 << 20, 256 << 20,
		time.Minute, 32768, 32 << 20, 64 << 30, time.Minute, 256 << 20})
	equal(t, "autosign_timeout", master.AutosignTimeout, 2*time.Hour)
	equal(t, "mine_get", master.MineRestricted, false)
	equal(t, "__role", minion.Opts.Text("__role"), "minion")
	equal(t, "renderer", minion.Opts.Text("renderer"), "jinja|yaml")
	equal(t, "notices", append(master.Notices, minion.Notices...), nil)
}

func TestIncludesMergeAsInSalt(t *testing.T) {
	dir := sample(t, "layered")
	m, err := LoadMaster(dir, value.NewMap("ret_port", 1))
	must(t, err)
	equal(t, "override", m.RetPort, 1)
	equal(t, "master.d over the main file", m.WorkerThreads, 9)
	equal(t, "merged files", m.PublisherACL.String(), "{'ops': ['test.ping', 'cmd.run'], 'dev': ['grains.items']}")
	equal(t, "site data", m.Opts.Strings("roles"), []string{"a", "b", "c"})
	equal(t, "hidden and backup files", m.AutoAccept, false)
	equal(t, "nested include", m.Timeout, 30*time.Second)
	equal(t, "keep_jobs", m.KeepJobsSeconds, 48*time.Hour)
	equal(t, "hash_type", m.HashType, "sha512")
	equal(t, "nodegroups", m.Nodegroups.String(), "{'web': 'web*', 'db': ['db1', 'db2']}")

	n, err := LoadMinion(dir, nil)
	must(t, err)
	equal(t, "id", n.ID, "1234.example.com")
	equal(t, "units", []time.Duration{n.ReconDefault, n.AcceptanceWaitTime}, []time.Duration{time.Second / 4, time.Second / 2})
	equal(t, "saltenv", n.Saltenv, "dev")
	equal(t, "grains", n.Grains.String(), "{'roles': ['web', 'db'], 'tier': 2}")
}

func TestPathsLieUnderRootDir(t *testing.T) {
	dir := sample(t, "paths")
	m, err := LoadMaster(dir, value.NewMap("pidfile", "/elsewhere/pid"))
	must(t, err)
	equal(t, "paths", []string{m.PKIDir, m.SockDir, m.LogFile, m.AutosignFile, m.AutorejectFile, m.PidFile, m.Opts.Text("cachedir")},
		[]string{dir + "/keys", dir + "/c/.salt-unix", dir + "/logs/master", dir + "/etc/salt/autosign.conf", "", "/elsewhere/pid", dir + "/c"})
	equal(t, "id", m.ID, "cached.example.com_master")
	n, err := LoadMinion(dir, nil)
	must(t, err)
	equal(t, "URL", n.LogFile, "udp://127.0.0.1:514")

	m, err = LoadMaster(write(t, "master", "root_dir: /r\npki_dir: /r/pki\ncachedir: /rest/of/the/cache"), named())
	must(t, err)
	equal(t, "root added once", []string{m.PKIDir, m.CacheDir}, []string{"/r/pki", "/r/rest/of/the/cache"})
}

func TestEnvironmentNamesTheFiles(t *testing.T) {
	dir := write(t, "master", "ret_port: 7", "other", "")
	t.Setenv("SALT_CONFIG_DIR", dir)
	t.Setenv("SALT_MASTER_CONFIG", dir+"/other")
	t.Setenv("SALT_MINION_CONFIG", dir+"/missing")
	m, err := LoadMaster("", nil)
	must(t, err)
	equal(t, "ret_port", m.RetPort, 7)
	equal(t, "master", mainFile(RoleMaster, systemDir), dir+"/other")
	equal(t, "minion", mainFile(RoleMinion, systemDir), "/etc/salt/minion")
}

func TestFormsThatPeopleWrite(t *testing.T) {
	for _, src := range []string{
		"ret_port: 7", "\ufeffret_port: 7\n", "# c\r\nret_port: 7\r\ntimeout: 5\r\n", "---\nret_port: '7'\n...\n",
		"ret_port: 7.0\npeer:\nipc_write_buffer: dynamic", "ret_port: 7\nipc_write_buffer: 0\nlog_level: WARN\ntcp_keepalive: 1",
	} {
		m, err := LoadMaster(write(t, "master", src), named())
		must(t, err)
		equal(t, src, []int{m.RetPort, m.IPCWriteBuffer, len(m.Notices)}, []int{7, 32 << 20, 0})
	}
}

func TestBadValuesNameFileLineAndCause(t *testing.T) {
	for _, c := range []struct {
		role      Role
		src, want string
	}{
		{RoleMaster, "ret_port: many", `ret_port: expected a number, not the text "many"`},
		{RoleMaster, "ret_port: 65536", "ret_port: must be at most 65535"},
		{RoleMaster, "ret_port: 1.5", "ret_port: expected a whole number"},
		{RoleMaster, "ret_port: yes", "ret_port: expected a number, not True"},
		{RoleMaster, "max_minions: 99999999999999999999", "max_minions: 99999999999999999999 is too large"},
		{RoleMaster, "auto_accept: 'False'", "auto_accept: expected True or False, without quotes"},
		{RoleMaster, "timeout: -1", "timeout: must be at least 0"},
		{RoleMaster, "timeout: .inf", "timeout: expected a number"},
		{RoleMaster, "timeout: 1.0e+30", "timeout: 1e+30 is too large"},
		{RoleMaster, "transport: ws", "transport: expected one of zeromq, tcp"},
		{RoleMaster, "peer: [a]", "peer: expected a mapping, not a list"},
		{RoleMaster, "pki_dir: ''", "pki_dir: expected a path"},
		{RoleMaster, "pki_dir: sdb://a/b", "pki_dir: sdb:// values are not implemented"},
		{RoleMaster, "publisher_acl_blacklist: {user: [a]}", "publisher_acl_blacklist: expected users or modules"},
		{RoleMaster, "request_buffer_size: 5", "request_buffer_size: must be at least max_request_size"},
		{RoleMaster, "id: ../up", `id: "../up" cannot be an id`},
		{RoleMaster, "include: {a: b}", "include: expected a list"},
		{RoleMinion, "disable_modules: [a, [b]]", "disable_modules: item 2: expected text"},
		{RoleMinion, "master: 'a:b'", `master: "a:b": expected host or host:port`},
		{RoleMinion, "master: a, b", `master: "a, b": expected host or host:port; give several`},
	} {
		dir := write(t, string(c.role), "id: x", string(c.role)+".d/a.conf", "# first\n"+c.src)
		_, err := loadRole(c.role, dir, nil)
		wantError(t, err, fmt.Sprintf("%s/%s.d/a.conf:2: %s", dir, c.role, c.want))
	}
}

func TestBadFilesAreRefused(t *testing.T) {
	for want, files := range map[string][]string{
		"a.conf: line 2":           {"master.d/a.conf", "a: 1\na: 2"},
		"holds one str":            {"master", "ret_port=7"},
		"files include each other": {"master", "include: a", "a", "include: b", "b", "include: ./a"},
		"is not a regular file":    {"master.d/a.conf/x", ""},
		"is larger than 16 MiB":    {"master", strings.Repeat("#", maxFileSize+1)},
		"more than 10000 files":    {"master", "include: [" + strings.Repeat("a,", maxFiles) + "]", "a", ""},
	} {
		_, err := LoadMaster(write(t, files...), named())
		wantError(t, err, want)
	}
}

func TestMasterAddresses(t *testing.T) {
	m, err := LoadMinion(write(t, "minion", `{master_port: 9, master: [a, "b:1", "::1", "[::1]", "[::1]:2"]}`), named())
	must(t, err)
	equal(t, "masters", fmt.Sprint(m.Masters), "[a:9 b:1 [::1]:9 [::1]:2]")
}

func TestTotalsGrowWithTheirParts(t *testing.T) {
	m, err := LoadMaster(write(t, "master", "ipc_write_buffer: 200000000"), named())
	must(t, err)
	equal(t, "total", m.IPCTotalWriteBuffer, 200000000)
}

func TestPubkeySignatureOfEitherRelease(t *testing.T) {
	for _, name := range []string{"test_pubkey_signature", "master_pubkey_signature"} {
		dir := write(t, name, "")
		m, err := LoadMaster(dir, value.NewMap("id", "test", "pki_dir", dir))
		must(t, err)
		equal(t, "file", m.MasterPubkeySignature, name)
	}
}

func FuzzLoad(f *testing.F) {
	for _, name := range []string{"layered/master", "layered/minion", "paths/master"} {
		src, err := os.ReadFile("testdata/sites/" + name)
		must(f, err)
		f.Add(strings.ReplaceAll(string(src), "include", "other"))
	}
	f.Add("transport: tcp\nssl: {verify_locations: [a, {capath: b}]}\nmaster: ['[::1]:2']\n1: &a [*a]")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, src string) {
		if conf, _, _ := parse([]byte(strings.TrimPrefix(src, "\ufeff"))); conf.Has("include") || conf.Has("default_include") {
			return // these could name any file on the host
		}
		for _, role := range []Role{RoleMaster, RoleMinion} {
			path := filepath.Join(dir, string(role))
			must(t, os.WriteFile(path, []byte(src), 0o644))
			c, err := loadRole(role, dir, value.NewMap("id", "test", "root_dir", dir))
			if err == nil && (!filepath.IsAbs(c.PKIDir) || c.IPCWriteBuffer < 1 || c.Opts.Text("id") != c.ID) {
				t.Errorf("loaded nonsense: %+v", c)
			}
		}
	})
}
