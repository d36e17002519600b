package modules

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/web"
	"github.com/brine/brine/framing/value"
)

const helloMD5 = "5d41402abc4b2a76b9719d911017c592"

// site is a web server, and a minion whose cache is empty.
type site struct {
	*httptest.Server
	env      *Env
	cache    string
	requests atomic.Int32
}

func newSite(t *testing.T, start func(http.Handler) *httptest.Server) *site {
	s := &site{env: newEnv(t), cache: t.TempDir()}
	s.env.Files = fileclient.New(nil, s.cache)
	s.Server = start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		switch user, password, _ := r.BasicAuth(); r.URL.Path {
		case "/hello":
			fmt.Fprint(w, "hello")
		case "/private":
			if user+password != "mes3cret" {
				w.WriteHeader(http.StatusUnauthorized)
			}
		case "/short":
			w.Header().Set("Content-Length", "9")
		case "/stall":
			fmt.Fprint(w, "some")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		case "/echo":
			fmt.Fprintln(w, r.Method, r.Host, r.URL.RawQuery, r.Header.Get("X-A"), user, string(must(io.ReadAll(r.Body))))
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *site) fetch(t *testing.T, url string, o FetchOptions) (string, error) {
	return s.env.Fetch(t.Context(), url, "base", o)
}

func TestADownloadIsVerifiedAndThenReused(t *testing.T) {
	s := newSite(t, httptest.NewServer)
	_, err := s.fetch(t, s.URL+"/hello", FetchOptions{Sum: hostfile.Sum{Type: "md5", Hex: strings.Repeat("0", 32)}})
	if m, ok := errors.AsType[*fileclient.Mismatch](err); !ok || m.Got.Hex != helloMD5 {
		t.Errorf("a wrong hash gave %v", err)
	}
	if _, err := s.fetch(t, s.URL+"/short", FetchOptions{}); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a body that ends early gave %v", err)
	}
	s.env.Opts.Set("http_max_body", 4)
	if _, err := s.fetch(t, s.URL+"/hello", FetchOptions{}); !strings.Contains(fmt.Sprint(err), "http_max_body") {
		t.Errorf("a large body gave %v", err)
	}
	s.env.Opts.Set("http_max_body", 5)
	if _, err := os.Stat(s.cache + "/extrn_files"); err == nil || len(must(os.ReadDir(s.cache+"/files"))) > 0 {
		t.Error("a failed download was kept")
	}
	s.requests.Store(0)
	for range 2 {
		path := must(s.fetch(t, s.URL+"/hello", FetchOptions{Sum: hostfile.Sum{Type: "md5", Hex: helloMD5}}))
		wantRepr(t, must(os.ReadFile(path)), "b'hello'")
	}
	wantRepr(t, int(s.requests.Load()), "1")
}

func TestFetchUsesCredentialsAndNeverShowsThem(t *testing.T) {
	s := newSite(t, httptest.NewServer)
	as := func(user string) string { return strings.Replace(s.URL, "//", "//"+user+"@", 1) }
	if path, err := s.fetch(t, as("me:s3cret")+"/private", FetchOptions{}); err != nil || strings.Contains(path, "s3cret") {
		t.Errorf("got %s, %v", path, err)
	}
	for url, want := range map[string]string{
		as("you:s3cret") + "/private":  "HTTP 401",
		as("me:s3cret") + "/none":      "HTTP 404",
		as("me:s3cret/%zz") + "/hello": "not a valid URL",
		"ftp://me:s3cret@127.0.0.1/a":  "only salt://",
	} {
		_, err := s.fetch(t, url, FetchOptions{})
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "s3cret") || errors.Is(err, fs.ErrNotExist) != (want == "HTTP 404") {
			t.Errorf("%s gave %v", url, err)
		}
	}
}

func TestFetchChecksCertificatesUnlessToldNotTo(t *testing.T) {
	s := newSite(t, httptest.NewTLSServer)
	if _, err := s.fetch(t, s.URL+"/hello", FetchOptions{}); !strings.Contains(fmt.Sprint(err), "certificate") {
		t.Errorf("an unknown authority gave %v", err)
	}
	must(s.fetch(t, s.URL+"/hello", FetchOptions{SkipTLSVerify: true}))
	bundle := t.TempDir() + "/ca.pem"
	must(0, os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}), 0o600))
	s.env.Opts.Set("ca_bundle", bundle)
	must(s.fetch(t, s.URL+"/hello", FetchOptions{}))
}

func TestFetchGoesThroughTheProxy(t *testing.T) {
	origin, proxy := newSite(t, httptest.NewServer), newSite(t, httptest.NewServer)
	origin.env.Opts.Update(value.NewMap("proxy_host", "127.0.0.1", "proxy_port", proxy.Listener.Addr().(*net.TCPAddr).Port))
	must(origin.fetch(t, origin.URL+"/hello", FetchOptions{}))
	wantRepr(t, fmt.Sprint(origin.requests.Load(), proxy.requests.Load()), "'0 1'")
	origin.env.Opts.Set("no_proxy", []string{"127.0.0.1"})
	must(origin.fetch(t, origin.URL+"/hello", FetchOptions{}))
	wantRepr(t, fmt.Sprint(origin.requests.Load(), proxy.requests.Load()), "'1 1'")
}

func TestAStalledDownloadEnds(t *testing.T) {
	s := newSite(t, httptest.NewServer)
	u := must(web.Parse(s.URL + "/stall"))
	if err := (web.Client{Patience: 50 * time.Millisecond}).Get(t.Context(), u, io.Discard); !strings.Contains(fmt.Sprint(err), "timeout") {
		t.Errorf("a silent server gave %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := s.env.Fetch(ctx, u.String(), "base", FetchOptions{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a stopped job gave %v", err)
	}
}

func TestSourceSum(t *testing.T) {
	env, file := newEnv(t), t.TempDir()+"/sums"
	sum := func(digit string) string { return strings.Repeat(digit, 32) }
	text := "# sums\n" + sum("1") + "  not-app.tgz\n" + sum("2") + " *dist/app.tgz\nlocal.tgz " + sum("3") + "\nMD5 (named) = " + sum("A") + "\n"
	must(0, os.WriteFile(file, []byte(text), 0o600))
	for _, c := range []struct{ hash, source, name, file, want string }{
		{hash: "md5=" + sum("F"), want: "{md5 " + sum("f")},
		{hash: sum("ab"), want: "{sha256 " + sum("ab")},
		{hash: file, source: "https://example.test/app.tgz?x=1", want: sum("2")},
		{hash: "file://" + file, source: "salt://app.tgz", file: "local.tgz", want: sum("3")},
		{hash: file, source: "salt://app.tgz", file: "local.tgz", name: "named", want: sum("a")},
		{hash: file, source: "salt://other", want: sum("1")},
		{hash: "sha1=" + sum("1"), want: "change it to 'md5'"},
		{hash: "md5=" + sum("z"), want: "format is invalid"},
		{hash: "", want: "format is invalid"},
		{hash: file + ".none", want: "not found"},
	} {
		if got := fmt.Sprint(env.SourceSum(t.Context(), c.hash, c.source, c.name, c.file, "base")); !strings.Contains(got, c.want) {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}

func TestHTTPQuery(t *testing.T) {
	s := newSite(t, httptest.NewServer)
	query := func(path string, kwargs ...any) any {
		return must(s.env.Funcs.Call(t.Context(), s.env, "http.query", []any{s.URL + path}, value.NewMap(kwargs...)))
	}
	wantRepr(t, query("/echo?a=1", "method", "POST", "params", value.NewMap("b", "x y"), "data", value.NewMap("c", "&"), "username", "me",
		"header_list", []string{"X-A: 1:2", "Host: site"}), `{'body': 'POST site a=1&b=x+y 1:2 me c=%26\n'}`)
	wantRepr(t, query("/private"), `{'status': 401, 'error': 'HTTP 401: Unauthorized', 'body': ''}`)
	wantRepr(t, query("/private", "raise_error", false, "status", true), `{'body': '', 'status': 401}`)
	wantRepr(t, query("/short", "status", true), `{'status': 0, 'error': 'unexpected EOF'}`)
}

func TestCopyingAndCachingRevealNoLocalFile(t *testing.T) {
	s, dir := newSite(t, httptest.NewServer), t.TempDir()
	must(0, os.WriteFile(dir+"/token", []byte(strings.Repeat("ab", 16)), 0o600))
	wantFailure(t, runJob(t.Context(), s.env, "cp.get_file", dir+"/token", dir+"/copy"), "Unsupported path")
	wantFailure(t, runJob(t.Context(), s.env, "cp.get_file", s.URL+"/hello", dir+"/copy"), "Unsupported path")
	wantFailure(t, runJob(t.Context(), s.env, "cp.cache_file", s.URL+"/hello", "base", dir+"/token"), "must be a hash")
	wantRepr(t, call(t, s.env, "cp.get_url", s.URL+"/hello", nil, "base", false, helloMD5), "'hello'")
}
