package render

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"testing"

	"go.uber.org/goleak"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

const recordedFile = "testdata/recorded.json"

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(stoppingClock{m})
}

type stoppingClock struct{ *testing.M }

func (m stoppingClock) Run() int {
	defer pyre.StopClock()
	return m.M.Run()
}

func newRenderer(t testing.TB, opts Options) *Renderer {
	t.Helper()
	if opts.Log == nil {
		opts.Log = slog.New(slog.DiscardHandler)
	}
	r, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// recorded returns variables, files, and cases: each a template and Salt's
// output, which is null for a failure.
func recorded(t testing.TB) *value.Map {
	t.Helper()
	text, err := os.ReadFile(recordedFile)
	if err != nil {
		t.Fatal(err)
	}
	v, err := pyjson.Load(text)
	suite, _ := v.(*value.Map)
	if err != nil || len(suite.List("cases")) == 0 {
		t.Fatalf("no cases in %s: %v", recordedFile, err)
	}
	return suite
}

func loaderOf(files *value.Map) func(context.Context, string) ([]byte, error) {
	return func(_ context.Context, name string) ([]byte, error) {
		if !files.Has(name) {
			return nil, fs.ErrNotExist
		}
		return files.Bytes(name), nil
	}
}

// suiteInput sets a template up as testdata/oracle.py does.
func suiteInput(suite *value.Map, template string) Input {
	vars := suite.Map("variables")
	return Input{
		Name: "app/web/init.sls", SLS: "app.web", Saltenv: "base", Source: []byte(template),
		Vars: vars, Loader: loaderOf(suite.Map("files")),
		Find: findIf(func(fun string) bool { return fun == "pillar.get" }),
		Call: func(_ context.Context, _ string, args []any, kwargs *value.Map) (any, error) {
			if len(args) == 0 {
				return nil, errors.New("no key")
			}
			if v, ok := data.Traverse(vars.Map("pillar"), value.Str(args[0]), ""); ok {
				return v, nil
			}
			if len(args) > 1 {
				return args[1], nil
			}
			if v, ok := kwargs.Lookup("default"); ok {
				return v, nil
			}
			return "", nil
		},
	}
}

func checkAnswer(t *testing.T, r *Renderer, suite *value.Map, template string, want any) {
	t.Helper()
	got, err := r.Text(t.Context(), suiteInput(suite, template))
	var failure *jinja.Error
	switch {
	case errors.As(err, &failure) && (want != nil || errors.Is(err, jinja.ErrInternal)):
		t.Errorf("%q\n fails: %s\n Salt: %s", template, failure.Message, value.Repr(want))
	case err == nil && got != want || err != nil && want != nil:
		t.Errorf("%q\n got:  %s %v\n Salt: %s", template, value.Repr(got), err, value.Repr(want))
	}
}

func TestRecordedCases(t *testing.T) {
	suite, r := recorded(t), newRenderer(t, Options{})
	for _, item := range suite.List("cases") {
		c := item.(*value.Map)
		checkAnswer(t, r, suite, c.Text("template"), c.Get("output"))
	}
	if !value.Equal(suite, recorded(t)) {
		t.Error("a template changed the caller's variables")
	}
}
