package eauth

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/framing/value"
)

const maxRESTReply = 1 << 20

// restService posts the credentials as a form. It accepts them with status 200
// and a JSON body, which may be a list of more grants for the user.
type restService struct {
	url    string
	table  *value.Map
	client *http.Client
}

func newREST(table *value.Map) (checker, error) {
	s := restService{option(table, "url", ""), table, &http.Client{
		// No connection outlives its login, and no password follows a redirect or passes a proxy.
		Transport:     &http.Transport{DisableKeepAlives: true, TLSHandshakeTimeout: loginTimeout, MaxResponseHeaderBytes: maxRESTReply},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if u, err := url.Parse(s.url); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("^url must be an http or https URL")
	}
	return s.check, checkOptions(table, "url")
}

func (s restService) check(ctx context.Context, user, password string) (account, error) {
	form := url.Values{"username": {user}, "password": {password}}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, strings.NewReader(form.Encode()))
	if err != nil {
		return account{}, err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := s.client.Do(req)
	if err != nil {
		return account{}, fmt.Errorf("asking ^url: %w", errors.Unwrap(err)) // the URL may hold a secret
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return account{}, fmt.Errorf("%w (status %d)", errDenied, resp.StatusCode)
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxRESTReply))
	if err != nil {
		return account{}, fmt.Errorf("reading from ^url: %w", err)
	}
	reply, err := pyjson.Load(body)
	if err != nil || reply == false {
		return account{}, fmt.Errorf("%w (the reply is false, or not JSON)", errDenied)
	}
	more, _ := value.Items(reply)
	return account{grants: slices.Concat(ownEntry(s.table, user), more)}, nil
}
