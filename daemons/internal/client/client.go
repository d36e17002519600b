// Package client runs jobs through a master. It uses only clear commands and the
// event bus, so it works in front of Brine's master or Python's, and inside a
// master as well as beside one. It starts no goroutines.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/framing/value"
)

// requestTimeout is how long a master may take to answer one command.
const requestTimeout = 30 * time.Second

var (
	// ErrUnreachable reports that the master's port or its bus does not answer.
	ErrUnreachable = errors.New("cannot reach the master")
	// ErrNoMinions reports a target that names nobody. Nothing was sent.
	ErrNoMinions = errors.New("no minions matched the target")
)

// A Refusal is a master's answer to a command that it did not carry out.
type Refusal struct {
	Name    string // such as AuthenticationError; it may be empty
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// A Client is safe for concurrent use. All of its fields must be set, but
// only one of Key and Credentials.
type Client struct {
	Conn channel.Requester
	// Listen opens a listener on the master's bus, which the client closes.
	Listen func(context.Context) (*event.Listener, error)
	// User is the name that jobs are recorded under.
	User string
	// Key returns the user's key. It is asked for each command, since Python's
	// master makes new keys whenever it starts.
	Key func() (string, error)
	// Credentials holds token, or eauth, username and password. If it is set,
	// every command carries it, and none carries a key.
	Credentials *value.Map
	// Timeout is how long returns are awaited before minions are asked whether
	// they are still working, and GatherTimeout how long they have to say.
	Timeout, GatherTimeout time.Duration
	Log                    *slog.Logger
}

// A Request asks minions to run a function.
type Request struct {
	Target roster.Target
	// Fun is a function's name and Arg its list from args.Join, or each is a list of those.
	Fun, Arg  any
	Returners string
	// Options are passed on to the minions: metadata, ret_config and the like.
	Options *value.Map
	// JID is left empty for the master to choose.
	JID string
	// Timeout and GatherTimeout replace the client's if they are positive.
	Timeout, GatherTimeout time.Duration
}

// Seconds converts a time that a user gave. Beyond a century it would overflow.
func Seconds(s float64) time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(min(s, century) * float64(time.Second))
}

// Published describes a job that has been sent.
type Published struct {
	JID     string
	Minions []string // those expected to return
	Missing []string // those that the target lists, but whose keys are not accepted

	byBrine bool
}

// Publish sends a job and does not wait for its returns.
func (c *Client) Publish(ctx context.Context, r Request) (Published, error) {
	kwargs := value.NewMap()
	kwargs.Update(r.Options)
	if r.Target.Delimiter != "" {
		kwargs.Set("delimiter", r.Target.Delimiter)
	}
	if r.Arg == nil {
		r.Arg = value.NewList()
	}
	reply, err := c.call(ctx, "publish", value.NewMap("client", "brine", "tgt", r.Target.Expr, "tgt_type", cmp.Or(r.Target.Type, "glob"),
		"fun", r.Fun, "arg", r.Arg, "ret", r.Returners, "jid", r.JID, "kwargs", kwargs))
	if err != nil {
		return Published{}, err
	}
	load := reply.Map("load")
	p := Published{load.Text("jid"), load.Strings("minions"), load.Strings("missing"), reply.Text("server") == "brine"}
	switch {
	case load == nil:
		return p, errors.New("the master did not publish the job; its log says why")
	case p.JID == "" || len(p.Minions) == 0:
		return p, ErrNoMinions
	}
	return p, nil
}

// Runner has the master start a runner, whose result is fired under tag + "/ret".
func (c *Client) Runner(ctx context.Context, fun string, positional []any, kwargs *value.Map) (tag, jid string, err error) {
	if kwargs == nil {
		kwargs = value.NewMap()
	}
	reply, err := c.call(ctx, "runner", value.NewMap("fun", fun, "kwarg", value.NewMap("arg", value.NewList(positional...), "kwarg", kwargs)))
	if err == nil && reply.Text("tag") == "" {
		err = errors.New("the master did not start the runner; its log says why")
	}
	return reply.Text("tag"), reply.Text("jid"), err
}

// RunnerResult is [Client.Runner], but waits for the data of the ret event, whose
// large values are trimmed like those of any other.
func (c *Client) RunnerResult(ctx context.Context, fun string, positional []any, kwargs *value.Map) (*value.Map, error) {
	listener, err := c.Listen(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	defer listener.Close()
	tag, _, err := c.Runner(ctx, fun, positional, kwargs)
	for err == nil {
		var e event.Packed
		if e, err = listener.Next(ctx); err == nil && e.Tag == tag+"/ret" {
			decoded, err := e.Decode()
			return decoded.Data, err
		}
	}
	return nil, err
}

// Connected returns the minions that the master takes to be connected.
func (c *Client) Connected(ctx context.Context) ([]string, error) {
	reply, err := c.call(ctx, "wheel", value.NewMap("fun", "minions.connected"))
	data := reply.Map("data")
	if err == nil && !data.Bool("success") {
		err = fmt.Errorf("the master cannot say who is connected: %s", value.Str(data.Get("return")))
	}
	return data.Strings("return"), err
}

// Wheel runs a wheel function, whose arguments are fields of low beside fun. It
// returns the master's reply: tag, and data with return and success.
func (c *Client) Wheel(ctx context.Context, low *value.Map) (*value.Map, error) {
	return c.call(ctx, "wheel", low.Copy())
}

// call adds the credentials to load and sends it as the clear command cmd.
func (c *Client) call(ctx context.Context, cmd string, load *value.Map) (*value.Map, error) {
	// Without a key the command is still sent, to tell a master that is down from one that refuses.
	var keyErr error
	switch {
	case c.Credentials == nil:
		var key string
		key, keyErr = c.Key()
		load.Set("key", key)
		if cmd != "wheel" { // Salt 3006 would pass user on to the function
			load.Set("user", c.User)
		}
	case cmd == "publish":
		load.Map("kwargs").Update(c.Credentials)
		load.Update(value.NewMap("key", "", "user", c.User))
	default:
		// Python's wheel would take a field named key for an argument.
		load.Update(c.Credentials)
	}
	load.Set("cmd", cmd)
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer, err := channel.CallClear(limited, c.Conn, load)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, transport.ErrNotSent), errors.Is(err, transport.ErrNoReply):
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	case err != nil:
		return nil, err
	}
	reply, _ := answer.(*value.Map)
	refusal := refusalIn(answer)
	switch {
	case refusal == nil:
		return reply, nil
	case keyErr != nil:
		return nil, fmt.Errorf("%w (%w)", refusal, keyErr)
	}
	return nil, refusal
}

func refusalIn(answer any) *Refusal {
	reply, ok := answer.(*value.Map)
	switch detail := reply.Map("error"); {
	case !ok:
		return &Refusal{Message: "The master refused the command: " + value.Repr(answer)}
	case detail != nil:
		return &Refusal{detail.Text("name"), detail.Text("message")}
	case reply.Bool("error"):
		return &Refusal{Message: value.Str(reply.Get("error"))}
	}
	return nil
}
