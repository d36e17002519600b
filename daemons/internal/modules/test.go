package modules

import (
	"cmp"
	"context"
	"errors"
	"math/big"
	"strings"
	"time"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/version"
	"github.com/brine/brine/framing/value"
)

// maxFib keeps test.fib's result to some tens of kilobytes.
const maxFib = 100_000

func testModule() module.Module[*Env] {
	constant := func(name, doc string, v any) module.Function[*Env] {
		return module.Func(name, doc, func(context.Context, *Env, module.None) (any, error) { return v, nil })
	}
	return module.New("test",
		constant("ping", "Return True, to show that the minion answers.", true),
		constant("true", "Return True.", true),
		constant("false", "Return False.", false),
		constant("version", "Return the release of Salt that Brine follows.", version.Salt),
		module.Func("versions_report", "Return the versions of Brine, its libraries and its host.",
			func(context.Context, *Env, module.None) (string, error) {
				return strings.TrimSuffix(version.Report(), "\n"), nil
			}).Alias("versions"),
		module.Func("echo", "Return the argument.", testEcho),
		module.Func("outputter", "Return the argument, to try an outputter on it.", testOutputter),
		module.Func("arg", "Return the arguments, with the job's fields as __pub_ keywords.", testArg),
		module.Func("arg_clean", "Return the arguments.", testArgClean),
		module.Func("arg_repr", "Return the arguments as Python would print them.", testArgRepr),
		module.Func("arg_type", "Return the types of the arguments.", testArgType),
		module.Func("kwarg", "Return the keyword arguments, with the job's fields as __pub_ keywords.", testKwarg),
		module.Func("sleep", "Wait, then return True.", testSleep),
		module.Func("rand_sleep", "Wait for a random time, then return True.", testRandSleep),
		module.Func("retcode", "Return True with the given return code.", testRetcode),
		module.Func("exception", "Fail as a function with a fault would.", testException),
		module.Func("raise_exception", "Fail as the named Python exception would make a job fail.", testRaise),
		module.Func("assertion", "Fail unless the argument is true.", testAssertion),
		module.Func("fib", "Return a Fibonacci number and the seconds that it took.", testFib),
		module.Func("random_hash", "Return the hash of a random number.", testRandomHash).Alias("rand_str"),
		module.Func("conf_test", "Return the setting test.foo.", testConf),
		module.Func("get_opts", "Return the configuration, with the grains.", testOpts).Alias("opts_pkg"),
		module.Func("cross_test", "Call another function.", testCross),
		module.Func("try", "Call another function, and return None if it fails.", testTry),
	)
}

func testEcho(_ context.Context, _ *Env, a struct {
	Text any `salt:"text,required"`
}) (any, error) {
	return a.Text, nil
}

func testOutputter(_ context.Context, _ *Env, a struct {
	Data any `salt:"data,required"`
}) (any, error) {
	return a.Data, nil
}

type anyKeywords struct {
	Kwargs *value.Map `salt:"kwargs,kwargs"`
}

type anyArgs struct {
	Args []any `salt:"args,varargs"`
	anyKeywords
}

// withJob adds the job's fields to kwargs, as Salt does for every function.
func withJob(ctx context.Context, kwargs *value.Map) *value.Map {
	for key, v := range module.Job(ctx).All() {
		kwargs.Set("__pub_"+value.Str(key), value.Clone(v))
	}
	return kwargs
}

func testKwarg(ctx context.Context, _ *Env, a anyKeywords) (*value.Map, error) {
	return withJob(ctx, a.Kwargs), nil
}

func testArgClean(_ context.Context, _ *Env, a anyArgs) (*value.Map, error) {
	return value.NewMap("args", value.Tuple(a.Args), "kwargs", a.Kwargs), nil
}

func testArg(ctx context.Context, _ *Env, a anyArgs) (*value.Map, error) {
	return value.NewMap("args", value.Tuple(a.Args), "kwargs", withJob(ctx, a.Kwargs)), nil
}

func testArgRepr(ctx context.Context, _ *Env, a anyArgs) (*value.Map, error) {
	return value.NewMap("args", value.Repr(value.Tuple(a.Args)), "kwargs", value.Repr(withJob(ctx, a.Kwargs))), nil
}

func testArgType(ctx context.Context, _ *Env, a anyArgs) (*value.Map, error) {
	class := func(v any) string { return "<class '" + value.TypeName(v) + "'>" }
	positional, named := value.NewList(), value.NewMap()
	for _, v := range a.Args {
		positional.Append(class(v))
	}
	for key, v := range withJob(ctx, a.Kwargs).All() {
		named.Set(key, class(v))
	}
	return value.NewMap("args", positional, "kwargs", named), nil
}

func testSleep(ctx context.Context, _ *Env, a struct {
	Length float64 `salt:"length,required" doc:"Seconds to wait."`
}) (bool, error) {
	d, err := duration("length", a.Length)
	if err != nil {
		return false, err
	}
	return true, sleep(ctx, d)
}

func testRandSleep(ctx context.Context, _ *Env, a struct {
	Max float64 `salt:"max" default:"60" doc:"The longest wait, in seconds."`
}) (bool, error) {
	d, err := duration("max", a.Max)
	if err != nil {
		return false, err
	}
	return true, sleep(ctx, time.Duration(randomUpTo(int64(d))))
}

func testRetcode(ctx context.Context, _ *Env, a struct {
	Code int `salt:"code" default:"42"`
}) (bool, error) {
	module.SetRetcode(ctx, a.Code)
	return true, nil
}

func testException(_ context.Context, _ *Env, a struct {
	Message string `salt:"message" default:"Test Exception"`
}) (any, error) {
	return nil, module.Errorf(module.Crashed, "Exception: %s", a.Message)
}

func testRaise(_ context.Context, _ *Env, a struct {
	Name string `salt:"name,required" doc:"Such as TypeError or salt.exceptions.CommandExecutionError."`
	Args []any  `salt:"args,varargs"`
}) (any, error) {
	message := ""
	if len(a.Args) > 0 {
		message = value.Str(a.Args[0])
	}
	switch a.Name {
	case "salt.exceptions.CommandExecutionError":
		return nil, errors.New(message)
	case "salt.exceptions.SaltInvocationError":
		return nil, module.Invalidf("%s", message)
	case "TypeError":
		return nil, module.Errorf(module.BadArguments, "%s", message)
	}
	return nil, module.Errorf(module.Crashed, "%s: %s", a.Name, message)
}

func testAssertion(_ context.Context, _ *Env, a struct {
	Assertion bool `salt:"assertion,required"`
}) (any, error) {
	if !a.Assertion {
		return nil, module.Errorf(module.Crashed, "AssertionError")
	}
	return nil, nil
}

func testFib(_ context.Context, _ *Env, a struct {
	Num int `salt:"num,required" doc:"Which number, up to 100000."`
}) (value.Tuple, error) {
	if a.Num < 0 || a.Num > maxFib {
		return nil, module.Invalidf("num must be from 0 to %d", maxFib)
	}
	start := time.Now()
	current, next := big.NewInt(0), big.NewInt(1)
	for range a.Num {
		current, next = next, current.Add(current, next)
	}
	return value.Tuple{value.Of(current), time.Since(start).Seconds()}, nil
}

func testRandomHash(_ context.Context, env *Env, a struct {
	Size     int64  `salt:"size" default:"9999999999" doc:"The largest number to hash."`
	HashType string `salt:"hash_type" doc:"The algorithm; by default the setting hash_type."`
}) (string, error) {
	if a.Size < 0 {
		return "", module.Invalidf("size must not be negative")
	}
	algorithm := cmp.Or(a.HashType, env.Opts.Text("hash_type"), "sha256")
	return hexDigest(algorithm, strings.NewReader(value.Str(randomUpTo(a.Size))))
}

func testConf(ctx context.Context, env *Env, _ module.None) (any, error) {
	return configOption(ctx, env, configOptionArgs{Value: "test.foo"})
}

func testOpts(ctx context.Context, env *Env, _ module.None) (*value.Map, error) {
	opts := value.NewMap()
	opts.Update(env.Opts)
	opts.Set("grains", env.Grains.All(ctx))
	return opts.Clone(), nil
}

func testCross(ctx context.Context, env *Env, a struct {
	Func string `salt:"func,required"`
	Args []any  `salt:"args"`
}) (any, error) {
	return env.Funcs.Forward(ctx, env, a.Func, a.Args, nil)
}

func testTry(ctx context.Context, env *Env, a struct {
	Module    string `salt:"module,required" doc:"The function to call."`
	ReturnErr bool   `salt:"return_try_exception" default:"false" doc:"Return the error's text instead of None."`
	anyKeywords
}) (any, error) {
	ret, err := env.Funcs.Forward(ctx, env, a.Module, nil, a.Kwargs)
	if err != nil && a.ReturnErr {
		ret = err.Error()
	}
	return ret, nil
}
