package module

import (
	"context"
	"reflect"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

type sampleArgs struct {
	Name  string     `salt:"name,required" doc:"What to call it."`
	Count int        `salt:"count" default:"2"`
	_     any        `salt:"fancy,unsupported" default:"false"`
	Limit Opt[int64] `salt:"limit"`
	sampleKeywords
}

type sampleKeywords struct {
	Tags  []string   `salt:"tags,keyword"`
	Ratio float64    `salt:"ratio,keyword" default:"0.5"`
	Extra *value.Map `salt:"extra,keyword"`
}

type restArgs struct {
	First  any        `salt:"first"`
	Args   []any      `salt:"args,varargs"`
	Kwargs *value.Map `salt:"kwargs,kwargs"`
}

func sample(_ context.Context, _ int, a sampleArgs) ([]any, error) {
	return []any{a.Name, a.Count, a.Limit.Or(-1), a.Limit.Given, a.Tags, a.Ratio}, nil
}

func newTable() (table *Table[int]) {
	table = NewTable(New("cmd",
		Func("sample", "A sample.", sample).Alias("again").Out("txt"),
		Func("swapped", "Another order.", sample).Positional("name ratio"),
		Func("rest", "Returns all.", func(_ context.Context, _ int, a restArgs) (value.Tuple, error) {
			return value.Tuple{a.First, value.Tuple(a.Args), a.Kwargs}, nil
		}),
	), New("x",
		Func("panic", "Panics.", func(context.Context, int, None) (any, error) { panic("oh no") }),
		Func("inner", "Sets a code.", func(ctx context.Context, _ int, _ None) (any, error) {
			SetRetcode(ctx, 7)
			return Job(ctx).Get("jid"), nil
		}),
		Func("call", "Calls.", func(ctx context.Context, env int, _ None) (any, error) {
			return table.Call(ctx, env, "x.inner", nil, nil)
		}),
		Func("forward", "Forwards.", func(ctx context.Context, env int, _ None) (any, error) {
			return table.Forward(ctx, env, "x.inner", nil, nil)
		}),
		Func("loop", "Never ends.", func(ctx context.Context, env int, _ None) (any, error) {
			return table.Call(ctx, env, "x.loop", nil, nil)
		}),
	))
	return table
}

func run(table *Table[int], fun string, arg ...any) Result {
	return table.Run(context.Background(), 0, fun, value.NewList(arg...).Items, value.NewMap("jid", "1"))
}

func TestRun(t *testing.T) {
	table := newTable()
	for _, c := range []struct {
		call    []any
		retcode int
		begins  string
	}{
		{[]any{"cmd.sample", 5}, 0, "['5', 2, -1, False, [], 0.5]"},
		{[]any{"cmd.again", "a", "3", false, nil, "tags=b", "ratio=2"}, 0, "['a', 3, -1, True, ['b'], 2.0]"},
		{[]any{"cmd.sample", value.NewMap("__kwarg__", true, "name", "a", "limit", 0, "__pub_user", "root")}, 0, "['a', 2, 0, True"},
		{[]any{"cmd.swapped", "a", 1.5, "count=1"}, 0, "['a', 1, -1, False, [], 1.5]"},
		{[]any{"cmd.rest", 1, 2, "k=3", "__pub_user=root"}, 0, "(1, (2,), {'k': 3})"},
		{[]any{"cmd.sample", "a", 1, true}, 1, "ERROR executing 'cmd.sample': The argument 'fancy' is not supported by Brine"},
		{[]any{"cmd.sample", "a", "b=1"}, 1, "ERROR executing 'cmd.sample': The following keyword arguments are not valid: b=1"},
		{[]any{"cmd.sample", "a", 1.5}, 1, "Passed invalid arguments to cmd.sample: sample() argument 'count' must be an integer, not float\n\n    A sample."},
		{[]any{"cmd.sample", nil}, 1, "Passed invalid arguments to cmd.sample: sample() argument 'name' must be a string, not NoneType"},
		{[]any{"cmd.sample", "a", "extra=1"}, 1, "Passed invalid arguments to cmd.sample: sample() argument 'extra' must be a dictionary, not int"},
		{[]any{"cmd.sam"}, 1, `{'cmd.sample': '\n    A sample.`},
		{[]any{"x.panic"}, 1, "The minion function caused an exception: panic in x.panic: oh no"},
		{[]any{"x.loop"}, 1, "ERROR: functions call each other more than 256 deep"},
		{[]any{"x.inner"}, 7, "1"},
		{[]any{"x.forward"}, 7, "1"},
		{[]any{"x.call"}, 0, "None"},
	} {
		res := run(table, c.call[0].(string), c.call[1:]...)
		if !strings.HasPrefix(value.Str(res.Return), c.begins) || res.Retcode != c.retcode || res.Success != (c.retcode == 0) {
			t.Errorf("%v: got %v, want %q and %d", c.call, res.Fields(), c.begins, c.retcode)
		}
	}
	if out := run(table, "cmd.again", "a").Out; out != "txt" {
		t.Errorf("the outputter is %q", out)
	}
}

func TestRunCopiesItsArguments(t *testing.T) {
	given := value.NewMap()
	if got := run(newTable(), "cmd.rest", given).Return.(value.Tuple)[0]; got == any(given) {
		t.Error("the function could change the job's own arguments")
	}
}

func TestFilter(t *testing.T) {
	for want, filtered := range map[string]*Table[int]{
		"x.call x.forward x.inner x.loop x.panic": newTable().Filter([]string{"cmdmod"}, nil),
		"cmd.rest cmd.swapped":                    newTable().Filter([]string{"cmd.again"}, []string{"cmd"}),
		"":                                        newTable().Filter([]string{"x"}, []string{"x"}),
	} {
		if got := strings.Join(filtered.Names(), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if res := run(filtered, "cmd.sample", "a"); KindOf(res.Err) != Unavailable {
			t.Errorf("a filtered function gave %v", res.Fields())
		}
	}
}

func TestArgspec(t *testing.T) {
	f, _ := newTable().Lookup("cmd.sample")
	const want = "{'args': ['name', 'count', 'fancy', 'limit'], 'defaults': (2, False, None), 'varargs': None, 'kwargs': True}"
	if got := f.Argspec().String(); got != want {
		t.Errorf("got %s", got)
	}
}

func TestMalformedTagsPanic(t *testing.T) {
	for _, f := range []reflect.StructField{
		{Name: "Untagged", Type: reflect.TypeFor[int]()},
		{Name: "Option", Type: reflect.TypeFor[int](), Tag: `salt:"a,varargs"`},
		{Name: "Default", Type: reflect.TypeFor[int](), Tag: `salt:"a" default:"x"`},
		{Name: "Type", Type: reflect.TypeFor[uint8](), Tag: `salt:"a"`},
	} {
		t.Run(f.Name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("it was accepted")
				}
			}()
			inspect("f", reflect.StructOf([]reflect.StructField{f}))
		})
	}
}

// FuzzBind checks that no arg list crashes the binder or is changed by it, and
// that *args keeps every positional argument.
func FuzzBind(f *testing.F) {
	for _, seed := range []string{
		`[a, 1, false, 2]`, `[a, "tags=[b, c]", ratio=1e3]`, `[[1], {}, null, 1.5, 99999999999999999999]`,
		`[{__kwarg__: true, name: a, 1: 2, extra: {}}, name=b]`,
	} {
		f.Add([]byte(seed))
	}
	table := newTable()
	f.Fuzz(func(t *testing.T, text []byte) {
		doc, _ := yaml.Load(text)
		arg, _ := value.Items(doc)
		before := value.Repr(doc)
		for _, fun := range []string{"cmd.sample", "cmd.swapped", "cmd.rest"} {
			res := run(table, fun, arg...)
			if kind := KindOf(res.Err); res.Err != nil && kind != Invalid && kind != BadArguments {
				t.Fatalf("%s: %v", fun, res.Err)
			}
			if got, ok := res.Return.(value.Tuple); ok {
				if positional, _ := args.Split(arg); len(got[1].(value.Tuple)) != max(len(positional)-1, 0) {
					t.Fatalf("%s became %s", before, value.Repr(got))
				}
			}
		}
		if after := value.Repr(doc); after != before {
			t.Fatalf("%s was changed to %s", before, after)
		}
	})
}
