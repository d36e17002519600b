package eauth

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/core/pool"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) {
	if os.Args[0] == PAMProgram {
		os.Exit(PAMMain(os.Stdin, os.Stdout, os.Stderr))
	}
	leakcheck.Main(m)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func write(t testing.TB, dir, name, content string) string {
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func settings(t testing.TB, text string) *config.Master {
	dir := t.TempDir()
	write(t, dir, "master", "id: m\nroot_dir: "+dir+"\n"+text)
	return must(config.LoadMaster(dir, nil))
}

func open(t testing.TB, text string) (*Logins, error) {
	return NewLogins(settings(t, text), func(name string, workers int) *pool.Pool {
		p := pool.New(pool.Config{Name: name, Workers: workers, Queue: backendQueue})
		t.Cleanup(p.Close)
		return p
	})
}

func replace(l *Logins, name string, check checker) {
	b := l.backends[name]
	b.check = check
	l.backends[name] = b
}

func want(t *testing.T, got any, spelling string) {
	t.Helper()
	if text := value.Repr(value.Of(got)); text != spelling {
		t.Errorf("got %s, want %s", text, spelling)
	}
}

func TestPasswordFiles(t *testing.T) {
	for options, c := range map[string]struct{ content, users string }{
		"": {"\nodd\nann:pw\n", "ann"},
		"^hashtype: sha256, ^field_separator: '|', ^username_field: 3, ^password_field: 1": {"30c952fab122c3f9759f02a6d95c3758b246b4fee239957b2d4fee46e26170c4|x|ann\n", "ann"},
		"^filetype: htdigest, ^realm: r": {"ann:other:0\nann:r:809e93d8cd37aa603c2d213ae88f08bd\n", "ann"},
		"^filetype: htpasswd": {"plain:pw\napr:$apr1$fRDSK1F1$3N8IyrM3bzIq1imwUd8Db1\nsha:{SHA}GpHWL3ymc5liWkNopqtdSjuqYHM=\n" +
			"sha512:$6$jHP182lIyRNHu8h7$Upr.EJwAqMAI2AEZnczJYsZjXViX7SwbkPGIeneZx88PhM1K/u/wm8AN2P2trm1htF.9TLiUAjzSiXskaJSmK0\n" +
			"bcrypt:$2y$04$abcdefghijklmnopqrstuuyvPXIbu7xe6/CED2DzX8z6Si09MlzlW\n", "apr sha sha512 bcrypt"},
	} {
		l := must(open(t, fmt.Sprintf("external_auth: {file: {^filename: %s, %s}}", write(t, t.TempDir(), "users", c.content), options)))
		for name := range strings.FieldsSeq(c.users) {
			if _, err := l.try(t.Context(), Credentials{"file", name, "pw"}); err != nil {
				t.Errorf("%s: %s: %v", options, name, err)
			}
			for _, bad := range []Credentials{{"file", name, "p"}, {"file", name, ""}, {"file", "nobody", "pw"}, {"file", "plain", "pw"}, {"pam", name, "pw"}} {
				if _, err := l.try(t.Context(), bad); err == nil {
					t.Errorf("%s: %v passed", options, bad)
				}
			}
		}
	}
}

func TestUnusableSettingsAreRefused(t *testing.T) {
	for text, cause := range map[string]string{
		"{file: {}}":                                                "^filename",
		"{file: {^filename: f, ^hashtyp: md5}}":                     "^hashtyp",
		"{file: {^filename: f, ^hashtype: crc}}":                    "^hashtype",
		"{file: {^filename: f, ^password_field: 1}}":                "different",
		"{file: {^filename: f, ^filetype: htdigest}}":               "^realm",
		"{rest: {^url: 'file:///x'}}":                               "^url",
		"{ldap: {}}\nauth.ldap.binddn: cn=one":                      "binddn must hold",
		"{ldap: {}}\nauth.ldap.bindpw: x":                           "filter must hold",
		"{ldap: {}}\nauth.ldap.tls: true\nauth.ldap.starttls: true": "starttls",
	} {
		if _, err := open(t, "external_auth: "+text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", text, err)
		}
	}
	if settings(t, "eauth_acl_module: django").Refusal() == nil {
		t.Error("eauth_acl_module is accepted")
	}
}

func TestGrantsAndPerms(t *testing.T) {
	const table = "external_auth: {rest: {^url: u, ann: [z, {t: [f]}, a], 'b*': [glob], ops%: [a, group], '*': [any]}}\n"
	for _, c := range []struct {
		more          string
		login         []any
		grants, perms string
	}{
		{"", []any{"name", "ann", "groups", []string{"ops"}}, "['z', {'t': ['f']}, 'a', 'a', 'group']", "['a', 'any', 'group', 'z', {'t': ['f']}]"},
		{"", []any{"name", "bob"}, "['glob']", "['any']"},
		{"permissive_acl: true", []any{"name", "bob"}, "['glob', 'any']", "['any']"},
		{"", []any{"name", "a.*"}, "['any']", "['any']"},
		{"", []any{"name", "ops%"}, "['any']", "['any']"},
		{"", []any{"name", "cy", "auth_list", []string{"own"}}, "['own']", "['own']"},
		{"keep_acl_in_token: true", []any{"name", "cy", "expire", 1, "auth_list", []string{"own"}}, "['own']", "['own']"},
		{"", []any{"name", "cy", "expire", 1, "auth_list", []string{"own"}}, "['any']", "['own']"},
	} {
		cfg, login := settings(t, table+c.more), value.NewMap(append(c.login, "eauth", "rest")...)
		for range 2 {
			want(t, []any(Grants(cfg, login)), c.grants)
			want(t, Perms(cfg, login), c.perms)
		}
	}
}

func TestRESTService(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch name := r.PostFormValue("username"); {
		case r.URL.Path == "/moved":
			fmt.Fprint(w, "[]")
		case r.PostFormValue("password") != "a&b=c":
			http.Error(w, "[]", http.StatusUnauthorized)
		case name == "moved":
			http.Redirect(w, r, "/moved", http.StatusTemporaryRedirect)
		default:
			fmt.Fprint(w, map[string]string{"ann": `["@jobs"]`, "bob": "null", "no": "false", "page": "<html>"}[name])
		}
	}))
	defer server.Close()
	l := must(open(t, "external_auth: {rest: {^url: '"+server.URL+"', ann: [test.ping]}}"))
	want(t, must(l.Check(t.Context(), Credentials{"rest", "ann", "a&b=c"})), "{'name': 'ann', 'eauth': 'rest', 'auth_list': ['test.ping', '@jobs']}")
	want(t, must(l.Check(t.Context(), Credentials{"rest", "bob", "a&b=c"})), "{'name': 'bob', 'eauth': 'rest'}")
	for name, password := range map[string]string{"ann": "a", "no": "a&b=c", "page": "a&b=c", "moved": "a&b=c"} {
		if _, err := l.try(t.Context(), Credentials{"rest", name, password}); !errors.Is(err, errDenied) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestPAMChecksPasswordAndAccount(t *testing.T) {
	dir, self := t.TempDir(), must(user.Current())
	auth := "auth required pam_exec.so quiet expose_authtok /bin/sh " + write(t, dir, "check", `test "$(tr -d '\000')" = pw`) + "\n"
	write(t, dir, "open", auth+"account required pam_permit.so\n")
	write(t, dir, "expired", auth+"account required pam_deny.so\n")
	write(t, dir, "slow", "auth required pam_exec.so /bin/sleep 60\n")

	found, err := newPAM("open", dir)(t.Context(), self.Username, "pw")
	if err != nil || !slices.Contains(found.groups, must(user.LookupGroupId(self.Gid)).Name) {
		t.Errorf("got %v, %v", found, err)
	}
	for service, password := range map[string]string{"open": "wrong", "expired": "pw"} {
		if _, err := newPAM(service, dir)(t.Context(), self.Username, password); !errors.Is(err, errDenied) {
			t.Errorf("%s: got %v", service, err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := newPAM("slow", dir)(ctx, self.Username, "pw"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("slow: got %v", err)
	}
}

func TestSilentDirectoryIsGivenUpOn(t *testing.T) {
	silent := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer silent.Close()
	for _, more := range []string{"", "auth.ldap.starttls: true"} {
		l := must(open(t, fmt.Sprintf("external_auth: {ldap: {}}\nauth.ldap.binddn: 'uid={{username}}'\nauth.ldap.uri: ldap://%s\n%s", silent.Addr(), more)))
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if _, err := l.Check(ctx, Credentials{"ldap", "ann", "pw"}); err == nil {
			t.Error("the login passed")
		}
		cancel()
	}
}

func TestFailuresSlowOnlyTheirAccount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := must(open(t, "external_auth: {sharedsecret: {}}"))
		var tried atomic.Int64
		replace(l, "sharedsecret", func(ctx context.Context, user, password string) (account, error) {
			tried.Add(1)
			return sharedSecret("pw")(ctx, user, password)
		})
		took := func(user, password string) (time.Duration, error) {
			start := time.Now()
			_, err := l.Check(t.Context(), Credentials{"sharedsecret", user, password})
			return time.Since(start), err
		}
		var times []any
		for range 11 {
			d, _ := took("ann", "wrong")
			times = append(times, d.Milliseconds())
		}
		want(t, times, "[250, 250, 250, 250, 250, 250, 250, 1000, 2000, 4000, 4000]")

		tried.Store(0)
		var burst sync.WaitGroup
		for range 100 {
			burst.Go(func() { _, _ = took("ANN ", "wrong") })
		}
		synctest.Wait()
		if d, err := took("bob", "pw"); d != 0 || err != nil || l.backends["sharedsecret"].workers.Stats().Queued > 0 {
			t.Errorf("another account took %v: %v", d, err)
		}
		burst.Wait()
		want(t, tried.Load(), "3") // two guesses, and bob

		for _, wait := range []time.Duration{longestGap, 0} {
			if d, err := took("ann", "pw"); d != wait || err != nil {
				t.Errorf("the right password took %v: %v", d, err)
			}
		}
		for i := range throttledAccounts + 10 {
			l.throttle.record(throttleKey(Credentials{User: fmt.Sprint(i)}), false, time.Now())
		}
		size, _ := l.throttle.accounts.Size()
		want(t, size, "16384")
	})
}

func TestStuckBackendIsBoundedAndAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := must(open(t, "sharedsecret: pw\nexternal_auth: {sharedsecret: {}, pam: {}}"))
		replace(l, "pam", func(ctx context.Context, _, _ string) (account, error) {
			<-ctx.Done()
			return account{}, ctx.Err()
		})
		var stuck sync.WaitGroup
		defer stuck.Wait()
		for range backendWorkers + backendQueue {
			stuck.Go(func() { _, _ = l.Check(t.Context(), Credentials{"pam", "ann", "pw"}) })
		}
		synctest.Wait()
		start := time.Now()
		_, full := l.Check(t.Context(), Credentials{"pam", "bob", "pw"})
		_, other := l.Check(t.Context(), Credentials{"sharedsecret", "bob", "pw"})
		if !errors.Is(full, ErrBusy) || other != nil || time.Since(start) != 0 {
			t.Errorf("got %v and %v after %v", full, other, time.Since(start))
		}
	})
}
