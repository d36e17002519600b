//go:build conformance

package mysql

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/state/statetest"
)

// startServer returns a host whose options lead to a new MariaDB, on a socket alone.
func startServer(t *testing.T) (h *statetest.Host, client func(sql string) string) {
	dir := t.TempDir()
	socket := dir + "/socket"
	options := []string{"--no-defaults", "--user=root", "--datadir=" + dir + "/data", "--tmpdir=" + dir, "--innodb-log-file-size=4M"}
	if out, err := exec.CommandContext(t.Context(), "mariadb-install-db", append(options, "--skip-test-db", "--auth-root-authentication-method=normal")...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	server := exec.CommandContext(t.Context(), "/usr/sbin/mariadbd", append(options, "--skip-networking", "--socket="+socket, "--sql-mode=ANSI,NO_BACKSLASH_ESCAPES")...)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	ask := func(sql string) ([]byte, error) {
		return exec.CommandContext(ctx, "mariadb", "--no-defaults", "-BNr", "-uroot", "-S", socket, "-e", sql).CombinedOutput()
	}
	for out, err := ask("DO 1"); err != nil; out, err = ask("DO 1") {
		select {
		case <-ctx.Done():
			t.Fatalf("%v: %s", err, out)
		case <-time.After(50 * time.Millisecond):
		}
	}
	h = statetest.New(t, nil, States())
	h.Pillar.Set("mysql.unix_socket", socket)
	h.Pillar.Set("mysql.user", "root")
	return h, func(sql string) string {
		out, err := ask(sql)
		if err != nil {
			t.Fatalf("%s: %v: %s", sql, err, out)
		}
		return string(out)
	}
}

func TestMySQLStatesAgainstAServer(t *testing.T) {
	h, client := startServer(t)
	want := func(outcome state.Outcome, fun, args, comment string) {
		t.Helper()
		if r := h.Apply(fun, args); r.Outcome != outcome || !strings.Contains(r.Comment, comment) || r.Changes.Len() > 0 {
			t.Errorf("%s %s: %v", fun, args, r.Fields(nil))
		}
	}

	odd := fmt.Sprintf("%q", "é`'; \\q\n\\! touch x \t--")
	h.Converge("mysql_database.present", "{name: "+odd+", character_set: utf8, collate: utf8_bin}")
	h.Converge("mysql_user.present", "{name: "+odd+", password: "+odd+"}")
	h.Converge("mysql_grants.present", "{name: g, grant: select, database: '*.*', grant_option: true, user: "+odd+"}")
	want(state.Succeeded, "mysql_database.absent", "{name: none, connection_user: "+odd+", connection_pass: "+odd+"}", "is not present")
	h.Converge("mysql_user.absent", "{name: "+odd+"}")
	h.Converge("mysql_database.present", "{name: "+odd+", character_set: utf8mb4}")
	h.Converge("mysql_database.absent", "{name: "+odd+"}")

	h.Converge("mysql_database.present", "{name: my_db}")
	client("CREATE TABLE my_db.t (a int, b int)")
	for _, way := range []string{"allow_passwordless: true", "password: one", "unix_socket: true", "password_hash: '*2470C0C06DEE42FD1618BB99005ADCA2EC9D1E19'"} {
		h.Converge("mysql_user.present", "{name: app, "+way+"}")
	}
	want(state.Succeeded, "mysql_user.present", "{name: app, password: password}", "with the desired password")
	for _, grant := range []string{
		"present grant: all, database: my_db.*, grant_option: true",
		"present grant: 'select, Insert,delete', database: my_db.*, revoke_first: true",
		"absent grant: 'insert, update', database: my_db.*",
		"present grant: 'select (a, `B`), update (a)', database: my_db.t",
		"absent grant: update, database: my_db.t",
		"present grant: select, database: '`my_%`.*', escape: false",
		"absent grant: all, database: my_%.*, escape: false",
		"present grant: ALL PRIVILEGES, database: '*.*'",
		"absent grant: all, database: '*.*'",
		"present grant: replication client, database: '*.*', ssl_option: [SSL: true]",
	} {
		fun, args, _ := strings.Cut(grant, " ")
		h.Converge("mysql_grants."+fun, "{name: g, user: app, "+args+"}")
	}
	grants := strings.NewReplacer(`"`, "", "`", "").Replace(client("SHOW GRANTS FOR app@localhost; SHOW CREATE USER app@localhost"))
	for _, part := range []string{"GRANT SELECT, DELETE ON my\\_db.* TO app@localhost\n", "REQUIRE SSL"} {
		if !strings.Contains(grants, part) || strings.Contains(grants, "UPDATE") || strings.Contains(grants, "ALL PRIV") || strings.Contains(grants, "%") {
			t.Errorf("wanted %q, and the grants are:\n%s", part, grants)
		}
	}

	// A second spelling of the name would hide the first.
	client("CREATE USER old@localhost; GRANT SELECT, INSERT ON my_db.* TO old@localhost")
	want(state.Succeeded, "mysql_grants.present", "{name: g, user: old, grant: select, database: my_db.*}", "already present")
	h.Converge("mysql_grants.present", "{name: g, user: old, grant: update, database: my_db.*}")
	h.Converge("mysql_grants.absent", "{name: g, user: old, grant: insert, database: my_db.*}")
	if got := client("SELECT db, select_priv, insert_priv, update_priv FROM mysql.db WHERE user = 'old'"); got != "my_db\tY\tN\tY\n" {
		t.Errorf("a grant made by hand became %q", got)
	}

	want(state.Failed, "mysql_grants.present", "{name: g, user: nobody, grant: select, database: '*.*'}", "there is no user nobody@localhost")
	want(state.Failed, "mysql_grants.present", "{name: g, user: app, grant: 'all; drop database my_db', database: '*.*'}", "Invalid grant")
	want(state.Failed, "mysql_grants.present", "{name: g, user: app, grant: fly, database: '*.*'}", "ERROR ")
	want(state.Failed, "mysql_user.present", "{name: app}", "must be specified")
	want(state.Failed, "mysql_database.absent", "{name: mysql}", "never removed")
	if r := h.Apply("mysql_user.present", "{name: new, password: hunter2, auth_plugin: absent}"); r.Outcome != state.Failed || strings.Contains(r.Comment, "hunter2") {
		t.Errorf("with a missing plugin: %v", r.Fields(nil))
	}
	h.Converge("mysql_user.present", "{name: root, password: first}")
	want(state.Failed, "mysql_user.absent", "{name: app}", "Access denied")
	h.Write(h.Dir+"/my.cnf", fmt.Sprintf("[client]\nuser=root\npassword=first\nsocket=%s\n", h.Pillar.Get("mysql.unix_socket")))
	h.Converge("mysql_user.absent", "{name: app, connection_default_file: $DIR/my.cnf}")
}
