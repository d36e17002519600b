// Package web makes a minion's HTTP requests. Each has a connection of its own,
// which ends with it, so there is nothing to close.
package web

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/brine/brine/framing/value"
)

// defaultPatience is how long a server may be silent.
const defaultPatience = 2 * time.Minute

// Client says how to reach servers.
type Client struct {
	Proxy         *url.URL // nil leaves it to http_proxy and its kin in the environment
	NoProxy       []string // hosts that are reached without Proxy
	CABundle      string   // a file of authorities, in place of the system's
	SkipTLSVerify bool
	MaxBody       int64         // the most that Get copies, unless it is zero
	Patience      time.Duration // the longest wait for the next byte
}

// FromOpts returns the client that a minion's settings describe.
func FromOpts(opts *value.Map) Client {
	c := Client{CABundle: opts.Text("ca_bundle"), MaxBody: opts.Int("http_max_body")}
	if host, port := opts.Text("proxy_host"), opts.Get("proxy_port"); host != "" && value.Truthy(port) {
		c.Proxy = &url.URL{Scheme: "http", Host: net.JoinHostPort(host, value.Str(port))}
		if user := opts.Get("proxy_username"); value.Truthy(user) {
			c.Proxy.User = url.UserPassword(value.Str(user), value.Str(opts.Get("proxy_password")))
		}
	}
	for _, host := range opts.List("no_proxy") {
		c.NoProxy = append(c.NoProxy, value.Str(host))
	}
	return c
}

// Parse reads a URL. Its error does not show the credentials.
func Parse(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" {
		return nil, fmt.Errorf("%s is not a valid URL", Redact(raw))
	}
	return u, nil
}

// Redact hides the credentials in a URL, even in one that does not parse.
func Redact(raw string) string {
	scheme, rest, ok := strings.Cut(raw, "://")
	at := strings.LastIndex(rest, "@")
	if !ok || at < 0 || scheme == "salt" || scheme == "file" {
		return raw
	}
	if u, err := url.Parse(raw); err == nil {
		if u.User == nil {
			return raw
		}
		if end := strings.IndexAny(rest, "/?#"); end >= 0 {
			at = strings.LastIndex(rest[:end], "@")
		}
	}
	return scheme + "://<redacted>" + rest[at:]
}

// Do sends req and gives read the response, whatever its status. Errors leave
// out the URL.
func (c Client) Do(ctx context.Context, req *http.Request, read func(*http.Response) error) error {
	transport, err := c.transport()
	if err != nil {
		return err
	}
	defer transport.CloseIdleConnections()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	resp, err := (&http.Client{Transport: transport}).Do(req.WithContext(ctx))
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	defer resp.Body.Close()
	return read(resp)
}

// StatusError is a response other than success.
type StatusError int

func (s StatusError) Error() string {
	return fmt.Sprintf("HTTP %d: %s", int(s), http.StatusText(int(s)))
}

// Is makes a page that is not there a file that does not exist.
func (s StatusError) Is(target error) bool {
	return target == os.ErrNotExist && (s == http.StatusNotFound || s == http.StatusGone)
}

// Get copies what u names to w.
func (c Client) Get(ctx context.Context, u *url.URL, w io.Writer) error {
	req := &http.Request{Method: http.MethodGet, URL: u, Header: http.Header{}}
	return c.Do(ctx, req, func(resp *http.Response) error {
		if resp.StatusCode/100 != 2 {
			return StatusError(resp.StatusCode)
		}
		limit := cmp.Or(c.MaxBody, math.MaxInt64-1)
		n, err := io.Copy(w, io.LimitReader(resp.Body, limit+1))
		if n > limit {
			return fmt.Errorf("it is larger than http_max_body, %d bytes", limit)
		}
		return err
	})
}

func (c Client) transport() (*http.Transport, error) {
	config := &tls.Config{InsecureSkipVerify: c.SkipTLSVerify} //nolint:gosec // the user's choice
	if c.CABundle != "" {
		pem, err := os.ReadFile(c.CABundle)
		if config.RootCAs = x509.NewCertPool(); err != nil || !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, cmp.Or(err, fmt.Errorf("%s holds no certificate", c.CABundle))
		}
	}
	return &http.Transport{
		Proxy: c.proxy, DialContext: c.dial, TLSClientConfig: config, DisableKeepAlives: true,
		DisableCompression: true, // some servers call a .tar.gz gzip-encoded, and its hash is of the packed bytes
	}, nil
}

func (c Client) proxy(req *http.Request) (*url.URL, error) {
	switch {
	case slices.Contains(c.NoProxy, req.URL.Hostname()):
		return nil, nil
	case c.Proxy != nil:
		return c.Proxy, nil
	}
	return http.ProxyFromEnvironment(req)
}

func (c Client) patience() time.Duration { return cmp.Or(c.Patience, defaultPatience) }

func (c Client) dialer() *net.Dialer { return &net.Dialer{Timeout: min(c.patience(), 20*time.Second)} }

func (c Client) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := c.dialer().DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return patientConn{conn, c.patience()}, nil
}

// patientConn fails once nothing has moved in either direction for a while.
type patientConn struct {
	net.Conn
	patience time.Duration
}

func (c patientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience)) // a closed connection fails below
	return c.Conn.Read(p)
}

func (c patientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience))
	return c.Conn.Write(p)
}
