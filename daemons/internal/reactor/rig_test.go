package reactor

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/render"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// rig is a reactor's host and log, and notes what reaches either.
type rig struct {
	*Reactor
	t      *testing.T
	dir    string
	served map[string]string // by saltenv:path
	during func(context.Context)

	mu        sync.Mutex
	done, log []string
}

// newRig writes files, given as name and content in turn. DIR stands for their folder.
func newRig(t *testing.T, files ...string) *rig {
	r := &rig{t: t, dir: t.TempDir(), during: func(context.Context) {}}
	for i := 0; i < len(files); i += 2 {
		r.write(files[i], files[i+1])
	}
	return r
}

func (r *rig) write(name, content string) {
	must(0, os.WriteFile(filepath.Join(r.dir, name), []byte(strings.ReplaceAll(content, "DIR", r.dir)), 0o600))
}

func (r *rig) start(setting string, changes ...func(*Config)) *rig {
	cfg := Config{
		Setting: must(yaml.Load([]byte(strings.ReplaceAll(setting, "DIR", r.dir)))),
		Workers: 1, QueueLength: 10000, QueueBytes: 1 << 20, MaxFileBytes: 1 << 20,
		Host: r, Renderer: must(render.New(render.Options{})), Log: slog.New(slog.NewTextHandler(r, nil)),
		Template: render.Input{Vars: value.NewMap("opts", value.NewMap("id", "boss"))},
		Grains:   func(context.Context) *value.Map { return value.NewMap("os", "base") },
	}
	for _, change := range changes {
		change(&cfg)
	}
	r.Reactor = New(cfg)
	r.t.Cleanup(r.Close)
	return r
}

func (r *rig) fire(tag string, pairs ...any) {
	r.Offer(event.Packed{Tag: tag, Data: must(pack.Encode(value.NewMap(pairs...)))})
}

func (r *rig) note(list *[]string, line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*list = append(*list, line)
}

func (r *rig) Write(p []byte) (int, error) {
	r.note(&r.log, strings.ReplaceAll(string(p), r.dir, "DIR"))
	return len(p), nil
}

func (r *rig) Publish(_ context.Context, load, options *value.Map) error {
	load.Update(options)
	r.note(&r.done, load.String())
	return nil
}

func (r *rig) Call(ctx context.Context, kind, fun string, args []any, kwargs *value.Map) error {
	r.during(ctx)
	r.note(&r.done, fmt.Sprint(kind, " ", fun, " ", value.NewList(args...), " ", kwargs))
	return ctx.Err()
}

func (r *rig) Takes(_, fun, param string) bool { return fun == "takes."+param }

func (r *rig) Read(_ context.Context, saltenv, path string) ([]byte, error) {
	if content, ok := r.served[saltenv+":"+path]; ok {
		return []byte(content), nil
	}
	return nil, fs.ErrNotExist
}

// want closes the reactor, and checks what it did.
func (r *rig) want(done ...string) {
	r.t.Helper()
	r.Close()
	if got, want := strings.Join(r.done, "\n"), strings.Join(done, "\n"); got != want {
		r.t.Errorf("did\n%s\nwant\n%s\nlog:\n%s", got, want, r.log)
	}
}

// wantLog checks that one line of the log has all the texts.
func (r *rig) wantLog(texts ...string) {
	r.t.Helper()
	for _, line := range r.log {
		all := true
		for _, text := range texts {
			all = all && strings.Contains(line, text)
		}
		if all {
			return
		}
	}
	r.t.Errorf("no line has %q in\n%s", texts, r.log)
}
