package netapi_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/brine/brine/framing/value"
	"github.com/brine/brine/netapi"
)

// oneMinion is a Backend that checks a password and answers for one minion. It
// has only Run, which is all that /run calls.
type oneMinion struct{ netapi.Backend }

func (oneMinion) Run(_ context.Context, low *value.Map) ([]any, error) {
	if low.Text("password") != "secret" {
		return nil, &netapi.Error{Status: http.StatusUnauthorized, Message: "Wrong password."}
	}
	return []any{value.NewMap(low.Text("tgt"), "ran "+low.Text("fun"))}, nil
}

// plain turns the containers of package value into those that encoding/json knows.
func plain(v any) any {
	if m, ok := v.(*value.Map); ok {
		fields := map[string]any{}
		for key, field := range m.All() {
			fields[value.Str(key)] = plain(field)
		}
		return fields
	}
	if items, ok := value.Items(v); ok {
		list := []any{}
		for _, item := range items {
			list = append(list, plain(item))
		}
		return list
	}
	return v
}

// This serves Salt's REST API over a backend of its own. A real program would
// give the server a listener with [netapi.Server.Serve].
func Example() {
	codec := netapi.Codec{
		Encode: func(v any) ([]byte, error) { return json.Marshal(plain(v)) },
		Decode: func(text []byte) (v any, err error) {
			err = json.Unmarshal(text, &v)
			return value.Of(v), err
		},
	}
	server, err := netapi.New(oneMinion{}, netapi.Config{
		JSON: codec, YAML: codec, ParseArg: func(arg string) any { return arg }, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		log.Fatal(err)
	}

	request := httptest.NewRequest(http.MethodPost, "/run", strings.NewReader(
		`[{"client": "local", "tgt": "web1", "fun": "test.ping", "eauth": "pam", "username": "ann", "password": "secret"}]`))
	request.Header.Set("Content-Type", "application/json")
	response := httptest.NewRecorder()
	server.ServeHTTP(response, request)
	fmt.Println(response.Code, response.Body)
	// Output: 200 {"return":[{"web1":"ran test.ping"}]}
}
