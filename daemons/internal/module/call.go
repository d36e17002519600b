package module

import (
	"context"
	"fmt"
	"runtime/debug"
	"strings"
	"sync/atomic"

	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/framing/value"
)

// frame belongs to one call. A call that it makes gets a frame of its own.
type frame struct {
	job     *value.Map
	retcode atomic.Int64
}

type (
	frameKey struct{}
	depthKey struct{} // overflowing the stack cannot be recovered from
)

// Job returns the publication (jid, fun, tgt, user and so on) that called the
// running function, which Salt passes as __pub_ keywords. It is nil when the
// caller is a template or another function. It must not be changed.
func Job(ctx context.Context) *value.Map {
	if f, ok := ctx.Value(frameKey{}).(*frame); ok {
		return f.job
	}
	return nil
}

// Inner returns the context for work that a function does for its own ends: it
// has no Job, and its return code is dropped.
func Inner(ctx context.Context) context.Context { return context.WithValue(ctx, frameKey{}, &frame{}) }

// SetRetcode sets the return code of the running function's result.
func SetRetcode(ctx context.Context, code int) {
	if f, ok := ctx.Value(frameKey{}).(*frame); ok {
		f.retcode.Store(int64(code))
	}
}

// Retcode returns what SetRetcode last set. With Inner and Forward it tells the
// return code of one call.
func Retcode(ctx context.Context) int {
	if f, ok := ctx.Value(frameKey{}).(*frame); ok {
		return int(f.retcode.Load())
	}
	return 0
}

// Result is the outcome of a job, as a minion reports it.
type Result struct {
	Return  any
	Retcode int
	Success bool
	Out     string // the outputter, if the result names one
	Err     error  // what Return describes, for callers that word it otherwise; see KindOf
}

// Fields returns the result's part of a return load.
func (r Result) Fields() *value.Map {
	m := value.NewMap("success", r.Success, "return", r.Return, "retcode", r.Retcode)
	if r.Out != "" {
		m.Set("out", r.Out)
	}
	return m
}

// Call calls a function as a template or another function does, and returns
// its value. Its return code is dropped. kwargs may be nil.
func (t *Table[E]) Call(ctx context.Context, env E, fun string, args []any, kwargs *value.Map) (any, error) {
	return t.invoke(ctx, &frame{}, env, fun, args, kwargs)
}

// Forward calls a function that the running job chose. The callee sees the same
// Job and sets the same return code, so the rules for jobs still bind it.
func (t *Table[E]) Forward(ctx context.Context, env E, fun string, args []any, kwargs *value.Map) (any, error) {
	fr, ok := ctx.Value(frameKey{}).(*frame)
	if !ok {
		fr = &frame{}
	}
	return t.invoke(ctx, fr, env, fun, args, kwargs)
}

// Run runs a function as a job. arg is the list on the wire (see args.Split),
// and job is the publication (see Job); neither is changed.
func (t *Table[E]) Run(ctx context.Context, env E, fun string, arg []any, job *value.Map) Result {
	return t.RunWith(ctx, env, fun, arg, job, args.Split)
}

// RunWith is Run with another way to read arg.
func (t *Table[E]) RunWith(ctx context.Context, env E, fun string, arg []any, job *value.Map, split args.Splitter) Result {
	own, _ := value.Items(value.Clone(&value.List{Items: arg}))
	positional, kwargs := split(own)
	fr := &frame{job: job}
	ctx, end := t.begin(ctx)
	defer end()
	f, err := t.Find(ctx, env, fun)
	if err != nil {
		return t.failure(fun, nil, err)
	}
	ret, err := f.invoke(ctx, fr, env, positional, kwargs)
	if err != nil {
		return t.failure(fun, f, err)
	}
	code := int(fr.retcode.Load())
	if code == 0 && reportsFailure(ret) {
		code = 1
	}
	return Result{Return: ret, Retcode: code, Success: code == 0, Out: f.Outputter}
}

func (t *Table[E]) invoke(ctx context.Context, fr *frame, env E, fun string, args []any, kwargs *value.Map) (any, error) {
	ctx, end := t.begin(ctx)
	defer end()
	f, err := t.Find(ctx, env, fun)
	if err != nil {
		return nil, err
	}
	return f.invoke(ctx, fr, env, args, kwargs)
}

func (t *Table[E]) begin(ctx context.Context) (context.Context, func()) {
	if t.ext == nil {
		return ctx, func() {}
	}
	return t.ext.Begin(ctx)
}

func (f *Function[E]) invoke(ctx context.Context, fr *frame, env E, args []any, kwargs *value.Map) (ret any, err error) {
	depth, _ := ctx.Value(depthKey{}).(int)
	if depth == value.MaxDepth {
		return nil, fmt.Errorf("functions call each other more than %d deep", depth)
	}
	ctx = context.WithValue(ctx, depthKey{}, depth+1)
	defer func() {
		if p := recover(); p != nil {
			ret, err = nil, Errorf(Crashed, "panic in %s: %v\n%s", f.Name, p, debug.Stack())
		}
	}()
	return f.call(context.WithValue(ctx, frameKey{}, fr), env, &f.Signature, args, kwargs)
}

func reportsFailure(ret any) bool {
	m, _ := ret.(*value.Map)
	return m.Has("result") && !m.Bool("result") || m.Has("success") && !m.Bool("success")
}

// Failure returns the result of a job for fun that ended in err.
func (t *Table[E]) Failure(fun string, err error) Result { return t.failure(fun, t.funcs[fun], err) }

func (t *Table[E]) failure(fun string, f *Function[E], err error) Result {
	r, known := Result{Retcode: 1, Out: "nested", Err: err}, f != nil
	switch kind := KindOf(err); {
	case kind == Unavailable && !known:
		r.Return = t.suggest(fun, err)
	case kind == Invalid:
		r.Return = fmt.Sprintf("ERROR executing '%s': %v", fun, err)
	case kind == BadArguments && known:
		r.Return = fmt.Sprintf("Passed invalid arguments to %s: %v\n%s", fun, err, f.Help())
	case kind == Crashed:
		r.Return = fmt.Sprintf("The minion function caused an exception: %v", err)
	default:
		r.Return = fmt.Sprintf("ERROR: %v", err)
	}
	return r
}

// suggest adds the help of every function whose name begins with fun.
func (t *Table[E]) suggest(fun string, err error) any {
	docs := value.NewMap()
	for _, name := range t.names {
		if strings.HasPrefix(name, fun) {
			docs.Set(name, t.funcs[name].Help())
		}
	}
	if docs.Len() == 0 {
		return err.Error()
	}
	docs.Set(fun, err.Error())
	return docs
}
