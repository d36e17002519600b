package modules

import (
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/daemons/internal/web"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

// queryTimeout bounds a whole query, however steadily its server trickles.
const queryTimeout = time.Hour

func httpModule() module.Module[*Env] {
	return module.New("http", module.Func("query", "Make an HTTP request. Return its body, or else an error, in a dictionary.", httpQuery))
}

type queryArgs struct {
	URL        string           `salt:"url,required" doc:"The URL."`
	Method     string           `salt:"method,keyword" default:"GET" doc:"The method."`
	Params     *value.Map       `salt:"params,keyword" doc:"What to add to the URL's query."`
	Data       any              `salt:"data,keyword" doc:"The body: text, or a dictionary to send as a form."`
	DataFile   string           `salt:"data_file,keyword" doc:"A file that holds the body."`
	HeaderDict *value.Map       `salt:"header_dict,keyword" doc:"Headers, by name."`
	HeaderList []string         `salt:"header_list,keyword" doc:"Headers, each as Name: value."`
	Username   string           `salt:"username,keyword" doc:"The user, for basic authentication."`
	Password   string           `salt:"password,keyword" doc:"The user's password."`
	Agent      string           `salt:"agent,keyword" doc:"The User-Agent header."`
	VerifySSL  module.Opt[bool] `salt:"verify_ssl,keyword" doc:"False accepts any certificate."`
	CABundle   string           `salt:"ca_bundle,keyword" doc:"A file of authorities to trust in place of the system's."`
	Decode     bool             `salt:"decode,keyword" default:"false" doc:"Add the body's data as dict."`
	DecodeType string           `salt:"decode_type,keyword" default:"auto" doc:"json, yaml or plain; by default the Content-Type decides."`
	DecodeBody bool             `salt:"decode_body,keyword" default:"true" doc:"Give the body as text, if it is UTF-8."`
	Status     bool             `salt:"status,keyword" default:"false" doc:"Add the status."`
	Headers    bool             `salt:"headers,keyword" default:"false" doc:"Add the headers."`
	Text       bool             `salt:"text,keyword" default:"false" doc:"Add the body again as text."`
	RaiseError bool             `salt:"raise_error,keyword" default:"true" doc:"Take a status other than 2xx for an error."`
	Backend    string           `salt:"backend,keyword" doc:"Has no effect: there is one client."`
	HideFields any              `salt:"hide_fields,keyword" doc:"Has no effect: requests are not logged."`

	_ any `salt:"header_file,keyword,unsupported"`
	_ any `salt:"auth,keyword,unsupported"`
	_ any `salt:"cert,keyword,unsupported"`
	_ any `salt:"cookies,keyword,unsupported"`
	_ any `salt:"persist_session,keyword,unsupported" default:"false"`
	_ any `salt:"data_render,keyword,unsupported" default:"false"`
	_ any `salt:"header_render,keyword,unsupported" default:"false"`
	_ any `salt:"formdata,keyword,unsupported" default:"false"`
	_ any `salt:"stream,keyword,unsupported" default:"false"`
	_ any `salt:"text_out,keyword,unsupported"`
	_ any `salt:"headers_out,keyword,unsupported"`
	_ any `salt:"decode_out,keyword,unsupported"`
	_ any `salt:"opts,keyword,unsupported"`
}

func httpQuery(ctx context.Context, env *Env, a queryArgs) (*value.Map, error) {
	req, err := a.request(ctx)
	if err != nil {
		return nil, err
	}
	client := web.FromOpts(env.Opts)
	client.SkipTLSVerify, client.CABundle = !a.VerifySSL.Or(true), cmp.Or(a.CABundle, client.CABundle)
	limited, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var status int
	var header http.Header
	var body []byte
	err = client.Do(limited, req, func(resp *http.Response) (err error) {
		status, header = resp.StatusCode, resp.Header
		body, err = readBody(resp)
		return err
	})
	switch {
	case ctx.Err() != nil:
		return nil, stopped(ctx)
	case err != nil && a.Status:
		return value.NewMap("status", 0, "error", err.Error()), nil
	case err != nil:
		return value.NewMap("error", err.Error()), nil
	case status/100 != 2 && a.RaiseError:
		return value.NewMap("status", status, "error", web.StatusError(status).Error(), "body", textOrBytes(body)), nil
	}
	return a.result(status, header, body)
}

func formOf(fields *value.Map) string {
	var pairs []string
	for key, v := range fields.All() {
		pairs = append(pairs, url.QueryEscape(value.Str(key))+"="+url.QueryEscape(value.Str(v)))
	}
	return strings.Join(pairs, "&")
}

func (a queryArgs) request(ctx context.Context) (*http.Request, error) {
	u, err := web.Parse(a.URL)
	if err != nil {
		return nil, err
	}
	if a.Params.Len() > 0 {
		u.RawQuery = strings.TrimPrefix(u.RawQuery+"&"+formOf(a.Params), "&")
	}
	if a.DataFile != "" {
		if a.Data, err = hostfile.Read(a.DataFile, hostfile.MaxText); err != nil {
			return nil, err
		}
	}
	var body string
	switch d := a.Data.(type) {
	case nil:
	case *value.Map:
		body = formOf(d)
	case []byte:
		body = string(d)
	default:
		body = value.Str(d)
	}
	req, err := http.NewRequestWithContext(ctx, strings.ToUpper(a.Method), u.String(), strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if req.Method == http.MethodPost {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	if a.Agent != "" {
		req.Header.Set("User-Agent", a.Agent)
	}
	for name, v := range a.HeaderDict.All() {
		req.Header.Set(value.Str(name), value.Str(v))
	}
	for _, line := range a.HeaderList {
		name, v, _ := strings.Cut(line, ":")
		req.Header.Set(name, strings.TrimSpace(v))
	}
	req.Host = req.Header.Get("Host")
	if a.Username != "" {
		req.SetBasicAuth(a.Username, a.Password)
	}
	return req, nil
}

func readBody(resp *http.Response) (body []byte, err error) {
	var r io.Reader = resp.Body
	if resp.Header.Get("Content-Encoding") == "gzip" && resp.Body != http.NoBody {
		if r, err = gzip.NewReader(r); err != nil {
			return nil, err
		}
	}
	if body, err = io.ReadAll(io.LimitReader(r, hostfile.MaxText+1)); len(body) > hostfile.MaxText {
		return nil, fmt.Errorf("the response is larger than %d bytes", hostfile.MaxText)
	}
	return body, err
}

func (a queryArgs) result(status int, header http.Header, body []byte) (*value.Map, error) {
	ret := value.NewMap("body", body)
	if a.DecodeBody {
		ret.Set("body", textOrBytes(body))
	}
	if a.Status {
		ret.Set("status", status)
	}
	if a.Headers {
		headers := value.NewMap()
		for _, name := range slices.Sorted(maps.Keys(header)) {
			headers.Set(name, strings.Join(header[name], ","))
		}
		ret.Set("headers", headers)
	}
	if a.Decode {
		kind := a.DecodeType
		if kind == "auto" {
			kind = cmp.Or(header.Get("Content-Type"), "json")
		}
		var decoded any
		var err error
		switch {
		case strings.Contains(kind, "xml"):
			err = module.Failf("Decoding XML is not supported")
		case strings.Contains(kind, "json"):
			decoded, err = pyjson.Load(body)
		case strings.Contains(kind, "yaml"):
			decoded, err = yaml.Load(body)
		case a.DecodeType == "auto" || kind == "plain":
			a.Text, a.Decode = true, false
		default:
			err = module.Invalidf("decode_type must be auto, json, yaml or plain")
		}
		if err != nil {
			return nil, err
		} else if a.Decode {
			ret.Set("dict", decoded)
		}
	}
	if a.Text {
		ret.Set("text", ret.Get("body"))
	}
	return ret, nil
}
