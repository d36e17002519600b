package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/framing/value"
)

// A call is one chunk of lowstate. Its fields are taken out of low as they are read.
type call struct {
	client.Client
	b        *backend
	low      *value.Map
	interest *interest // of the latest listener
	fault    error     // the first field that was wrong
}

// clients are Salt's names for the ways to run a chunk.
var clients = map[string]func(*call, context.Context) ([]any, error){
	"local": (*call).local, "local_async": (*call).localAsync, "local_batch": (*call).localBatch, "local_subset": (*call).localSubset,
	"runner": (*call).runner, "runner_async": (*call).runnerAsync, "wheel": (*call).wheel, "wheel_async": (*call).wheelAsync,
	"ssh": func(*call, context.Context) ([]any, error) {
		return nil, refuse(http.StatusBadRequest, "The ssh client is not implemented.")
	},
}

func (b *backend) Run(ctx context.Context, low *value.Map) ([]any, error) {
	name := value.Str(low.Get("client"))
	run, known := clients[name]
	switch {
	case !known:
		return nil, refuse(http.StatusBadRequest, "Invalid client specified: '%.80s'", name)
	case !slices.Contains(b.cfg.NetapiEnableClients, name):
		return nil, refuse(http.StatusBadRequest, "Client disabled: '%s'. Add to 'netapi_enable_clients' master config option to enable.", name)
	case !low.Has("token") && !low.Has("eauth"):
		return nil, refuse(http.StatusUnauthorized, "No authentication credentials given")
	case low.Bool("raw_shell"):
		return nil, refuse(http.StatusUnauthorized, "Raw shell option not allowed.")
	}
	results, err := run(b.newCall(low), ctx)
	if errors.Is(err, client.ErrNoMinions) {
		return []any{value.NewMap()}, nil
	}
	return results, b.explain(ctx, err)
}

func (b *backend) newCall(low *value.Map) *call {
	c := &call{b: b, low: value.NewMap(), Client: client.Client{
		Conn: b.quick, Credentials: pick(low, "token"), User: b.cfg.User,
		Timeout: b.cfg.Timeout, GatherTimeout: b.cfg.GatherJobTimeout, Log: b.log,
	}}
	if c.Credentials.Len() == 0 {
		c.Conn, c.Credentials = b.withPassword(low), pick(low, passwordFields...)
	}
	c.Listen = func(context.Context) (*event.Listener, error) {
		c.interest = new(interest)
		return b.feed.listen(c.interest)
	}
	// The caller has no say in the fields by which a master knows a command and its sender.
	for key, v := range low.All() {
		name := value.Str(key)
		if !slices.Contains(passwordFields, name) && !strings.HasPrefix(name, "__") &&
			!slices.Contains([]string{"client", "cmd", "key", "token", "user"}, name) {
			c.low.Set(name, v)
		}
	}
	return c
}

// listOf takes one item in the place of a list.
func listOf(v any) []any {
	items, isList := value.Items(v)
	if !isList && v != nil {
		return []any{v}
	}
	return items
}

func (c *call) take(name string) any {
	v, _ := c.low.Delete(name)
	return v
}

func (c *call) wrong(name, want string, v any) {
	if c.fault == nil {
		c.fault = refuse(http.StatusBadRequest, "The field %s must be %s, not %.60s.", name, want, value.Repr(v))
	}
}

func (c *call) text(name string) string {
	v := c.take(name)
	text, ok := v.(string)
	if !ok && v != nil {
		c.wrong(name, "text", v)
	}
	return text
}

// number takes text too, as a form gives it. It is 0 if the field is absent.
func (c *call) number(name string) float64 {
	v := c.take(name)
	n, err := strconv.ParseFloat(value.Str(v), 64)
	if v != nil && (err != nil || !(n >= 0)) {
		c.wrong(name, "a number that is not negative", v)
		return 0
	}
	return n
}

func (c *call) seconds(name string) time.Duration { return client.Seconds(c.number(name)) }

func (c *call) flag(name string) bool {
	v := c.take(name)
	if text, ok := v.(string); ok {
		v = args.Yamlify(text)
	}
	return value.Truthy(v)
}

func (c *call) mapping(name string) *value.Map {
	v := c.take(name)
	m, ok := v.(*value.Map)
	if !ok && value.Truthy(v) {
		c.wrong(name, "a mapping", v)
	}
	return m
}

func (c *call) function() string {
	fun := c.text("fun")
	if fun == "" {
		c.wrong("fun", "a function's name", nil)
	}
	return fun
}

// runnerCall reads arg as a command line. Every field that is left is a keyword argument.
func (c *call) runnerCall() (fun string, positional []any, kwargs *value.Map) {
	fun, kwargs = c.function(), value.NewMap()
	positional, parsed := args.ParseValues(listOf(c.take("arg")), nil)
	kwargs.Update(parsed)
	kwargs.Update(c.mapping("kwarg"))
	kwargs.Update(c.low)
	return fun, positional, kwargs
}

func (c *call) runner(ctx context.Context) ([]any, error) {
	timeout, full := cmp.Or(c.seconds("timeout"), c.b.cfg.RESTTimeout), c.flag("full_return")
	fun, positional, kwargs := c.runnerCall()
	if c.fault != nil {
		return nil, c.fault
	}
	listen, noJob := c.Listen, ""
	c.Listen = func(ctx context.Context) (*event.Listener, error) {
		defer func() { c.interest.jid.Store(&noJob) }()
		return listen(ctx)
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	data, err := c.RunnerResult(limited, fun, positional, kwargs)
	switch {
	case err != nil && limited.Err() != nil:
		return nil, refuse(http.StatusGatewayTimeout, "The runner did not return within %v, and may still be running.", timeout)
	case err != nil:
		return nil, err
	case full:
		return []any{value.NewMap("data", data, "tag", fmt.Sprintf("salt/run/%s/ret", data.Text("jid")))}, nil
	}
	return []any{data.Get("return")}, nil
}

func (c *call) runnerAsync(ctx context.Context) ([]any, error) {
	c.take("full_return") // there is no return to shape
	fun, positional, kwargs := c.runnerCall()
	if c.fault != nil {
		return nil, c.fault
	}
	tag, jid, err := c.Runner(ctx, fun, positional, kwargs)
	return []any{value.NewMap("tag", tag, "jid", jid)}, err
}

func (c *call) callWheel(ctx context.Context) (*value.Map, error) {
	c.take("full_return") // the reply is always whole
	c.low.Set("fun", c.function())
	if c.low.Has("arg") {
		c.low.Set("arg", value.NewList(listOf(c.low.Get("arg"))...))
	}
	if c.fault != nil {
		return nil, c.fault
	}
	if c.Credentials.Has("token") {
		c.Conn = c.b.wheel
	}
	return c.Wheel(ctx, c.low)
}

func (c *call) wheel(ctx context.Context) ([]any, error) {
	reply, err := c.callWheel(ctx)
	return []any{reply}, err
}

// wheelAsync waits too, since a master runs the wheel no other way. The caller
// thus learns of a refusal, and gets the id under which the job really ran.
func (c *call) wheelAsync(ctx context.Context) ([]any, error) {
	reply, err := c.callWheel(ctx)
	return []any{value.NewMap("tag", reply.Get("tag"), "jid", reply.Map("data").Get("jid"))}, err
}
