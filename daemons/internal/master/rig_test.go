package master

import (
	"context"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) {
	// The regular expression library's one clock stops by itself when idle.
	leakcheck.Main(m, goleak.IgnoreAnyFunction("github.com/dlclark/regexp2/v2.runClock"))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Small keys, made once, keep the tests quick. A key is bound to an id by the
// master, so minions may share one.
var masterKey, minionKey = must(crypt.GenerateKey(1024)), must(crypt.GenerateKey(1024))

// rig is a master in this process, on loopback, that accepts every key.
type rig struct {
	*master
	t    *testing.T
	ctx  context.Context // ends when a test has hung
	root string
	logs *logBuffer
}

// newRig starts a master with settings in YAML, in which ROOT stands for its scratch folder.
func newRig(t *testing.T, settings string) *rig {
	t.Helper()
	root := must(os.MkdirTemp("", "master")) // t.TempDir is too long for a socket's path
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	r := &rig{t: t, ctx: ctx, root: root, logs: &logBuffer{}}
	r.write("master", "{id: m, root_dir: "+root+", interface: 127.0.0.1, ret_port: 0, publish_port: 0, transport: tcp, auto_accept: true,"+
		" file_roots: {base: ["+root+"/states]}, pillar_roots: {base: ["+root+"/pillar]}}")
	r.write("master.d/test.conf", strings.ReplaceAll(settings, "ROOT", root))
	r.write("etc/salt/pki/master/master.pem", string(masterKey.PEM()))
	cfg := must(config.LoadMaster(root, nil))
	for _, dir := range []string{cfg.CacheDir, cfg.SockDir} {
		r.check(os.MkdirAll(dir, 0o700))
	}
	var err error
	r.master, err = start(ctx, cfg, slog.New(slog.NewTextHandler(r.logs, nil)))
	r.check(err)
	t.Cleanup(func() {
		if err := r.scope.Close(); err != nil || t.Failed() {
			t.Errorf("closing: %v; the log:\n%s", err, r.logs)
		}
	})
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// write writes a file under the scratch folder.
func (r *rig) write(name, content string) {
	r.t.Helper()
	path := filepath.Join(r.root, name)
	r.check(os.MkdirAll(filepath.Dir(path), 0o700))
	r.check(os.WriteFile(path, []byte(content), 0o600))
}

// Request passes a payload to the master without a socket.
func (r *rig) Request(ctx context.Context, payload []byte) ([]byte, error) {
	return r.handle(ctx, payload, "test"), nil
}

// command sends a clear command as the superuser, unless the pairs say otherwise.
func (r *rig) command(cmd string, pairs ...any) *value.Map {
	load := value.NewMap("cmd", cmd, "key", r.userKeys[r.superuser], "user", r.superuser, "client", "brine")
	load.Update(value.NewMap(pairs...))
	reply, _ := must(channel.CallClear(r.ctx, r, load)).(*value.Map)
	return reply
}

// listen returns a function that gives the next event whose tag has a prefix.
func (r *rig) listen() func(prefix string) event.Event {
	listener := must(r.events.Subscribe("test"))
	r.t.Cleanup(listener.Close)
	return func(prefix string) event.Event {
		for {
			if e := must(listener.Next(r.ctx)); strings.HasPrefix(e.Tag, prefix) {
				return must(e.Decode())
			}
		}
	}
}

// testMinion speaks the protocol, and does only what a test tells it to.
type testMinion struct {
	*channel.Client
	r *rig
}

// minion signs in and has its pillar compiled, which caches the given grains.
func (r *rig) minion(id string, grains ...any) testMinion {
	n := testMinion{must(channel.NewClient(channel.ClientConfig{ID: id, Key: minionKey, VerifyPublishes: true}, r)), r}
	must(n.CallPrivate(r.ctx, "_pillar", value.NewMap("grains", value.NewMap(grains...), "ver", "2")))
	return n
}

func (n testMinion) call(cmd string, pairs ...any) any {
	return must(n.Call(n.r.ctx, cmd, value.NewMap(pairs...)))
}

// subscribe returns a function that gives the next job sent to the minion.
func (n testMinion) subscribe() func() (*value.Map, error) {
	r, before := n.r, n.r.identified()
	dial := transport.ClientConfig{Kind: transport.TCP, Host: "127.0.0.1", Port: r.publishListener.Addr().(*net.TCPAddr).Port}
	sub := must(transport.Subscribe(r.ctx, dial, transport.SubscribeOptions{Hello: must(n.Hello(r.ctx))}))
	r.t.Cleanup(sub.Close)
	r.until("the subscriber is known", func() bool { return r.identified() > before })
	return func() (*value.Map, error) {
		payload, err := sub.Recv(r.ctx)
		if err != nil {
			return nil, err
		}
		return n.OpenPublish(r.ctx, payload)
	}
}

func (r *rig) identified() (n int) {
	for _, peer := range r.subscribers.Peers() {
		if peer.ID != "" {
			n++
		}
	}
	return n
}

// until waits for a condition.
func (r *rig) until(what string, done func() bool) {
	r.t.Helper()
	for !done() {
		select {
		case <-r.ctx.Done():
			r.t.Fatalf("gave up waiting until %s", what)
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// want compares a value with its Python spelling.
func (r *rig) want(got any, want string) {
	r.t.Helper()
	if text := value.Repr(value.Of(got)); text != want {
		r.t.Errorf("got %s, want %s", text, want)
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
