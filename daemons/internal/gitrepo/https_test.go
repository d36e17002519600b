package gitrepo

import (
	"context"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/brine/brine/daemons/internal/gitrepo/gittest"
)

const testPassword = `hunter2 $(x) '"\%s@`

// backend serves a repository to the user "me". It repeats a wrong password in
// its refusal, as a careless server might.
func backend(o *gittest.Origin) http.HandlerFunc {
	git := &cgi.Handler{
		Path: must(exec.LookPath("git")), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + o.Dir, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1"},
	}
	return func(w http.ResponseWriter, r *http.Request) {
		switch user, password, ok := r.BasicAuth(); {
		case !ok:
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
		case user != "me" || password != testPassword:
			http.Error(w, "wrong password: "+password, http.StatusForbidden)
		default:
			git.ServeHTTP(w, r)
		}
	}
}

func serve(t *testing.T, handler http.HandlerFunc, start func(*httptest.Server)) *httptest.Server {
	s := httptest.NewUnstartedServer(handler)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	start(s)
	t.Cleanup(s.Close)
	return s
}

func TestHTTPS(t *testing.T) {
	o, site := gittest.New(t, "f", "one"), t.TempDir()
	s := serve(t, backend(o), (*httptest.Server).StartTLS)
	url, commands := s.URL+"/.git", spy(t)
	gittest.Write(t, site, "config", "[credential]\nhelper = store --file="+site+"/stored\n",
		"ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})))
	t.Setenv("GIT_CONFIG_GLOBAL", site+"/config")

	_, err := open(t.TempDir(), url, "user", "me", "password", testPassword).Update(t.Context())
	wantError(t, err, "certificate")
	update(t, open(t.TempDir(), url, "user", "me", "password", testPassword, "ssl_verify", false), true)

	t.Setenv("GIT_SSL_CAINFO", site+"/ca.pem")
	r := open(t.TempDir(), strings.Replace(url, "//", "//me:hunter2%20$(x)%20'%22%5C%25s%40@", 1))
	update(t, r, true)
	wantContent(t, r, "master", "f", "one")
	if found, _ := exec.Command("grep", "-rl", "hunter2", r.Dir(), site).Output(); len(found) > 0 {
		t.Errorf("the password is stored in %s", found)
	}
	_, err = open(t.TempDir(), url).Update(t.Context())
	wantError(t, err, "terminal prompts disabled")
	_, err = open(t.TempDir(), url, "user", "me", "password", "hunter2-old").Update(t.Context())
	wantError(t, err, "wrong password: ***")
	if strings.Contains(commands(), "hunter2") || !strings.Contains(commands(), "fetch") {
		t.Errorf("the command lines were:\n%s", commands())
	}
}

func TestPasswordDoesNotFollowARedirect(t *testing.T) {
	var asked, leaked atomic.Bool
	o := gittest.New(t, "f", "one")
	other := serve(t, func(w http.ResponseWriter, r *http.Request) {
		asked.Store(true)
		leaked.CompareAndSwap(false, r.Header.Get("Authorization") != "")
		backend(o)(w, r)
	}, (*httptest.Server).Start)
	first := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, other.URL+r.RequestURI, http.StatusFound)
	}, (*httptest.Server).Start)
	login := []any{"user", "me", "password", testPassword, "insecure_auth", true}
	if _, err := open(t.TempDir(), first.URL+"/.git", login...).Update(t.Context()); err == nil || !asked.Load() || leaked.Load() {
		t.Errorf("error: %v; redirected: %v; password sent on: %v", err, asked.Load(), leaked.Load())
	}
	update(t, open(t.TempDir(), other.URL+"/.git", login...), true)
}

func TestProxy(t *testing.T) {
	t.Setenv("no_proxy", "")
	t.Setenv("NO_PROXY", "")
	proxy := serve(t, backend(gittest.New(t, "f", "one")), (*httptest.Server).Start)
	direct := serve(t, http.NotFound, (*httptest.Server).Start)
	update(t, open(t.TempDir(), direct.URL+"/.git", "proxy", proxy.URL, "user", "me", "password", testPassword, "insecure_auth", true), true)
}

func TestCancelledFetchLeavesNothingRunning(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	hungUp := make(chan struct{})
	s := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done() // once git's helper has gone too
		close(hungUp)
	}, (*httptest.Server).Start)
	r := open(t.TempDir(), s.URL+"/.git")
	if _, err := r.Update(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	<-hungUp
	if _, err := os.Stat(r.refsFile()); err == nil {
		t.Error("the mirror counts as fetched")
	}
}
