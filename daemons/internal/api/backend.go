package api

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/framing/value"
	"github.com/brine/brine/netapi"
)

// commandTimeout is how long the master may take over a token or an event.
const commandTimeout = 30 * time.Second

// backend is the [netapi.Backend] of a master.
type backend struct {
	cfg    *config.API
	log    *slog.Logger
	feed   *feed
	sender *event.Sender
	// A connection carries one command at a time. Checking a password and
	// running the wheel can be slow, so neither holds up the rest.
	quick, passwords, wheel channel.Requester
	turns                   turns
}

func refuse(status int, format string, args ...any) error {
	return &netapi.Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

// pick returns those of the named fields that from has.
func pick(from *value.Map, names ...string) *value.Map {
	picked := value.NewMap()
	for _, name := range names {
		if v, ok := from.Lookup(name); ok {
			picked.Set(name, v)
		}
	}
	return picked
}

// passwordFields are what a login may give the master.
var passwordFields = []string{"eauth", "username", "password"}

func (b *backend) Login(ctx context.Context, credentials *value.Map) (netapi.Token, error) {
	load := pick(credentials, passwordFields...)
	load.Update(pick(credentials, "token_expire"))
	data, err := b.command(ctx, b.withPassword(load), "mk_token", load)
	if err != nil {
		return netapi.Token{}, err
	}
	if data.Text("token") == "" {
		return netapi.Token{}, refuse(http.StatusUnauthorized, "Could not authenticate using provided credentials")
	}
	return b.describe(data), nil
}

func (b *backend) Lookup(ctx context.Context, id string) (netapi.Token, error) {
	data, err := b.command(ctx, b.quick, "get_token", value.NewMap("token", id))
	if err != nil {
		return netapi.Token{}, err
	}
	if !data.Has("name") || !data.Has("expire") {
		return netapi.Token{}, refuse(http.StatusUnauthorized, "No permission -- see authorization schemes")
	}
	return b.describe(data), nil
}

// Revoke has no effect on Python's master, which has no such command.
func (b *backend) Revoke(ctx context.Context, id string) error {
	_, err := b.command(ctx, b.quick, "rm_token", value.NewMap("token", id))
	return err
}

// command sends a clear command about tokens. An empty or false reply, which is
// how a master says no to these, reads as an empty map.
func (b *backend) command(ctx context.Context, conn channel.Requester, cmd string, load *value.Map) (*value.Map, error) {
	limited, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	load.Set("cmd", cmd)
	answer, err := channel.CallClear(limited, conn, load)
	reply, _ := answer.(*value.Map)
	if detail := reply.Map("error"); detail != nil {
		err = &client.Refusal{Name: detail.Text("name"), Message: detail.Text("message")}
	} else if reply == nil && value.Truthy(answer) {
		// A master that failed has not said that the token is gone.
		err = &client.Refusal{Name: "SaltMasterError", Message: "The master could not carry out " + cmd + "; its log says why."}
	}
	return reply, b.explain(ctx, err)
}

func (b *backend) Fire(ctx context.Context, tag string, data *value.Map) error {
	limited, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	if err := b.sender.Fire(limited, tag, data); err != nil {
		return b.explain(ctx, fmt.Errorf("%w: %w", client.ErrUnreachable, err))
	}
	return nil
}

// explain gives an error from the master its HTTP status.
func (b *backend) explain(ctx context.Context, err error) error {
	refusal, refused := errors.AsType[*client.Refusal](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, transport.ErrNoReply), errors.Is(err, event.ErrLost):
		b.log.Warn("Lost the master during a request", "error", err)
		return refuse(http.StatusServiceUnavailable, "Salt Master is not available. It may have carried out the request.")
	case errors.Is(err, client.ErrUnreachable), errors.Is(err, transport.ErrNotSent):
		b.log.Warn("Cannot reach the master", "error", err)
		return refuse(http.StatusServiceUnavailable, "Salt Master is not available.")
	case !refused:
		return err
	case strings.HasSuffix(refusal.Name, "AuthenticationError"), refusal.Name == "AuthorizationError":
		return refuse(http.StatusUnauthorized, "%s", refusal.Message)
	case refusal.Name == "SaltInvocationError", refusal.Name == "CommandExecutionError":
		return refuse(http.StatusBadRequest, "%s", refusal.Message)
	case refusal.Name == "SaltMasterError":
		return refuse(http.StatusServiceUnavailable, "%s", refusal.Message)
	}
	return err
}
