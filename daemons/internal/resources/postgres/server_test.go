//go:build conformance

package postgres

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/state/statetest"
)

// startServer returns a host whose options lead to a new server, on a socket
// alone. Every role but postgres needs its password.
func startServer(t *testing.T) (h *statetest.Host, psql func(sql string) string) {
	bins, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	dir, err := os.MkdirTemp("", "postgres")
	if len(bins) == 0 || err != nil {
		t.Fatal("no PostgreSQL, or no folder for it:", err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	shell := func(script string, args ...string) string {
		cmd := exec.Command("setpriv", append([]string{"--reuid=postgres", "--regid=postgres", "--init-groups", "sh", "-ec", script, "sh"}, args...)...)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + bins[0] + ":/usr/bin:/bin", "PGDATA=" + dir + "/data", "PGHOST=" + dir}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v: %s", script, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	if err := os.Chmod(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	shell(`initdb -N -E UTF8 --locale=C; printf 'local all postgres peer\nlocal all all md5\n' >data/pg_hba.conf
		pg_ctl -w -l log start -o "-F -k $PGHOST -c listen_addresses= -c standard_conforming_strings=off"`)
	t.Cleanup(func() { shell("pg_ctl -w -m immediate stop") })
	h = statetest.New(t, nil, States())
	h.Pillar.Set("postgres.host", dir)
	h.Pillar.Set("postgres.port", 5432)
	return h, func(sql string) string { return shell(`psql -XAtq -c "$1"`, sql) }
}

func TestPostgresStatesAgainstAServer(t *testing.T) {
	h, psql := startServer(t)
	wantFailure := func(fun, args, want string) {
		t.Helper()
		if r := h.Apply(fun, args); r.Outcome != state.Failed || !strings.Contains(r.Comment, want) {
			t.Errorf("%s %s: %v", fun, args, r.Fields(nil))
		}
	}

	odd := fmt.Sprintf("%q", "é\"'; \\q\n\\! touch x :a host=b --")
	h.Converge("postgres_group.present", "{name: "+odd+"}")
	h.Converge("postgres_database.present", "{name: "+odd+", owner: "+odd+", encoding: utf-8}")
	h.Converge("postgres_schema.present", "{name: "+odd+", dbname: "+odd+"}")
	h.Converge("postgres_privileges.present", "{name: public, object_name: "+odd+", object_type: schema, privileges: [all], maintenance_db: "+odd+"}")
	h.Converge("postgres_database.absent", "{name: "+odd+"}")
	h.Converge("postgres_group.absent", "{name: "+odd+"}")
	wantFailure("postgres_user.present", `{name: "a\0b"}`, "NUL")

	for _, method := range []string{"md5", "scram-sha-256"} {
		h.Converge("postgres_user.present", `{name: app, password: "it's\\ ﬁné", encrypted: `+method+"}")
		if r := h.Apply("postgres_schema.present", `{name: public, dbname: postgres, db_user: app, db_password: "it's\\ ﬁné"}`); r.Outcome != state.Succeeded {
			t.Errorf("cannot log in with %s: %s", method, r.Comment)
		}
	}
	if r := h.Apply("postgres_user.present", `{name: app, password: "it's\\ ﬁné"}`); r.Changes.Len() > 0 {
		t.Error("a right SCRAM verifier was replaced by md5")
	}
	wantFailure("postgres_schema.present", "{name: public, dbname: postgres, db_user: app, db_password: wrong}", "password authentication failed")
	wantFailure("postgres_user.present", "{name: half, groups: [absent]}", `role "absent" does not exist`)
	if made := psql("SELECT count(*) FROM pg_roles WHERE rolname = 'half'"); made != "0" {
		t.Error("a failed state left its role")
	}

	psql("CREATE TABLE a(); CREATE TABLE b(); CREATE FUNCTION f(int) RETURNS int LANGUAGE sql AS 'SELECT 1'; CREATE ROLE other")
	h.Converge("postgres_privileges.present", "{name: app, object_name: ALL, object_type: table, privileges: [SELECT]}")
	h.Converge("postgres_privileges.present", "{name: app, object_name: a, object_type: table, privileges: [SELECT], grant_option: true}")
	h.Converge("postgres_privileges.present", "{name: app, object_name: f(integer), object_type: function, privileges: [EXECUTE]}")
	h.Converge("postgres_privileges.absent", "{name: app, object_name: b, object_type: table, privileges: [ALL]}")
	if got := psql("SELECT has_table_privilege('app', 'a', 'SELECT WITH GRANT OPTION'), has_table_privilege('app', 'b', 'SELECT')"); got != "t|f" {
		t.Errorf("the privileges are %s", got)
	}
	h.Converge("postgres_privileges.present", "{name: PUBLIC, object_name: b, object_type: table, privileges: [SELECT]}")
	h.Converge("postgres_privileges.absent", "{name: PUBLIC, object_name: b, object_type: table, privileges: [SELECT]}")
	wantFailure("postgres_privileges.present", "{name: app, object_name: ALL, prepend: typo, object_type: table, privileges: [SELECT]}", `schema "typo" does not exist`)
	psql("SET ROLE app; GRANT SELECT ON a TO other")
	wantFailure("postgres_privileges.absent", "{name: other, object_name: a, object_type: table, privileges: [SELECT]}", "granted by another role")
	wantFailure("postgres_privileges.present", "{name: app, object_name: a, object_type: table, privileges: ['SELECT ON b TO other --']}", "Invalid privilege")
	wantFailure("postgres_privileges.present", "{name: app, object_name: c, object_type: table, privileges: [SELECT]}", "there is no table c")

	h.Pillar.Set("postgres.host", h.Dir)
	wantFailure("postgres_user.absent", "{name: app}", "connection to server")
	if r := h.Test("postgres_user.present", "{name: app}"); r.Outcome != state.Pending {
		t.Errorf("a test run without the server: %v", r.Fields(nil))
	}
}
