package load

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http/httptrace"
	"strings"
	"testing/iotest"
	"time"
)

// Logins names the loop that logs in LoginRate times a second.
const Logins, LoginRate = "API logins", 10

// Calls makes an API's everyday calls, and checks their answers.
type Calls struct {
	*Client
	Minions []string // the ids of all the master's minions, in order
}

// Loops returns the calls that are worth repeating beside other work.
func (c Calls) Loops() []Loop {
	return []Loop{
		{"API test.echo", 200 * time.Millisecond, func(ctx context.Context) error { return c.echo(ctx, "*", c.Minions) }},
		{Logins, time.Second / LoginRate, func(ctx context.Context) error { _, err := c.Login(ctx); return err }},
		{"API manage.up", time.Second, c.up},
		{"API /keys", time.Second, c.keys},
	}
}

// Call makes one call. Successive turns go through the clients and the minions.
func (c Calls) Call(ctx context.Context, turn int) error {
	id := c.Minions[turn%len(c.Minions)]
	switch turn % 7 {
	case 0:
		return c.keys(ctx)
	case 1:
		return c.up(ctx)
	case 2:
		return c.grains(ctx, id)
	case 3:
		return c.start(ctx, id)
	}
	return c.echo(ctx, id, []string{id})
}

// echo has a text of its own, so that another caller's answer would be noticed.
func (c Calls) echo(ctx context.Context, target string, ids []string) error {
	text, want := "text-"+rand.Text(), object{}
	for _, id := range ids {
		want[id] = text
	}
	var got []object
	if err := c.call(ctx, "/", object{"client": "local", "tgt": target, "fun": "test.echo", "arg": []string{text}}, &got); err != nil {
		return err
	}
	return expect("test.echo", got, []object{want})
}

// Ping fails unless the minion answers a test.ping of the local client.
func (c Calls) Ping(ctx context.Context, id string) error {
	var got []object
	if err := c.call(ctx, "/", object{"client": "local", "tgt": id, "fun": "test.ping", "timeout": 60}, &got); err != nil {
		return err
	}
	return expect("test.ping", got, []object{{id: true}})
}

func (c Calls) start(ctx context.Context, id string) error {
	var got []struct{ Minions []string }
	if err := c.call(ctx, "/", object{"client": "local_async", "tgt": id, "fun": "test.ping"}, &got); err != nil {
		return err
	}
	return expect("local_async", got, "[{["+id+"]}]")
}

func (c Calls) grains(ctx context.Context, id string) error {
	var got []map[string]struct{ ID string }
	if err := c.call(ctx, "/minions/"+id, nil, &got); err != nil {
		return err
	}
	return expect("/minions", got, fmt.Sprintf("[map[%s:{%[1]s}]]", id))
}

func (c Calls) up(ctx context.Context) error {
	var got [][]string
	if err := c.call(ctx, "/", object{"client": "runner", "fun": "manage.up"}, &got); err != nil {
		return err
	}
	return expect("manage.up", got, [][]string{c.Minions})
}

func (c Calls) keys(ctx context.Context) error {
	var got struct{ Minions []string }
	if err := c.call(ctx, "/keys", nil, &got); err != nil {
		return err
	}
	return expect("/keys", got.Minions, c.Minions)
}

// HangUp begins a call and drops its connection. Successive turns do so in the
// middle of the body, while the job runs, and with the answer unread.
func (c Calls) HangUp(ctx context.Context, turn int) error {
	ctx, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	gone := errors.New("the caller hung up")
	job := func(fields string) io.Reader {
		return strings.NewReader(fmt.Sprintf(`{"client": "local", "tgt": %q, %s`, c.Minions[0], fields))
	}
	var body io.Reader
	switch turn % 3 {
	case 0:
		body = io.MultiReader(job(""), iotest.ErrReader(gone))
	case 1:
		body = job(`"fun": "test.sleep", "arg": [1]}`)
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) {
			time.AfterFunc(100*time.Millisecond, func() { leave(gone) })
		}})
	default:
		body = job(`"fun": "grains.items"}`)
	}
	answer, err := c.open(ctx, "/", body)
	if err == nil {
		leave(gone)
		return answer.Close()
	}
	if errors.Is(err, gone) {
		return nil
	}
	return err
}
