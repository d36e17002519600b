package load

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"

	"github.com/brine/brine/conformance/fleet"
)

// Grants are what the API's user needs for every load here, in the order in
// which a login lists them.
var Grants = []any{".*", "@events", "@jobs", "@runner", "@wheel"}

type object = map[string]any

// A Client is a user of an API, with a session and connections of its own.
type Client struct {
	api     *fleet.API
	http    *http.Client
	session string
}

// StartAPI starts an API whose master is running, logs in and warms it up.
func StartAPI(ctx context.Context, api *fleet.API) (*Client, error) {
	if err := api.Start(); err != nil {
		return nil, err
	}
	if err := api.WaitReady(ctx); err != nil {
		return nil, err
	}
	c, err := Connect(ctx, api)
	if err != nil {
		return nil, err
	}
	return c, c.Warm(ctx)
}

// Warm has the API open the connections to the master that it keeps: one each
// for logins, tokens, keys and firing events.
func (c *Client) Warm(ctx context.Context) error {
	defer c.Disconnect()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err := c.Login(ctx)
	return errors.Join(err, c.exchange(ctx, "/hook/warm", object{}, new(object)), c.exchange(ctx, "/keys", nil, new(object)))
}

// Connect logs in, and leaves no connection open.
func Connect(ctx context.Context, api *fleet.API) (*Client, error) {
	ca, err := os.ReadFile(api.CA)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	c := &Client{api: api, http: &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}}
	defer c.Disconnect()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	c.session, err = c.Login(ctx)
	return c, err
}

// Disconnect closes the connections that wait for another request.
func (c *Client) Disconnect() { c.http.CloseIdleConnections() }

// Login returns a new session, and fails unless its perms are Grants.
func (c *Client) Login(ctx context.Context) (session string, err error) {
	var got []struct {
		Token string
		Perms []any
	}
	if err := c.call(ctx, "/login", object{"eauth": "file", "username": c.api.User, "password": c.api.Password}, &got); err != nil {
		return "", err
	}
	if len(got) != 1 || got[0].Token == "" {
		return "", fmt.Errorf("a login gave %d answers, or no token", len(got))
	}
	return got[0].Token, expect("perms", got[0].Perms, Grants)
}

func expect(what string, got, want any) error {
	if got, want := fmt.Sprint(got), fmt.Sprint(want); got != want {
		return fmt.Errorf("%s: got %.500s, not %s", what, got, want)
	}
	return nil
}

// open posts a body, or gets the path if there is none. Any status but 200 is an error.
func (c *Client) open(ctx context.Context, path string, body io.Reader) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+c.api.Addr+path, body)
	if err != nil {
		return nil, err
	}
	if body != nil {
		req.Method = http.MethodPost
		req.Header.Set("Content-Type", "application/json")
	}
	req.Header.Set("X-Auth-Token", c.session)
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		defer resp.Body.Close()
		text, _ := io.ReadAll(io.LimitReader(resp.Body, 1000)) // the status says enough without it
		return nil, fmt.Errorf("%s %s: %s: %s", req.Method, path, resp.Status, text)
	}
	return resp.Body, nil
}

// exchange sends fields, unless they are nil, and decodes the whole answer.
func (c *Client) exchange(ctx context.Context, path string, fields object, answer any) error {
	var body io.Reader
	if fields != nil {
		text, err := json.Marshal(fields)
		if err != nil {
			return err
		}
		body = bytes.NewReader(text)
	}
	reply, err := c.open(ctx, path, body)
	if err != nil {
		return err
	}
	defer reply.Close()
	text, err := io.ReadAll(reply)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, answer)
}

// call is exchange for an answer that lies under "return".
func (c *Client) call(ctx context.Context, path string, fields object, result any) error {
	return c.exchange(ctx, path, fields, &struct{ Return any }{result})
}

// Run makes one call with the user's password, and so needs no session, which a
// restart of the API would end.
func (c *Client) Run(ctx context.Context, low map[string]any, result any) error {
	fields := object{"eauth": "file", "username": c.api.User, "password": c.api.Password}
	maps.Copy(fields, low)
	return c.call(ctx, "/run", fields, &[]any{result})
}

// WaitQuiet waits until the API counts no job, stream or body as its own. It
// fails if the API has logged an error, as it does for each 500, heard or not.
func (c *Client) WaitQuiet(ctx context.Context) error {
	defer c.Disconnect()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := c.api.Wait(ctx, "the API to let go of its callers", func(ctx context.Context) error {
		if c.api.Impl().IsPython() { // which keeps no such counts
			return nil
		}
		var stats struct{ Brine object }
		if err := c.exchange(ctx, "/stats", nil, &stats); err != nil {
			return err
		}
		s := stats.Brine
		return expect("jobs, streams and bytes", []any{s["Jobs"], s["Streams"], s["Body Bytes Held"]}, []int{0, 0, 0})
	})
	if err != nil {
		return err
	}
	lines, err := LoggedErrors(c.api.Daemon, "")
	if len(lines) > 0 {
		return fmt.Errorf("the API logged %d errors, first: %s", len(lines), lines[0])
	}
	return err
}
