package netapi

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

const patience = 20 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, check func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !check(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never:", what)
		}
	}
}

// fakeBackend takes any user whose password is secret. Its jobs return their own lowstate.
type fakeBackend struct {
	mu     sync.Mutex
	tokens map[string]Token
	issued int
	fired  []event.Event
	ran    int
	// lifetime is that of new tokens, and keeps makes Revoke do nothing, as on Python's master.
	lifetime time.Duration
	keeps    bool
	down     bool
}

func (b *fakeBackend) with(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}

func (b *fakeBackend) Login(_ context.Context, credentials *value.Map) (Token, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if credentials.Text("password") != "secret" {
		return Token{}, &Error{401, "wrong password"}
	}
	b.issued++
	id, name := fmt.Sprintf("abc%d", b.issued), credentials.Text("username")
	expire := float64(time.Now().Add(b.lifetime).UnixMilli()) / 1000
	b.tokens[id] = Token{value.NewMap("token", id, "name", name, "eauth", "file", "start", 1, "expire", expire), []any{".*"}, name != "deaf"}
	return b.tokens[id], nil
}

func (b *fakeBackend) Lookup(_ context.Context, id string) (Token, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.down {
		return Token{}, &Error{503, "the master is down"}
	}
	if t, ok := b.tokens[id]; ok {
		return t, nil
	}
	return Token{}, &Error{401, "no such token"}
}

func (b *fakeBackend) Revoke(_ context.Context, id string) error {
	b.with(func() {
		if !b.keeps {
			delete(b.tokens, id)
		}
	})
	return nil
}

func (b *fakeBackend) Run(ctx context.Context, low *value.Map) ([]any, error) {
	b.with(func() { b.ran++ })
	if low.Has("token") {
		if _, err := b.Lookup(ctx, low.Text("token")); err != nil {
			return nil, err
		}
	}
	switch low.Text("fun") {
	case "hang":
		<-ctx.Done()
		return nil, ctx.Err()
	case "break":
		return nil, errors.New("a private detail")
	case "huge":
		return []any{strings.Repeat("x", 32<<20)}, nil
	case "jobs.list_job":
		low.Set("Result", value.NewMap("one", value.NewMap("return", true)))
	case "key.gen_accept":
		pair := value.NewMap("pub", "PUBLIC", "priv", "PRIVATE")
		if low.Text("id_") == "taken" {
			pair = value.NewMap()
		}
		return []any{value.NewMap("data", value.NewMap("return", pair))}, nil
	case "key.list_all", "key.finger":
		return []any{value.NewMap("data", value.NewMap("return", low))}, nil
	}
	if low.Text("client") == "local_async" {
		low.Set("jid", "7")
	}
	return []any{low}, nil
}

func (b *fakeBackend) Fire(_ context.Context, tag string, data *value.Map) error {
	b.with(func() { b.fired = append(b.fired, event.Event{Tag: tag, Data: data}) })
	return nil
}

// testCodec reads JSON, and writes Python's repr after a mark that shows which codec was chosen.
func testCodec(mark string) Codec {
	var convert func(v any) any
	convert = func(v any) any {
		switch v := v.(type) {
		case []any:
			for i := range v {
				v[i] = convert(v[i])
			}
			return value.NewList(v...)
		case map[string]any:
			for key := range v {
				v[key] = convert(v[key])
			}
		}
		return value.Of(v)
	}
	return Codec{
		Decode: func(data []byte) (v any, err error) {
			err = json.Unmarshal(data, &v)
			return convert(v), err
		},
		Encode: func(v any) ([]byte, error) { return []byte(mark + value.Repr(v)), nil },
	}
}

// A rig is a server on loopback with a user logged in, whose token is abc1.
type rig struct {
	*Server
	t       *testing.T
	fake    *fakeBackend
	addr    string
	session string
	stop    func()
}

func newRig(t *testing.T, cfg Config) *rig {
	cfg.JSON, cfg.YAML, cfg.Log = testCodec(""), testCodec("yaml "), slog.New(slog.DiscardHandler)
	cfg.ParseArg = func(text string) any { return "parsed " + text }
	r := &rig{t: t, fake: &fakeBackend{tokens: map[string]Token{}, lifetime: time.Hour}}
	var err error
	r.Server, err = New(r.fake, cfg)
	must(t, err)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	r.addr = l.Addr().String()
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- r.Serve(ctx, l) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		must(t, <-done)
		if left := r.conns.count() + r.streams.count() + r.userJobs.inUse() + r.guestJobs.inUse() + r.heldBytes.inUse() + r.events.Stats().Subscribers; left != 0 {
			t.Errorf("the server still holds %d things", left)
		}
	})
	t.Cleanup(r.stop)
	token, err := r.fake.Login(ctx, value.NewMap("username", "ann", "password", "secret"))
	must(t, err)
	r.session = r.sessions.issue(token)
	return r
}

// A caller is one connection, written to by hand.
type caller struct {
	net.Conn
	rig *rig
	in  *bufio.Reader
}

func (r *rig) dial() *caller {
	conn, err := net.Dial("tcp", r.addr)
	must(r.t, err)
	must(r.t, conn.SetDeadline(time.Now().Add(patience)))
	r.t.Cleanup(func() { conn.Close() })
	return &caller{conn, r, bufio.NewReader(conn)}
}

// auth is a header that shows the rig's session.
const auth = "X-Auth-Token: SESSION"

func (c *caller) write(text string) *caller {
	_, err := io.WriteString(c, strings.ReplaceAll(text, "SESSION", c.rig.session))
	must(c.rig.t, err)
	return c
}

// send writes a request such as "POST /run". A body is JSON unless a header says otherwise.
func (c *caller) send(line, body string, headers ...string) *caller {
	headers = append(headers, "Host: api", "Content-Type: application/json", fmt.Sprint("Content-Length: ", len(body)))
	return c.write(line + " HTTP/1.1\r\n" + strings.Join(headers, "\r\n") + "\r\n\r\n" + body)
}

type answer struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

func (c *caller) answer() answer {
	c.rig.t.Helper()
	resp, err := http.ReadResponse(c.in, nil)
	must(c.rig.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(c.rig.t, err)
	return answer{c.rig.t, resp.StatusCode, resp.Header, string(body)}
}

// awaitEnd reads until the server hangs up.
func (c *caller) awaitEnd() {
	c.rig.t.Helper()
	if _, err := io.Copy(io.Discard, c.in); err != nil && !strings.Contains(err.Error(), "reset") {
		c.rig.t.Fatal("the server did not hang up:", err)
	}
}

func (r *rig) call(line, body string, headers ...string) answer {
	r.t.Helper()
	c := r.dial()
	defer c.Close()
	return c.send(line, body, headers...).answer()
}

func (a answer) want(status int, parts ...string) answer {
	a.t.Helper()
	var whole strings.Builder
	must(a.t, a.header.Write(&whole))
	whole.WriteString(a.body)
	for _, part := range append(parts, "") {
		lacking, negated := strings.CutPrefix(part, "!")
		if a.status != status || strings.Contains(whole.String(), lacking) == negated {
			a.t.Errorf("want %d and %q; got %d\n%.1000s", status, part, a.status, whole.String())
			break
		}
	}
	return a
}

func (r *rig) login(user string) string {
	return r.call("POST /login", `{"username": "`+user+`", "password": "secret"}`).want(200).header.Get(tokenHeader)
}
