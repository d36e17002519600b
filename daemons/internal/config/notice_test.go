package config

import (
	"log/slog"
	"os"
	"strings"
	"testing"
)

func TestNothingIsIgnoredInSilence(t *testing.T) {
	for _, c := range []struct {
		role  Role
		src   string
		level slog.Level
		want  string
	}{
		{RoleMaster, "worker_pools_enabled: False", slog.LevelInfo, "only tunes Python"},
		{RoleMaster, "winrepo_branch: main", slog.LevelWarn, "is not implemented in the master"},
		{RoleMaster, "winrepo_branch: master", 0, ""},
		{RoleMaster, "winrepo_fallback:", 0, ""},
		{RoleMaster, "fips_mode: True", slog.LevelError, "less safe"},
		{RoleMaster, "fips_mode: False", 0, ""},
		{RoleMaster, "sudo_user: x", slog.LevelWarn, "is not implemented"},
		{RoleMinion, "sudo_user: x", slog.LevelError, "less safe"},
		{RoleMinion, "mine_functions: {test.ping: []}", 0, ""},
		{RoleMinion, "backup_mode: minion", 0, ""},
		{RoleMaster, "rack: 7", slog.LevelDebug, "site's own data"},
		{RoleMaster, "7: rack", slog.LevelDebug, "site's own data"},
		{RoleMaster, "secret: sdb://a/b", slog.LevelWarn, "sdb://"},
		{RoleMaster, "auto_acept: True", slog.LevelWarn, "did you mean auto_accept?"},
		{RoleMaster, "Auto-Accept: True", slog.LevelWarn, "did you mean auto_accept?"},
		{RoleMinion, "mastre: a", slog.LevelWarn, "did you mean master?"},
		{RoleMaster, "ret_port:", slog.LevelWarn, "its default of 4506 applies"},
		{RoleMaster, "include: none/*", slog.LevelWarn, "matches no files"},
		{RoleMaster, "ssl: {certfile: a}", slog.LevelWarn, "unless transport is tcp"},
		{RoleMaster, "ssl: {ciphers: HIGH}\ntransport: tcp", slog.LevelError, "ciphers is not implemented"},
	} {
		dir := write(t, string(c.role), "\n"+c.src)
		conf, err := loadRole(c.role, dir, named())
		must(t, err)
		equal(t, c.src+": refused", conf.Refusal() != nil, c.level == slog.LevelError)
		if c.want == "" {
			equal(t, c.src, conf.Notices, nil)
			continue
		}
		setting, _, _ := strings.Cut(c.src, ":")
		if len(conf.Notices) != 1 {
			t.Errorf("%s: got %v", c.src, conf.Notices)
		} else if n := conf.Notices[0]; n.Level != c.level || !strings.Contains(n.Message, c.want) ||
			!strings.HasPrefix(n.String(), dir+"/"+string(c.role)+":2: "+setting+": ") {
			t.Errorf("%s: got %v %v", c.src, n.Level, n)
		}
	}
}

func TestAFieldLiftsItsNoticeAndArmsItsGuards(t *testing.T) {
	type Subversion struct {
		Remotes []string `salt:"svnfs_remotes"`
	}
	var with struct {
		Common
		Subversion
	}
	var without struct{ Common }
	dir := write(t, "master", "svnfs_remotes: [a]\nsvnfs_saltenv_blacklist: [b]")
	must(t, load(RoleMaster, dir, named(), &without, &without.Common))
	must(t, load(RoleMaster, dir, named(), &with, &with.Common))
	equal(t, "notices", []int{len(without.Notices), len(with.Notices)}, []int{2, 1})
	must(t, without.Refusal())
	wantError(t, with.Refusal(), "svnfs_saltenv_blacklist")
	equal(t, "field", with.Remotes, []string{"a"})
}

func TestBrokenScheduleFileIsSkipped(t *testing.T) {
	m, err := LoadMinion(write(t, "minion", "", "minion.d/_schedule.conf", "a: ["), named())
	must(t, err)
	if len(m.Notices) != 1 || m.Notices[0].Level != slog.LevelWarn {
		t.Errorf("got %v", m.Notices)
	}
}

func TestUnreadableFileStopsADaemon(t *testing.T) {
	dir := write(t, "master", "ret_port: 7")
	must(t, os.Chmod(dir+"/master", 0))
	m, err := LoadMaster(dir, named())
	must(t, err)
	if m.RetPort != 7 { // root reads it all the same
		wantError(t, m.Refusal(), "may not read")
	}
}

func TestSchemaIsSound(t *testing.T) {
	for _, s := range saltRows() {
		_, guarded := saltSettings()[s.guards]
		if s.class != classPython && s.class != classGuard && s.class != "feature" || s.guards != "" && !guarded {
			t.Errorf("known.tsv: bad class in %v", s)
		}
	}
	for _, target := range []any{new(Master), new(Minion)} {
		seen := map[string]bool{}
		for f := range fieldsOf(sectionsOf(target)) {
			if seen[f.name] || !strings.HasSuffix(f.tag.Get("doc"), ".") {
				t.Errorf("%T: %s has two fields, or no sentence in its doc tag", target, f.name)
			}
			seen[f.name] = true
		}
	}
}
