package mysql

import "testing"

func TestPrivilegesStayPrivileges(t *testing.T) {
	for text, want := range map[string]string{
		"all": "ALL PRIVILEGES", "select (a, `b,)`),  lock  tables": "SELECT (`a`), SELECT (`b,)`), LOCK TABLES", "binlog monitor": "REPLICATION CLIENT",
		"": "", "select; drop": "", "select (a": "", "select,,insert": "", "all on t to me": "", "select -- x": "",
	} {
		if got, err := parsePrivileges(text); got.String() != want || (err != nil) != (want == "") {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}
