package python

import (
	"strings"
	"testing"
)

func TestVersionOrder(t *testing.T) {
	ascending := strings.Fields("0.9 1.0.dev2 1.0a1.dev1 1.0a1 1.0-beta.2 1.0b10 1.0c1 1.0rc2.post1 v1.0 1.0.post1.dev1 1.0-1 1.0.1 1.10 " +
		"1.99999999999999999999999 1!0.1")
	for i := 1; i < len(ascending); i++ {
		a, _ := parseVersion(ascending[i-1])
		if b, ok := parseVersion(ascending[i]); !ok || a.compare(b) >= 0 {
			t.Errorf("%s is not before %s", ascending[i-1], ascending[i])
		}
	}
}

func TestRequirements(t *testing.T) {
	for _, c := range []struct{ text, name, admitted, refused string }{
		{"Zope.Interface_x", "zope-interface-x", "1 2rc1 odd", ""},
		{"a[x, y] >= 1.2, <2", "a", "1.2 1.10", "1.1 2.0 2.0rc1 odd"},
		{"a>1;!=1.5", "a", "1.0.1", "1.0 1.0.post1 1.0+cpu 1.5.0"},
		{"a (~=1.4.2) ; os_name == 'posix'", "a", "1.4.2 1.4.9", "1.5 1.4.1 1!1.4.2"},
		{"a==1.0.*", "a", "1 1.0.7", "1.1 1.01"},
		{"a==1.0", "a", "1 1.0.0+cpu", "1.0.post1"},
		{"a==1.0+cpu", "a", "1.0+CPU", "1.0"},
		{"a===odd", "a", "odd", "1"},
		{"a @ https://localhost/b.zip", "a", "1", ""},
		{"git+ssh://git@localhost/b.git@v1#egg=A_b", "a-b", "1", ""},
		{"/w/a_b-1.0-py3-none-any.whl", "a-b", "1.0", "1.1"},
		{"git+https://localhost/b.git", "", "", ""},
		{"a-1.0.tar.gz", "", "", ""},
	} {
		r, err := parseRequirement(c.text)
		if err != nil || r.name != c.name {
			t.Errorf("%s: name %q, error %v", c.text, r.name, err)
		}
		for want, versions := range map[bool]string{true: c.admitted, false: c.refused} {
			for v := range strings.FieldsSeq(versions) {
				if r.admits(v) != want {
					t.Errorf("%s admits %s: want %v", c.text, v, want)
				}
			}
		}
	}
	for _, text := range []string{"", "--user", "a=1", "a b", "a>", "a\n--user"} {
		if _, err := parseRequirement(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
